//! Runs a script again and again, with the worker killed at another call each time.

use crate::{
    calls::{Guard, Side, Stop},
    checks::Verdict,
    output,
    run::Snapshot,
    script::Step,
};

/// More than this in an undisturbed run means that wake-ups multiply.
pub const MOST_CALLS: usize = 1000;

/// Expects only the promises at each stop, and answers the world from before `when`.
pub fn checked_at_every_stop(given: &[Step], when: &[Step]) -> Snapshot {
    at_every_stop(given, MOST_CALLS, |start, stop| Ok(start.play(when, stop)?.1))
}

/// `play` answers the calls that it made. This answers the world from which each run starts.
pub fn at_every_stop(
    given: &[Step],
    most_calls: usize,
    play: impl Fn(&Snapshot, Option<Stop>) -> Verdict<Vec<Guard>>,
) -> Snapshot {
    let chosen = std::env::var("STOP").ok();
    // Killed before a write, a worker leaves much what it leaves when killed after the last one.
    let sides =
        if chosen.as_deref() == Some("quick") { &["after"][..] } else { &["before", "after"] };
    let chosen = chosen.filter(|stop| stop != "writes" && stop != "quick");
    if let Some(stop) = chosen.as_deref().filter(|stop| *stop != "every") {
        let (verdict, trace) = output::traced(|| {
            let start = Snapshot::after(given)?;
            play(&start, parse_stop(stop)).map(|_| start)
        });
        println!("{trace}");
        return verdict.unwrap();
    }
    let start = Snapshot::after(given).expect("before the scenario; STOP=none shows the trace");
    let calls = play(&start, None).expect("with no stop; STOP=none shows the trace");
    assert!(calls.len() < most_calls, "{} calls were made", calls.len());
    // Killed at a read, a worker leaves what its last write left, so reads are tried on request.
    let tried = (1..).zip(calls).filter(|(_, guard)| chosen.is_some() || *guard != Guard::Read);
    let stops: Vec<_> = tried
        .flat_map(|(call, _)| sides.iter().map(move |side| format!("{side}-{call}")))
        .collect();
    let failure =
        |stop: &String| Some(format!("STOP={stop}: {}", play(&start, parse_stop(stop)).err()?));
    let failures: Vec<_> = stops.iter().filter_map(failure).collect();
    println!("{} stops", stops.len());
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    start
}

fn parse_stop(text: &str) -> Option<Stop> {
    let (side, call) = text.split_once('-')?;
    let side = if side == "before" { Side::Before } else { Side::After };
    Some(Stop { call: call.parse().expect("STOP is `none`, `before-12` or `after-12`"), side })
}
