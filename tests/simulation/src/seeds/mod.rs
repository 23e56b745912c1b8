//! Random scripts under random faults. A seed decides everything, so it reproduces its run.

mod actions;
mod author;

use std::{
    io::Write,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use fastrand::Rng;

use self::author::Author;
use crate::{
    checks::Verdict,
    model::{Defect, Quirks, World},
    output,
    run::Snapshot,
};

/// Answers the number of calls.
pub fn play(seed: u64, defect: Option<Defect>) -> Verdict<usize> {
    let mut random = Rng::with_seed(seed);
    let quirks = Quirks {
        any_update_is_a_change: random.bool(),
        tags_change_the_revision: random.bool(),
        rollback_events_keep_the_token: random.bool(),
        stacks_write_every_setting: random.bool(),
        stack_events_lack_the_token: random.u8(..8) == 0,
    };
    let mut world = World::new(random.u64(..), quirks);
    world.defect = defect;
    output::trace(Duration::ZERO, || format!("{quirks:?}"));
    let script = Author::new(random).script();
    Ok(Snapshot::new(world).play(&script, None)?.1.len())
}

fn chosen_seeds() -> Range<u64> {
    let text = std::env::var("SEEDS").unwrap_or_else(|_| "1000".into());
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    let number = |text: &str| text.parse().expect("SEEDS is a count, or a range such as 10..20");
    number(start)..number(end)
}

/// The test harness would hold back `eprintln!` until the end.
fn report(line: &str) {
    writeln!(std::io::stderr(), "{line}").ok();
}

#[test]
fn the_promises_hold_under_random_faults() {
    if let Ok(seed) = std::env::var("SEED") {
        let (verdict, trace) =
            output::traced(|| play(seed.parse().expect("SEED is a number"), None));
        println!("{trace}");
        verdict.unwrap();
        return;
    }
    let seeds = chosen_seeds();
    let (next, done, calls) = (AtomicU64::new(seeds.start), AtomicU64::new(0), AtomicU64::new(0));
    let began = Instant::now();
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let failure = |seed| {
            let counted = play(seed, None).map(|n| calls.fetch_add(n as u64, Ordering::Relaxed));
            let failure = counted.err().map(|broken| format!("SEED={seed}: {broken}"));
            failure.iter().for_each(|failure| report(failure));
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            if done % 1000 == 0 {
                report(&format!("{done} seeds in {:.0?}, {calls:?} calls", began.elapsed()));
            }
            failure
        };
        taken.take_while(|seed| *seed < seeds.end).filter_map(failure).collect::<Vec<_>>()
    };
    let failures: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} seeds failed:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_seed_reproduces_its_run() {
    for seed in 0..10 {
        let [first, second] = [(); 2].map(|()| output::traced(|| play(seed, None)).1);
        assert!(first == second, "seed {seed} ran in two ways");
    }
}
