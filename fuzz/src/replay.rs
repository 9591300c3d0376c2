//! Runs a target without libFuzzer: on files, and on mutations of them that are the same in every run.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Parser;
use fastrand::Rng;

use crate::targets::Target;

#[derive(Parser)]
struct Args {
    /// How many mutations of the files to try after the files themselves.
    #[arg(long, default_value_t = 0)]
    mutations: usize,
    /// Where to save an input that causes a panic.
    #[arg(long, default_value = "target/fuzz-failure")]
    failure: PathBuf,
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn run(target: Target) -> Result<()> {
    let mut args = Args::parse();
    // A shell's order depends on its locale.
    args.files.sort();
    let read = |file: &PathBuf| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
    let seeds = args.files.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut rng = Rng::with_seed(1);
    let mutations = std::iter::repeat_with(|| mutation(&seeds, &mut rng)).take(args.mutations);
    let mut accepted = 0;
    for input in seeds.iter().cloned().chain(mutations) {
        let Ok(outcome) = std::panic::catch_unwind(|| target(&input)) else {
            std::fs::write(&args.failure, input).with_context(|| format!("cannot write {}", args.failure.display()))?;
            bail!("the input that caused the panic is in {}", args.failure.display());
        };
        accepted += usize::from(outcome.is_some());
    }
    println!("{} inputs, of which {accepted} were accepted", seeds.len() + args.mutations);
    Ok(())
}

/// One of the seeds, with a few short ranges removed, or replaced by a random byte or by a piece of a seed.
fn mutation(seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let mut input = seeds[rng.usize(..seeds.len())].clone();
    for _ in 0..rng.usize(1..=3) {
        let range = short_range(input.len(), rng);
        let donor = &seeds[rng.usize(..seeds.len())];
        let replacement = match rng.u8(..4) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            // The same length keeps a binary format's sizes right.
            2 => range.clone().map(|_| rng.u8(b' '..=b'~')).collect(),
            _ => donor[short_range(donor.len(), rng)].to_vec(),
        };
        input.splice(range, replacement);
    }
    input
}

fn short_range(length: usize, rng: &mut Rng) -> std::ops::Range<usize> {
    let (start, longest) = (rng.usize(..=length), 1 << rng.u8(..6));
    start..length.min(start + rng.usize(..=longest))
}
