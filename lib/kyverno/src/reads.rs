//! What an evaluation has read, which is what its violations rest on.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    /// A JSON Pointer into the request.
    Request(Rc<str>),
    /// Something else that the policy's author did not write, such as an object of the cluster.
    Other,
    /// A Secret of the cluster.
    Secret,
}

#[derive(Default)]
pub struct Reads(RefCell<Vec<Read>>);

impl Reads {
    pub fn add(&self, read: Read) {
        self.0.borrow_mut().push(read);
    }

    pub fn add_pointer(&self, pointer: &str) {
        self.add(Read::Request(pointer.into()));
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn has_secret_since(&self, count: usize) -> bool {
        self.0.borrow()[count..].contains(&Read::Secret)
    }

    pub fn distinct_since(&self, count: usize) -> Vec<Read> {
        self.0.borrow()[count..].iter().cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn pointers_since(&self, count: usize) -> Vec<String> {
        self.pointers_in(count..self.count())
    }

    pub fn pointers_in(&self, range: Range<usize>) -> Vec<String> {
        let pointer = |read: &Read| match read {
            Read::Request(pointer) => Some(pointer.to_string()),
            Read::Other | Read::Secret => None,
        };
        self.0.borrow()[range].iter().filter_map(pointer).collect()
    }

    /// Runs `work`, and forgets what it read.
    pub fn apart<T>(&self, work: impl FnOnce() -> T) -> T {
        let count = self.count();
        let result = work();
        self.0.borrow_mut().truncate(count);
        result
    }
}
