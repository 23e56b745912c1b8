//! What users, and other people, do.

use std::time::Duration;

use bytes::Bytes;
use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{
    function::Setting,
    report::{State, Status},
};
use serde_json::{Value, json};

use crate::{
    app::{self, ALIAS_NAME, API, App, STACK, WORKER},
    calls::Faults,
    checks::{self, Dropped, Verdict},
    driver::{Job, target},
    model::{
        DROP_BUCKET, Event, World,
        build::Build,
        lambda::{ALARM, Mover},
        s3,
    },
    output,
    run::Run,
};

const SCHEDULE_PERIOD: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug)]
pub enum Step {
    /// These defaults, with probes for both functions unless they name their own.
    Policy(Value),
    /// Uploads the artifacts that are missing, and then the template.
    Push(App),
    /// The same with a release file, which has the parameters too.
    Release(App),
    Code(&'static str, Build),
    /// A drop that cannot be read.
    Rubbish(&'static str),
    /// A command, less its target.
    Command(Value),
    /// To the release that was live at that check, counted from 0.
    RollBackTo(usize),
    /// Answers each deployment that comes to await approval.
    Decide(Decision),
    Schedule,

    DeployByHand(App),
    DeleteByHand,
    DeleteArtifact(Build),
    /// Uploads the second build to the first one's key.
    Overwrite(Build, Build),
    /// In the console: other code on `$LATEST`. The next check repairs what is left of it.
    EditCode(&'static str),
    /// In the console: other code and memory, a tag less, and the alias on a version of that.
    Tamper(&'static str),
    FailUpdates(u32),
    FailRollbacks(u32),
    FailInvokes(u32),
    RefuseSetting(Setting),
    /// Until the next check.
    Inject(Faults),

    Wait(Duration),
    /// Until the published status has an outcome for the last drop.
    Follow,
    /// Until an alias splits its traffic.
    AwaitCanary,
    AwaitStackStatus(&'static str),
    Await(fn(&World) -> bool),
    /// No event is delivered for this long.
    Lull(Duration),
    Rest,
    /// Lets everything come to rest, with one sweep and no further fault, and checks the promises.
    Check,
}

#[derive(Clone, Copy, Debug)]
pub enum Decision {
    Approve,
    Reject,
}

pub fn canary(steps: &[u8], interval: &str) -> Value {
    json!({"steps": steps, "interval": interval, "alarms": [ALARM]})
}

impl Run {
    pub async fn take(&mut self, step: &Step) -> Verdict {
        output::trace(self.world(|world| world.now), || format!("STEP {step:?}"));
        self.ledger.note(step);
        match step.clone() {
            Step::Policy(mut defaults) => {
                let probe = json!({"expect": {"ok": true}});
                if defaults.get("probes").is_none() {
                    defaults["probes"] = json!({API: probe, WORKER: probe});
                }
                self.send(json!({"command": "config apply", "policy": {"defaults": defaults}}));
                self.driver.run_to_rest().await?;
            }
            Step::Push(app) => {
                self.world(|world| upload_artifacts(world, &app));
                self.drop_object("template.json", app.template().into(), Dropped::App(app));
            }
            Step::Release(app) => {
                let template =
                    format!("artifacts/{}.json", self.world(|w| w.fresh_id("template-")));
                self.world(|world| {
                    upload_artifacts(world, &app);
                    upload(world, &app::drop_key(&template), app.template().into());
                });
                let file = json!({"template": template, "parameters": App::parameters()});
                self.drop_object("release.json", file.to_string().into(), Dropped::App(app));
            }
            Step::Code(id, build) => {
                self.drop_object(&format!("code/{id}.zip"), build.zip(), Dropped::Code(id, build));
            }
            Step::Rubbish(key) => self.drop_object(key, "{\"half\": ".into(), Dropped::Rubbish),
            Step::Command(command) => self.command(command),
            Step::RollBackTo(check) => {
                let releases = &self.ledger.checked_releases;
                let to = releases.get(check % releases.len().max(1));
                self.command(json!({"command": "rollback", "to": to}));
            }
            Step::Decide(decision) => self.decide(decision).await?,
            Step::Schedule => self.driver.start(Job::Event(Event::Schedule), 1),
            Step::DeployByHand(app) => self.world(|world| {
                upload_artifacts(world, &app);
                // A stack that is busy turns the person away.
                world.deploy_by_hand(STACK, app.definition()).ok();
            }),
            Step::DeleteByHand => drop(self.world(|world| world.delete_stack(STACK, "by-hand"))),
            Step::DeleteArtifact(build) => self.world(|world| {
                let key = app::artifact_key(build);
                for found in world.s3.list_versions(DROP_BUCKET, &key) {
                    let mut object = s3::current(DROP_BUCKET, &key);
                    object.version = Some(found.version);
                    world.s3.delete(&object);
                }
            }),
            Step::Overwrite(named, build) => {
                self.world(|world| upload(world, &app::artifact_key(named), build.zip()));
            }
            Step::EditCode(id) => {
                self.world(|world| edit_code(world, id, Build::healthy(9998)));
            }
            Step::Tamper(id) => drop(self.world(|world| tamper(world, id))),
            Step::FailUpdates(count) => self.world(|w| w.cloudformation.failing_updates = count),
            Step::FailRollbacks(count) => {
                self.world(|w| w.cloudformation.failing_rollbacks = count)
            }
            Step::FailInvokes(count) => self.world(|w| w.lambda.failing_invokes = count),
            Step::RefuseSetting(one) => self.world(|w| w.lambda.refused_setting = Some(one)),
            Step::Inject(faults) => self.driver.hub.lock().faults = faults,
            Step::Wait(duration) => self.driver.run_for(duration).await?,
            Step::Follow => self.follow().await?,
            Step::AwaitCanary => self.driver.run_until(None, splits_traffic).await?,
            Step::AwaitStackStatus(status) => {
                let has_it =
                    |w: &World| w.cloudformation.find(STACK).is_some_and(|s| s.status == status);
                self.driver.run_until(None, has_it).await?;
            }
            Step::Await(reached) => self.driver.run_until(None, reached).await?,
            Step::Lull(duration) => tokio::time::sleep(duration).await,
            Step::Rest => self.driver.run_to_rest().await?,
            Step::Check => self.check().await?,
        }
        Ok(())
    }

    pub fn world<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        act(&mut self.driver.hub.lock().world)
    }

    async fn check(&mut self) -> Verdict {
        self.driver.run_to_rest().await?;
        {
            let mut shared = self.driver.hub.lock();
            (self.calls, shared.faults, shared.stop) = (shared.calls.clone(), Faults::NONE, None);
        }
        self.driver.run_for(SCHEDULE_PERIOD).await?;
        self.driver.start(Job::Event(Event::Schedule), 1);
        self.driver.run_to_rest().await?;
        // Only the sweep finds a drop whose events were all lost.
        if let Some(decision) = self.ledger.decision {
            self.decide(decision).await?;
        }
        if self.ledger.round.edited {
            self.command(json!({"command": "drift", "repair": true}));
            self.driver.run_to_rest().await?;
        }
        checks::all(self).await
    }

    fn drop_object(&mut self, relative_key: &str, body: Bytes, content: Dropped) {
        let (version, now) =
            self.world(|world| (upload(world, &app::drop_key(relative_key), body), world.now));
        self.ledger.note_drop(version, now, content);
    }

    fn command(&mut self, mut command: Value) {
        command["target"] = target().to_string().into();
        self.send(command);
    }

    fn send(&mut self, command: Value) {
        self.driver.start(Job::Command(serde_json::from_value(command).unwrap()), 1);
    }

    async fn follow(&mut self) -> Verdict {
        let (version, mut writes_seen) = (self.ledger.drops.last().unwrap().version.clone(), 0);
        let has_outcome = |world: &World| {
            let writes = std::mem::replace(&mut writes_seen, world.s3.written.len());
            let fresh = world.s3.written[writes..].iter().any(|o| o.key.starts_with("status/"));
            let recent = fresh.then(|| published_status(world)).flatten().map(|s| s.recent);
            recent.iter().flatten().any(|report| {
                report.state.is_final() && report.drops.iter().any(|d| d.version_id == version)
            })
        };
        self.driver.run_until(None, has_outcome).await
    }

    async fn decide(&mut self, decision: Decision) -> Verdict {
        // A plan that has changed since it was approved is shown again.
        for _ in 0..5 {
            self.driver.run_to_rest().await?;
            let recent = self.world(|world| published_status(world)).map(|status| status.recent);
            let mut recent = recent.into_iter().flatten();
            let Some(waiting) = recent.find(|r| r.state == State::AwaitingApproval) else { break };
            let command = format!("{decision:?}").to_lowercase();
            self.command(json!({"command": command, "deployment": waiting.deployment}));
        }
        self.driver.run_to_rest().await
    }
}

pub fn published_status(world: &World) -> Option<Status> {
    let stored = world.s3.find(&s3::current(DROP_BUCKET, &target().status_key()))?;
    Some(serde_json::from_slice(&stored.body).unwrap())
}

pub fn upload_artifacts(world: &mut World, app: &App) {
    for build in app.builds() {
        let key = app::artifact_key(build);
        if world.s3.find(&s3::current(DROP_BUCKET, &key)).is_none() {
            upload(world, &key, build.zip());
        }
    }
}

/// Answers the object's version.
fn upload(world: &mut World, key: &str, body: Bytes) -> String {
    world.put_object(DROP_BUCKET, key, body, Condition::Always).unwrap().version.unwrap()
}

fn splits_traffic(world: &World) -> bool {
    let mut aliases = world.lambda.functions.values().flat_map(|f| f.aliases.values());
    aliases.any(|alias| alias.routing.extra.is_some())
}

/// Answers the function's name.
fn edit_code(world: &mut World, id: &str, build: Build) -> Option<String> {
    let name = world.cloudformation.find(STACK)?.resolve(id, None)?;
    upload(world, "console.zip", build.zip());
    world.update_code(&name, &s3::current(DROP_BUCKET, "console.zip"), None).ok()?;
    world.await_update(&name).ok()?;
    Some(name)
}

fn tamper(world: &mut World, id: &str) -> Option<()> {
    let name = edit_code(world, id, Build::healthy(9999))?;
    world.update_settings(&name, &[Setting::MemorySize(999)], None).ok()?;
    world.await_update(&name).ok()?;
    world.change_tags(&name, &Default::default(), &["key1".into()]).ok()?;
    let version = world.publish_version(&name, None).ok()?.to_string();
    let routing = hotdrop_cloud::functions::Routing::all_to(&version);
    world.point_alias(&name, ALIAS_NAME, &routing, Mover::Person).ok()
}
