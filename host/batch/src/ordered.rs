//! A parallel map that keeps the order, and runs only a little ahead of its reader.

use std::io::Write;
use std::sync::Mutex;
use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::log::{self, Log};

/// The results that may wait for an earlier, slower one. This bounds memory.
const AHEAD_PER_THREAD: usize = 16;
/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work` on each of `items` on all cores, and gives the results to `take` in order, on this thread, until it
/// fails. `items` may block, and `take` still gets each result as soon as it is due.
pub fn in_order<T, R: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl AsyncFn(T) -> R + Sync,
    mut take: impl AsyncFnMut(R) -> Result<()>,
) -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = items.size_hint().1.map_or(cores, |count| count.min(cores));
    let (runtime, items) = (&Handle::current(), &Mutex::new(items.fuse()));
    let (work, (queue, results)) = (&work, sync_channel(threads * AHEAD_PER_THREAD));
    block_in_place(|| {
        thread::scope(move |scope| {
            for _ in 0..threads {
                let queue = queue.clone();
                // Under the lock, an item gets its place in the queue before the next is read.
                let next = move || {
                    let (mut items, (done, result)) = (items.lock().ok()?, sync_channel(1));
                    let item = items.next()?;
                    queue.send(result).ok().map(|()| (item, done))
                };
                thread::Builder::new().name("batch".into()).stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                    while let Some((item, done)) = next() {
                        _ = done.send(log::held(|| runtime.block_on(work(item))));
                    }
                })?;
            }
            drop(queue);
            // A result is missing only after a panic, which the scope passes on.
            for (result, logged) in results.into_iter().map_while(|result| result.recv().ok()) {
                _ = Log.write_all(&logged);
                runtime.block_on(take(result))?;
            }
            Ok(())
        })
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn an_endless_input_is_read_only_a_little_past_a_failure() {
        let (read, mut taken) = (AtomicUsize::new(0), Vec::new());
        let items = std::iter::repeat_with(|| read.fetch_add(1, Relaxed));
        let take = async |number: usize| {
            anyhow::ensure!(number < 500, "enough");
            taken.push(number);
            Ok(())
        };
        assert_eq!(in_order(items, async |number| number, take).unwrap_err().to_string(), "enough");
        assert_eq!(taken, Vec::from_iter(0..500));
        let cores = thread::available_parallelism().unwrap().get();
        assert!(read.into_inner() <= 501 + cores * (AHEAD_PER_THREAD + 1));
    }
}
