//! One run: a script played against a world, on a runtime of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{
    calls::{Guard, Stop},
    checks::{Ledger, Verdict},
    driver::Driver,
    model::World,
    output,
    script::Step,
};

/// A world at rest, and what its users have done to it. Many runs can start from one.
#[derive(Clone)]
pub struct Snapshot {
    pub world: World,
    pub ledger: Ledger,
}

pub struct Run {
    pub driver: Driver,
    pub ledger: Ledger,
    /// The calls that were made before the last check began.
    pub calls: Vec<Guard>,
}

impl Snapshot {
    pub fn new(world: World) -> Self {
        Self { world, ledger: Ledger::default() }
    }

    /// Plays the steps, and then checks the promises. Answers the calls too.
    pub fn play(&self, steps: &[Step], stop: Option<Stop>) -> Verdict<(Self, Vec<Guard>)> {
        output::begin();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        let play = async {
            let driver = Driver::new(self.world.clone());
            driver.hub.lock().stop = stop;
            let mut run = Run { driver, ledger: self.ledger.clone(), calls: Vec::new() };
            for step in steps.iter().chain([&Step::Check]) {
                run.take(step).await?;
                if run.ledger.needs_a_person {
                    break;
                }
            }
            let world = run.driver.hub.lock().world.clone();
            Ok((Self { world, ledger: run.ledger }, run.calls))
        };
        catch_unwind(AssertUnwindSafe(|| runtime.block_on(play)))
            .unwrap_or_else(|_| Err("it panicked".to_owned()))
    }
}
