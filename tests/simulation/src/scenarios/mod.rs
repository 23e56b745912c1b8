//! Scripts with one right outcome. Each is run once whole, and then with a worker killed before
//! and after each of its writes in turn; under `STOP=every`, its reads too.

mod change_sets;
mod hand_edits;
mod hotswaps;
mod upkeep;

use hotdrop_protocol::report::State;
use serde_json::{Value, json};

use crate::{
    app::App,
    calls::{Guard, Side, Stop},
    checks::{Intent, Verdict, ensure},
    model::{
        Quirks, World,
        build::{Build, Health},
    },
    output,
    run::Snapshot,
    script::Step,
};

pub use self::hotswaps::failing_probe;

/// More than this in an undisturbed run means that wake-ups multiply.
const MOST_CALLS: usize = 1000;

pub struct Scenario {
    /// Played once, with no worker killed.
    pub given: Vec<Step>,
    pub when: Vec<Step>,
    pub then: Outcome,
}

/// Expected on top of the promises.
pub struct Outcome {
    /// With any pinned builds in place of the template's.
    runs: Option<App>,
    /// Of the newest deployment.
    state: Option<State>,
    pins: &'static [&'static str],
    also: fn(&Snapshot) -> Verdict,
}

fn ends(state: State, runs: App) -> Outcome {
    Outcome { runs: Some(runs), state: Some(state), pins: &[], also: |_| Ok(()) }
}

/// The first app, deployed under these defaults.
fn deployed(app: App, policy: Value) -> Vec<Step> {
    vec![Step::Policy(policy), Step::Release(app)]
}

fn command(name: &str) -> Step {
    Step::Command(json!({"command": name}))
}

fn broken(health: Health) -> Build {
    Build { number: 66, health }
}

/// New code, settings and tags for both functions.
fn second() -> App {
    App::first().with(|app| {
        (app.api.build, app.worker.build) = (Build::healthy(3), Build::healthy(4));
        (app.api.memory, app.worker.padding) = (256, 8);
        (app.api.tag, app.worker.reserved) = (Some(2), Some(5));
    })
}

impl Scenario {
    pub fn start(&self) -> Verdict<Snapshot> {
        let empty = Snapshot::new(World::new(0, Quirks::default()));
        match self.given[..] {
            [] => Ok(empty),
            _ => Ok(empty.play(&self.given, None)?.0),
        }
    }

    /// Answers the calls.
    pub fn play(&self, start: &Snapshot, stop: Option<Stop>) -> Verdict<Vec<Guard>> {
        let (end, calls) = start.play(&self.when, stop)?;
        let (status, then) = (end.ledger.status.as_ref().unwrap(), &self.then);
        ensure!(status.state == then.state, "it ended {:?}: {:?}", status.state, status.error);
        ensure!(status.pins == then.pins, "the pins are {:?}", status.pins);
        let functions = |intent: &Intent| intent.functions(&end.world);
        let expected = then.runs.map(|app| {
            let pins = [(crate::app::API, app.api.build), (crate::app::WORKER, app.worker.build)];
            let pins = pins.map(|(id, build)| (id.to_owned(), build)).into();
            Intent { pins, ..Intent::new(app.definition()) }
        });
        let as_expected =
            end.ledger.live.as_ref().map(functions) == expected.as_ref().map(functions);
        ensure!(as_expected, "something other than {:?} runs", then.runs);
        (then.also)(&end)?;
        Ok(calls)
    }

    /// For a script whose outcome depends on which call meets its fault.
    fn holds_with_no_stop(&self) {
        let (verdict, trace) = output::traced(|| self.play(&self.start()?, None));
        println!("{trace}");
        verdict.unwrap();
    }

    fn survives_every_stop(&self) {
        let chosen = std::env::var("STOP").ok();
        if let Some(stop) = chosen.as_deref().filter(|stop| *stop != "every") {
            let (verdict, trace) = output::traced(|| self.play(&self.start()?, parse_stop(stop)));
            println!("{trace}");
            verdict.unwrap();
            return;
        }
        let start = self.start().expect("before the scenario; STOP=none shows the trace");
        let calls = self.play(&start, None).expect("with no stop; STOP=none shows the trace");
        assert!(calls.len() < MOST_CALLS, "{} calls were made", calls.len());
        // Killed at a read, a worker leaves what its last write left, so reads are tried on request.
        let tried = (1..).zip(calls).filter(|(_, guard)| chosen.is_some() || *guard != Guard::Read);
        let stops: Vec<_> = tried
            .flat_map(|(call, _)| [format!("before-{call}"), format!("after-{call}")])
            .collect();
        let failure = |stop: &String| {
            Some(format!("STOP={stop}: {}", self.play(&start, parse_stop(stop)).err()?))
        };
        let failures: Vec<_> = stops.iter().filter_map(failure).collect();
        println!("{} stops", stops.len());
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }
}

fn parse_stop(text: &str) -> Option<Stop> {
    let (side, call) = text.split_once('-')?;
    let side = if side == "before" { Side::Before } else { Side::After };
    Some(Stop { call: call.parse().expect("STOP is `none`, `before-12` or `after-12`"), side })
}
