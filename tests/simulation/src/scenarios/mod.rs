//! Scripts with one right outcome. Each is run once whole, and then with a worker killed before
//! and after each of its writes in turn; under `STOP=every`, its reads too.

mod apps;
mod blocked;
mod builds;
mod canaries;
mod change_sets;
mod commands;
mod during_a_settle;
mod families;
mod followed_images;
mod freezes;
mod hand_edits;
mod hotswaps;
mod lost_state;
mod nested;
mod outputs_and_options;
mod outside_values;
mod overwrites;
mod own;
mod packaging;
mod providers;
mod provisioned;
mod real_accounts;
mod rollbacks;
mod sam;
mod standalone;
mod state_machines;
mod stops;
mod upkeep;

use std::sync::Arc;

use hotdrop_protocol::{Target, plan::Route, report::State};
use serde_json::{Value, json};

use crate::{
    app::App,
    calls::{Guard, Stop},
    checks::{Intent, Verdict, Wanted, ensure},
    model::build::{Build, Health},
    output,
    run::Snapshot,
    script::{Step, prepare},
};

pub use self::hotswaps::failing_probe;
use self::stops::{MOST_CALLS, at_every_stop};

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
    /// What is right too, if a worker was killed.
    or_when_stopped: Option<Box<Outcome>>,
}

fn ends(state: State, runs: App) -> Outcome {
    let (runs, state) = (Some(runs), Some(state));
    Outcome { runs, state, pins: &[], also: |_| Ok(()), or_when_stopped: None }
}

impl Outcome {
    fn pinning(self, pins: &'static [&'static str]) -> Self {
        Self { pins, ..self }
    }

    fn and(self, also: fn(&Snapshot) -> Verdict) -> Self {
        Self { also, ..self }
    }

    fn check(&self, end: &Snapshot) -> Verdict {
        let status = end.ledger.status.as_ref().unwrap();
        ensure!(status.state == self.state, "it ended {:?}: {:?}", status.state, status.error);
        ensure!(status.pins == self.pins, "the pins are {:?}", status.pins);
        let expected = self.runs.map(|app| intent_of(end, app));
        let as_expected = match (&end.ledger.live, expected) {
            // The deployer describes its own functions by a label that it makes up.
            (Some(live), Some(expected)) if end.ledger.target == Target::Deployer => {
                let mut functions = live.functions.values().zip(expected.functions.values());
                functions.all(|(Wanted { behaviour: live, .. }, Wanted { behaviour: it, .. })| {
                    (live.build, &live.settings["MemorySize"])
                        == (it.build, &it.settings["MemorySize"])
                })
            }
            (Some(live), Some(it)) => live.functions == it.functions && live.values == it.values,
            (live, expected) => live.is_none() && expected.is_none(),
        };
        ensure!(as_expected, "something other than {:?} runs", self.runs);
        (self.also)(end)
    }
}

/// For a scenario whose settle others cover, since a settle is most of a run's calls.
fn unsettled() -> Value {
    json!({"settle_after": "never"})
}

/// Expects the newest deployment's error to say this.
fn says(end: &Snapshot, words: &str) -> Verdict {
    let error = &end.ledger.status.as_ref().unwrap().error;
    let text = error.as_ref().map(|error| format!("{}: {error}", error.code.as_str()));
    ensure!(text.is_some_and(|text| text.contains(words)), "the error is {error:?}");
    Ok(())
}

/// Expects the deployments of the last round to have ended so, oldest first.
fn ended(end: &Snapshot, states: &[State]) -> Verdict {
    let newest = end.ledger.history.iter().flat_map(|it| &it.deployments).take(states.len());
    let mut found: Vec<_> = newest.map(|report| report.state).collect();
    found.reverse();
    ensure!(found == states, "the deployments ended {found:?}");
    Ok(())
}

/// Expects that no alias has ever sent traffic to this build.
fn never_served(end: &Snapshot, build: Build) -> Verdict {
    let mut served = end.world.journal.served.iter();
    ensure!(served.all(|it| it.behaviour.build != build), "{build:?} has served");
    Ok(())
}

/// Expects the newest deployment to have taken this route.
fn went_by(end: &Snapshot, expected: Route) -> Verdict {
    let route = end.ledger.status.as_ref().unwrap().route;
    ensure!(route == Some(expected), "it went by {route:?}");
    Ok(())
}

fn was_swapped(end: &Snapshot) -> Verdict {
    went_by(end, Route::Hotswap)
}

fn went_by_change_set(end: &Snapshot) -> Verdict {
    went_by(end, Route::ChangeSet)
}

/// The first app, deployed under these defaults.
fn deployed(app: App, policy: Value) -> Vec<Step> {
    vec![Step::Policy(policy), Step::Release(app)]
}

/// The first app, and then the second hotswapped over it and not settled.
fn two_releases() -> Vec<Step> {
    [deployed(App::first(), unsettled()), vec![Step::Check, Step::Push(second())]].concat()
}

fn over_first(when: Vec<Step>, then: Outcome) -> Scenario {
    Scenario { given: deployed(App::first(), json!({})), when, then }
}

fn command(name: &str) -> Step {
    Step::Command(json!({"command": name}))
}

fn broken(health: Health) -> Build {
    Build { number: 66, health }
}

fn running(build: Build) -> App {
    App::first().with(|app| app.api.build = build)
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
        Snapshot::after(&self.given)
    }

    /// Answers the calls.
    pub fn play(&self, start: &Snapshot, stop: Option<Stop>) -> Verdict<Vec<Guard>> {
        let (end, calls) = start.play(&self.when, stop)?;
        self.then.check(&end).or_else(|broken| match &self.then.or_when_stopped {
            Some(other) if stop.is_some() => other.check(&end),
            _ => Err(broken),
        })?;
        Ok(calls)
    }

    fn survives_every_stop(&self) {
        at_every_stop(&self.given, MOST_CALLS, |start, stop| self.play(start, stop));
    }

    /// For a script whose outcome depends on which call meets its fault. A killed worker shifts
    /// the calls, so only the promises are expected then.
    fn keeps_the_promises_at_every_stop(&self) {
        self.keeps_the_promises_within(MOST_CALLS);
    }

    fn keeps_the_promises_within(&self, most_calls: usize) {
        at_every_stop(&self.given, most_calls, |start, stop| match stop {
            None => self.play(start, None),
            Some(_) => Ok(start.play(&self.when, stop)?.1),
        });
    }

    /// For a script that must have its outcome however its calls and waits happen to fall.
    fn holds_with_any_timing(&self, runs: u64) {
        let start = self.start().unwrap();
        for seed in 0..runs {
            let mut start = start.clone();
            start.world.random.seed(seed);
            if let Err(broken) = self.play(&start, None) {
                println!("{}", output::traced(|| self.play(&start, None)).1);
                panic!("with seed {seed}: {broken}");
            }
        }
        self.keeps_the_promises_at_every_stop();
    }
}

/// What runs if each name in the app holds what the app says.
fn intent_of(end: &Snapshot, app: App) -> Arc<Intent> {
    let (mut world, target) = (end.world.clone(), &end.ledger.target);
    (world.s3, world.registry) = Default::default();
    prepare(&mut world, target, &app);
    Intent::new(&world, app.definition(target))
}
