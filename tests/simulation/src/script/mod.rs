//! What users, and other people, do.

mod by_hand;
mod step;
mod uploads;

use std::time::Duration;

use hotdrop_protocol::{
    Target,
    drop_key::FUNCTION,
    report::{State, Status},
};
use serde_json::{Value, json};

pub use self::{
    by_hand::{EDITED_BUILD, state_object},
    step::{Decision, Part, Step},
    uploads::{files, prepare},
};
use crate::{
    app::{API, FROM_SSM, NESTED_WORKER, WORKER},
    calls::Faults,
    checks::{self, Dropped, Verdict, stack_name},
    driver::Job,
    model::{DROP_BUCKET, Event, World, lambda::ALARM, s3},
    output,
    run::Run,
};

const SCHEDULE_PERIOD: Duration = Duration::from_secs(5 * 60);

pub fn canary(steps: &[u8], interval: &str) -> Value {
    json!({"steps": steps, "interval": interval, "alarms": [ALARM]})
}

impl Run {
    pub async fn take(&mut self, step: &Step) -> Verdict {
        let (now, target) = (self.world(|world| world.now), self.target());
        let stack = stack_name(&target);
        output::trace(now, || format!("STEP {step:?}"));
        if self.would_deploy_an_overwrite(step) {
            return Ok(());
        }
        self.ledger.note(step, now);
        self.ledgers().for_each(|ledger| ledger.note_for_account(step));
        match step.clone() {
            Step::On(target) => self.turn_to(target),
            Step::Policy(defaults) => self.apply_policy(defaults).await?,
            Step::Release(app) if matches!(target, Target::Stack(_)) => self.push_release(app),
            Step::Push(app) | Step::Release(app) => self.push(app),
            Step::Reformatted(app) => {
                let text = app.template().replace("},", "},\n");
                self.drop_object("template.json", text.into(), Dropped::App(app));
            }
            Step::Together(parts) => self.push_app(&parts),
            Step::Settings(app) => self.drop_settings(app),
            Step::Code(path, build) => self.drop_code(path, build),
            Step::Source(path, build, library) => self.drop_source(path, build, library),
            Step::Rubbish(key) => self.drop_object(key, "{\"half\": ".into(), Dropped::Rubbish),
            Step::DeleteLastDrop => self.delete_last_drop(),
            Step::Nudge => {
                let keys = ["template.json", "function.json"].map(str::to_owned).into();
                self.driver.start(Job::Event(Event::Nudge(target, keys)), 1);
            }
            Step::Command(command) => self.command(command),
            Step::RollBackTo(check) => {
                let releases = &self.ledger.checked_releases;
                let to = releases.get(check % releases.len().max(1));
                self.command(json!({"command": "rollback", "to": to}));
            }
            Step::Decide(decision) => self.decide(decision).await?,
            Step::WillDecide(_) | Step::Shared => {}
            Step::Schedule => self.driver.start(Job::Event(Event::Schedule), 1),

            Step::DeployByHand(app) => _ = self.world(|w| by_hand::deploy(w, &target, &app)),
            Step::DisableRollback => _ = self.world(|world| world.disable_rollback(stack)),
            Step::DeleteByHand => _ = self.world(|world| by_hand::delete(world, &target)),
            Step::DeleteArtifact(build) => self.delete_artifact(build),
            Step::Overwrite(named, build) => self.overwrite(named, build),
            Step::OverwriteFiles(named, app) => self.overwrite_files(named, app),
            Step::EditCode(path) => {
                self.world(|world| by_hand::edit_code(world, &target, path, EDITED_BUILD));
            }
            Step::EditResources => self.world(by_hand::edit_resources),
            Step::Tamper(path) => _ = self.world(|world| by_hand::tamper(world, &target, path)),
            Step::RenameQueue(name) => {
                self.world(|world| world.parameters.insert(FROM_SSM.into(), name.into()));
            }
            Step::Protect(id) => self.world(|world| {
                let stacks = world.cloudformation.stacks.values_mut();
                stacks.filter(|it| it.name == stack).for_each(|it| it.protected = Some(id.into()));
            }),
            Step::DeleteState => self.world(|world| world.s3.delete(&state_object(&target))),
            Step::DamageState => {
                self.damage = Some(self.world(|world| by_hand::damage_state(world, &target)));
            }

            Step::Arrange(arrange) | Step::Obstruct(arrange) => self.world(arrange),
            Step::FailUpdates(count) => self.world(|w| w.cloudformation.failing_updates = count),
            Step::FailRollbacks(n) => self.world(|w| w.cloudformation.failing_rollbacks = n),
            Step::FailInvokes(count) => self.world(|w| w.lambda.failing_invokes = count),
            Step::FailAlarmReads(count) => self.world(|w| w.lambda.failing_alarm_reads = count),
            Step::RefuseSetting(one) => self.world(|w| w.lambda.refused_setting = Some(one)),
            Step::Refuse(operation) => self.driver.hub.lock().refused = Some(operation),
            Step::Allow => self.driver.hub.lock().refused = None,
            Step::Lift => self.lift().await?,
            Step::Inject(faults) => self.driver.hub.lock().faults = faults,
            Step::LoseTokens => self.world(|w| w.quirks.stack_events_lack_the_token = true),
            Step::RunHandlerChecks => self.driver.hub.lock().handlers_check = true,

            Step::Wait(duration) => self.driver.run_for(duration).await?,
            Step::AwaitCalls(count) => self.driver.run_for_calls(count).await?,
            Step::Follow => self.follow().await?,
            Step::AwaitCanary => self.driver.run_until(None, splits_traffic).await?,
            Step::AwaitStackStatus(status) => {
                let has_it =
                    |w: &World| w.cloudformation.find(stack).is_some_and(|s| s.status == status);
                self.driver.run_until(None, has_it).await?;
            }
            Step::Await(reached) => self.driver.run_until(None, reached).await?,
            Step::Lull(duration) => tokio::time::sleep(duration).await,
            Step::Rest => self.driver.run_to_rest().await?,
            Step::Expect(expectation) => expectation(self)?,
            Step::Check => self.check().await?,
        }
        Ok(())
    }

