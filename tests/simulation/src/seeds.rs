//! Random scripts under random faults. A seed decides everything, so it reproduces its run.

use std::{
    io::Write,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    app::{API, App, Kind, SHARED, WORKER},
    calls::Faults,
    checks::Verdict,
    model::{
        Defect, Quirks, World,
        build::{Build, Health},
        cloudformation::TAKEN_NAME,
    },
    output,
    run::Snapshot,
    script::{Decision, Step, canary},
};

/// Answers the number of calls.
pub fn play(seed: u64, defect: Option<Defect>) -> Verdict<usize> {
    let mut random = Rng::with_seed(seed);
    let quirks = Quirks {
        any_update_is_a_change: random.bool(),
        tags_change_the_revision: random.bool(),
        rollback_events_keep_the_token: random.bool(),
        stacks_write_every_setting: random.bool(),
    };
    let mut world = World::new(random.u64(..), quirks);
    world.defect = defect;
    output::trace(Duration::ZERO, || format!("{quirks:?}"));
    let script = Author { random, apps: Vec::new(), builds: 10 }.script();
    Ok(Snapshot::new(world).play(&script, None)?.1.len())
}

struct Author {
    random: Rng,
    /// Those that have been written, and that AWS would take.
    apps: Vec<App>,
    builds: u32,
}

impl Author {
    fn script(mut self) -> Vec<Step> {
        let first = App::first().with(|app| {
            let kinds = [Kind::InVpc, Kind::SnapStart, Kind::Provisioned];
            app.api.kind = if self.one_in(3) { self.pick(&kinds) } else { Kind::Plain };
            app.layer = self.one_in(4).then(|| Build::healthy(3));
            app.table = self.one_in(4);
        });
        self.apps.push(first);
        let policy = self.policy();
        let repairs = policy["drift"] == "repair";
        let mut steps = vec![Step::Policy(policy)];
        steps.extend(self.one_in(4).then(|| self.faults()));
        steps.extend([Step::Release(first), Step::Decide(Decision::Approve)]);
        for _ in 0..self.random.u8(1..=2) {
            steps.extend([Step::Check, self.faults()]);
            if repairs && self.one_in(4) {
                steps.extend([Step::Tamper(self.pick(&[API, WORKER])), Step::Schedule]);
                continue;
            }
            if self.one_in(5) {
                steps.push(Step::EditCode(self.pick(&[API, WORKER])));
            }
            for _ in 0..self.random.u8(1..=5) {
                let longest = self.pick(&[300, 3000, 20_000, 150_000]);
                let pause = Duration::from_millis(self.random.u64(..longest));
                steps.extend([self.action(), Step::Wait(pause)]);
            }
            steps.push(Step::Decide(if self.one_in(5) {
                Decision::Reject
            } else {
                Decision::Approve
            }));
        }
        steps
    }

    fn policy(&mut self) -> Value {
        json!({
            "strategy": if self.one_in(12) { "change-set" } else { "auto" },
            "settle_after": self.pick(&["5s", "60s", "60s", "60s", "never"]),
            "settle_within": self.pick(&["90s", "15m"]),
            "approval": self.pick(&["never", "destructive", "destructive", "destructive", "always"]),
            "drift": self.pick(&["report", "report", "repair"]),
            "keep_versions": self.pick(&[1, 2, 10]),
            "canary": self.one_in(4).then(|| canary(&[10, 50], "15s")),
        })
    }

    fn faults(&mut self) -> Step {
        Step::Inject(Faults {
            kills: self.pick(&[0, 10, 40]),
            errors: self.pick(&[0, 30, 120]),
            stalls: self.pick(&[0, 20, 80]),
            events: self.pick(&[0, 50, 200]),
        })
    }

    fn action(&mut self) -> Step {
        let command = |name| Step::Command(json!({"command": name}));
        match self.random.u8(..100) {
            0..30 => Step::Code(self.pick(&[API, API, API, WORKER, WORKER, SHARED]), self.build()),
            30..60 => Step::Push(self.next_app()),
            60..67 => Step::Push(self.pick(&self.apps.clone())),
            67..71 => Step::Rubbish(self.pick(&["template.json", "code/Api.zip"])),
            71..75 => command("rollback"),
            75..77 => Step::RollBackTo(self.random.usize(..3)),
            77..81 => command("settle"),
            81..85 => command("cancel"),
            85..88 => Step::Command(json!({"command": "unpin", "id": self.pick(&[API, WORKER])})),
            88..90 => Step::Command(json!({"command": "drift", "repair": self.random.bool()})),
            90..94 => Step::Schedule,
            94..97 => Step::FailUpdates(1),
            _ => {
                let mut app = self.pick(&self.apps.clone());
                app.api.memory = self.pick(&[640, 768]);
                Step::DeployByHand(app)
            }
        }
    }

    fn next_app(&mut self) -> App {
        let mut app = *self.apps.last().unwrap();
        for _ in 0..self.random.u8(1..=4) {
            let function = if self.random.bool() { &mut app.api } else { &mut app.worker };
            match self.random.u8(..20) {
                0..8 => function.build = self.build(),
                8..11 => function.memory = self.pick(&[128, 256, 512]),
                11..13 => function.padding = self.pick(&[0, 0, 4, 4, 8, 8, 5000]),
                13..15 => function.tag = self.pick(&[None, Some(1), Some(2), Some(3)]),
                15 => function.reserved = self.pick(&[None, Some(5), Some(9)]),
                16 => app.layer = app.layer.map(|_| self.healthy_build()),
                17 => app.table = !app.table,
                _ => app.queue = self.pick(&[None, Some("jobs"), Some("tasks"), Some(TAKEN_NAME)]),
            }
        }
        let fits = app.api.padding.max(app.worker.padding) < 4096;
        if fits
            && app.queue != Some(TAKEN_NAME)
            && app.builds().all(|b| b.health == Health::Healthy)
        {
            self.apps.push(app);
        }
        app
    }

    fn build(&mut self) -> Build {
        use Health::*;
        let flaws = [Throws, WrongReply, Unloadable, FailsInit, Alarming];
        let health = if self.one_in(4) { self.pick(&flaws) } else { Healthy };
        Build { health, ..self.healthy_build() }
    }

    fn healthy_build(&mut self) -> Build {
        self.builds += 1;
        Build::healthy(self.builds)
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }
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