    pub fn world<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        act(&mut self.driver.hub.lock().world)
    }

    pub fn published_status(&self) -> Option<Status> {
        self.world(|world| published_status(world, &self.ledger.target))
    }

    /// Another tool deploys whatever a key holds, and hotdrop promises nothing about that.
    fn would_deploy_an_overwrite(&self, step: &Step) -> bool {
        match step {
            Step::DeployByHand(app) => self.ledger.is_overwritten(app),
            Step::Overwrite(..) | Step::OverwriteFiles(..) => self.ledger.round.changed_by_hand,
            _ => false,
        }
    }

    async fn apply_policy(&mut self, mut defaults: Value) -> Verdict {
        if defaults.get("probes").is_none() {
            let probe = |path| (path, json!({"expect": {"ok": true}}));
            defaults["probes"] =
                [API, WORKER, NESTED_WORKER, FUNCTION].map(probe).into_iter().collect();
        }
        self.send(json!({"command": "config apply", "policy": {"defaults": defaults}}));
        self.driver.run_to_rest().await
    }

    /// Comes to rest, ends the faults, and has the schedule find the drops whose events were lost.
    async fn sweep(&mut self) -> Verdict {
        self.driver.run_to_rest().await?;
        {
            let mut shared = self.driver.hub.lock();
            if shared.refused.is_none() {
                (self.calls, shared.stop) = (shared.calls.clone(), None);
            }
            shared.faults = Faults::NONE;
        }
        self.driver.run_for(SCHEDULE_PERIOD).await?;
        self.driver.start(Job::Event(Event::Schedule), 1);
        self.driver.run_to_rest().await
    }

    async fn lift(&mut self) -> Verdict {
        let Some(operation) = self.driver.hub.lock().refused else { return Ok(()) };
        self.sweep().await?;
        let mut shared = self.driver.hub.lock();
        shared.refused = None;
        let mut ledgers = self.others.iter().chain([&self.ledger]);
        ledgers.try_for_each(|ledger| checks::a_stall_is_told(&shared.world, ledger, operation))
    }

    async fn check(&mut self) -> Verdict {
        self.lift().await?;
        if let Some(damage) = self.damage.take() {
            self.driver.run_to_rest().await?;
            self.world(|world| world.s3.delete(&damage));
        }
        self.sweep().await?;
        let targets: Vec<_> = self.ledgers().map(|ledger| ledger.target.clone()).collect();
        // The present target comes last, so the script is about that one afterwards.
        for target in &targets {
            self.turn_to(target.clone());
            if let Some(decision) = self.ledger.decision {
                self.decide(decision).await?;
            }
            // What a denied repair or an unfinished rollback has left is reported, for a person to repair.
            let is_left = self.published_status().is_some_and(|status| {
                let is_unfinished = status
                    .settle_error
                    .is_some_and(|error| error.message.contains("to finish a rollback"));
                !status.drifted.is_empty() && (self.ledger.round.refused || is_unfinished)
            });
            if self.ledger.round.edited || is_left {
                self.command(json!({"command": "drift", "repair": true}));
                self.driver.run_to_rest().await?;
            }
        }
        for target in targets {
            self.turn_to(target);
            match self.target().is_app() {
                true => checks::of_app(self).await?,
                false => checks::all(self).await?,
            }
        }
        Ok(())
    }

    fn command(&mut self, mut command: Value) {
        if command.get("target").is_none() {
            command["target"] = self.target().to_string().into();
        }
        self.send(command);
    }

    fn send(&mut self, command: Value) {
        self.driver.start(Job::Command(serde_json::from_value(command).unwrap()), 1);
    }

    async fn follow(&mut self) -> Verdict {
        let (version, mut writes_seen) = (self.ledger.drops.last().unwrap().version.clone(), 0);
        let target = self.target();
        let has_outcome = |world: &World| {
            let writes = std::mem::replace(&mut writes_seen, world.s3.written.len());
            let fresh = world.s3.written[writes..].iter().any(|o| o.key.starts_with("status/"));
            let status = fresh.then(|| published_status(world, &target)).flatten();
            status.iter().flat_map(|status| &status.recent).any(|report| {
                report.state.is_final() && report.drops.iter().any(|d| d.version_id == version)
            })
        };
        self.driver.run_until(None, has_outcome).await
    }

    async fn decide(&mut self, decision: Decision) -> Verdict {
        // A plan that has changed since it was approved is shown again.
        for _ in 0..8 {
            self.driver.run_to_rest().await?;
            let mut recent = self.published_status().into_iter().flat_map(|status| status.recent);
            let Some(waiting) = recent.find(|r| r.state == State::AwaitingApproval) else { break };
            let command = format!("{decision:?}").to_lowercase();
            self.command(json!({"command": command, "deployment": waiting.deployment}));
        }
        self.driver.run_to_rest().await
    }
}

pub fn published_status(world: &World, target: &Target) -> Option<Status> {
    let stored = world.s3.find(&s3::current(DROP_BUCKET, &target.status_key()))?;
    Some(serde_json::from_slice(&stored.body).unwrap())
}

fn splits_traffic(world: &World) -> bool {
    let mut aliases = world.lambda.functions.values().flat_map(|f| f.aliases.values());
    aliases.any(|alias| alias.routing.extra.is_some())
}
