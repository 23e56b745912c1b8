//! Takes one small stack through all that a deployer does, and invokes its function after each step.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hotdrop_client::{
    Deployers, Error, Event, Progress, Result, act, ask, drift,
    follow::{End, Followed},
    project::Project,
    push::{self, Pushed, Until},
};
use hotdrop_cloud::functions::Reply;
use hotdrop_conformance::python_source;
use hotdrop_protocol::{
    DeploymentId, ErrorCode,
    command::Command,
    function::Setting,
    plan::Route,
    report::{State, Status},
    selftest::FUNCTION,
};
use hotdrop_waiters::{Pace, Verdict, function as condition, poll};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    Trial,
    assumptions::role_without_rights,
    report::{Finding, Report},
};

const ALIAS: &str = "live";
const WITH_OTHER_QUEUE: u32 = 6;
const BROKEN: &str = "def handler(event, context):\n    raise RuntimeError('broken on purpose')\n";

/// Callers can meet an alias's former version for a moment after it has moved.
const ALIAS_LAG: Duration = Duration::from_secs(10);
const LONGEST_CALL: Duration = Duration::from_secs(60);

/// Whether a drift detection or Cloud Control says that it may not reach a resource.
fn is_denial(reason: &str) -> bool {
    let denials =
        ["AccessDenied", "not authorized", "InvalidCredentials", "Failed to detect drift"];
    denials.iter().any(|words| reason.contains(words))
}

#[derive(Clone, Copy)]
enum Step {
    Create,
    Hotswap(u32),
    FailProbe,
    RollBack,
    Settle,
    DeployByHand,
    RepairDrift,
    SwapQueue,
    Destroy,
}

const STEPS: [(&str, Step); 10] = [
    ("create a stack", Step::Create),
    ("hotswap", Step::Hotswap(2)),
    ("hotswap again", Step::Hotswap(3)),
    ("fail a probe", Step::FailProbe),
    ("roll back", Step::RollBack),
    ("settle", Step::Settle),
    ("deploy with CloudFormation", Step::DeployByHand),
    ("repair drift", Step::RepairDrift),
    ("change a queue", Step::SwapQueue),
    ("destroy", Step::Destroy),
];

/// Passes on the self-test's own deployments that the policy makes wait for approval.
pub struct Approver(UnboundedSender<DeploymentId>);

impl Approver {
    pub fn new() -> (Self, UnboundedReceiver<DeploymentId>) {
        let (sender, waiting) = unbounded_channel();
        (Self(sender), waiting)
    }
}

impl Progress for Approver {
    fn report(&self, event: Event<'_>) {
        if let Event::Deployment { report, .. } = event
            && report.state == State::AwaitingApproval
        {
            let _ = self.0.send(report.deployment.clone());
        }
    }
}

pub struct Story<'a> {
    trial: &'a Trial,
    folder: TempDir,
}

fn failed(message: String) -> Error {
    Error::new(ErrorCode::DeployerFailed, message)
}

fn expect(Followed { status, end }: &Followed, state: State, route: Option<Route>) -> Result<()> {
    if let End::Blocked(cause) = end {
        return Err(failed(format!("the target is blocked: {cause}")));
    }
    if status.state != Some(state) {
        let ended = status.state.map_or("as nothing".to_owned(), |state| format!("as {state}"));
        let cause = status.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        return Err(failed(format!("it ended {ended}, not as {state}{cause}")));
    }
    match (route, status.route) {
        (Some(wanted), Some(taken)) if wanted != taken => {
            Err(failed(format!("it was deployed by {taken}, not by {wanted}")))
        }
        _ => Ok(()),
    }
}

impl<'a> Story<'a> {
    pub fn new(trial: &'a Trial) -> Result<Self> {
        let folder =
            tempfile::tempdir().map_err(|error| Error::unreadable(&std::env::temp_dir(), error))?;
        Ok(Self { trial, folder })
    }

    /// Each step builds on the last, so the first that fails ends the story.
    pub async fn tell(
        &self,
        mut approvals: UnboundedReceiver<DeploymentId>,
        report: &mut Report<'_>,
    ) {
        let mut has_failed = false;
        for (name, step) in STEPS {
            if has_failed {
                report.add_step(
                    name,
                    Finding::NotTried("an earlier step has failed".to_owned()),
                    None,
                );
                continue;
            }
            report.begin(name);
            let start = Instant::now();
            let taken = tokio::select! {
                taken = Box::pin(self.take(step)) => taken,
                error = self.approve(&mut approvals) => Err(error),
            };
            has_failed = taken.is_err();
            let finding = match taken {
                Ok(shown) => {
                    report.shown_by_steps.insert(name, shown);
                    Finding::Passed
                }
                Err(error) => Finding::Failed(error.to_string()),
            };
            report.add_step(name, finding, Some(start.elapsed()));
        }
    }

    /// Ends only if an approval fails.
    async fn approve(&self, waiting: &mut UnboundedReceiver<DeploymentId>) -> Error {
        while let Some(deployment) = waiting.recv().await {
            let command =
                Command::Approve { plan: None, target: self.trial.target.clone(), deployment };
            if let Err(error) = ask::<Status>(&self.trial.client, &command).await {
                return error;
            }
        }
        std::future::pending().await
    }

    /// Answers what the step has shown about an assumption, if it tries one.
    async fn take(&self, step: Step) -> Result<Option<Finding>> {
        let Trial { client, name, cloud, .. } = self.trial;
        let target = self.trial.target.clone();
        let serving = match step {
            Step::Create => {
                expect(&self.push(1, &python_source(1)).await?, State::Succeeded, None)?;
                1
            }
            Step::Hotswap(build) => {
                let pushed = self.push(build, &python_source(build)).await?;
                expect(&pushed, State::Succeeded, Some(Route::Hotswap))?;
                build
            }
            Step::FailProbe => {
                let pushed = self.push(4, BROKEN).await?;
                expect(&pushed, State::RolledBack, Some(Route::Hotswap))?;
                if let Some(cause) =
                    pushed.status.error.filter(|it| it.code != ErrorCode::ProbeFailed)
                {
                    return Err(failed(format!("it was undone, but not by its probe: {cause}")));
                }
                3
            }
            Step::RollBack => {
                let followed = act::on_deployment(
                    client,
                    &Command::Rollback { target, to: None, dry_run: false },
                )
                .await?;
                expect(&followed, State::Succeeded, Some(Route::Hotswap))?;
                2
            }
            Step::Settle => {
                let Followed { status, .. } = act::settle(client, &target).await?;
                if !status.settled {
                    let cause = status.settle_error.or(status.blocked.map(|blocked| blocked.cause));
                    return Err(failed(
                        cause.map_or("it is unsettled".to_owned(), |it| it.message),
                    ));
                }
                2
            }
            Step::DeployByHand => {
                let template = self.template(5, json!({"ZipFile": python_source(5)}));
                let deployed = self.trial.lab(name.clone()).deploy(&template).await;
                deployed.map_err(|error| failed(error.to_string()))?;
                5
            }
            Step::RepairDrift => return self.repair_drift().await.map(Some),
            Step::SwapQueue => return self.swap_queue().await,
            Step::Destroy => {
                let followed =
                    act::on_deployment(client, &Command::Destroy { target, yes: true }).await?;
                expect(&followed, State::Succeeded, None)?;
                return match cloud.functions.get(name, None).await? {
                    Some(_) => Err(failed("the function is still there".to_owned())),
                    None => Ok(None),
                };
            }
        };
        self.expect_answer(serving).await.map(|()| None)
    }

    fn template(&self, build: u32, code: Value) -> Value {
        let (version, function) = (format!("Version{build}"), json!({"Ref": FUNCTION}));
        let visibility = if build == WITH_OTHER_QUEUE { 90 } else { 60 };
        json!({"Description": "A self-test of hotdrop. It can be deleted.", "Resources": {
            "Role": role_without_rights(),
            "Queue": {"Type": "AWS::SQS::Queue", "Properties": {"VisibilityTimeout": visibility}},
            FUNCTION: {"Type": "AWS::Lambda::Function", "Properties": {
                "FunctionName": self.trial.name,
                "Role": {"Fn::GetAtt": ["Role", "Arn"]},
                "Runtime": hotdrop_conformance::RUNTIME,
                "Handler": "index.handler",
                "Code": code,
            }},
            &version: {"Type": "AWS::Lambda::Version", "Properties": {"FunctionName": function}},
            "Alias": {"Type": "AWS::Lambda::Alias", "Properties": {
                "FunctionName": function,
                "Name": ALIAS,
                "FunctionVersion": {"Fn::GetAtt": [version, "Version"]},
            }},
        }})
    }

    /// As `hotdrop push` does it, from files.
    async fn push(&self, build: u32, source: &str) -> Result<Followed> {
        let Trial { client, settings, target, .. } = self.trial;
        let (path, code) =
            (self.folder.path().join("template.json"), self.folder.path().join("code"));
        std::fs::create_dir_all(&code)
            .and_then(|()| std::fs::write(code.join("index.py"), source))
            .and_then(|()| std::fs::write(&path, self.template(build, json!("code")).to_string()))
            .map_err(|error| Error::unreadable(self.folder.path(), error))?;
        let project =
            Project { path, target: Some(target.clone()), ..Project::default() }.open(settings)?;
        let deployers = Deployers::connect(settings, &project, Arc::new(Approver::new().0)).await?;
        let bundle = project.bundle(&deployers).await?;
        let stack =
            bundle.stacks.first().ok_or_else(|| failed("the project has no stack".to_owned()))?;
        match push::push(client, stack, &Default::default(), Until::Deployed).await? {
            Pushed::Followed(followed) => Ok(*followed),
            Pushed::Dropped { .. } => Err(failed("the drop was not followed".to_owned())),
        }
    }

    async fn expect_answer(&self, build: u32) -> Result<()> {
        let Trial { cloud, name, .. } = self.trial;
        let look = || async {
            let reply =
                cloud.functions.invoke(name, Some(ALIAS), "{}".into(), LONGEST_CALL).await?;
            let is_right = matches!(reply, Reply::Payload(body)
                if serde_json::from_slice::<Value>(&body).is_ok_and(|body| body["build"] == build));
            Ok::<_, Error>(if is_right {
                Verdict::Done(())
            } else {
                Verdict::Pending(Pace::Steady)
            })
        };
        match poll(ALIAS_LAG, look).await? {
            Verdict::Done(()) => Ok(()),
            _ => Err(failed(format!("the alias does not serve build {build}"))),
        }
    }

    /// `None` if the installation has been narrowed so that it leaves queues to change sets.
    async fn swap_queue(&self) -> Result<Option<Finding>> {
        let pushed = self.push(WITH_OTHER_QUEUE, &python_source(WITH_OTHER_QUEUE)).await?;
        expect(&pushed, State::Succeeded, None)?;
        self.expect_answer(WITH_OTHER_QUEUE).await?;
        if pushed.status.route == Some(Route::Hotswap) {
            return Ok(Some(Finding::Passed));
        }
        let plan = pushed.status.recent.into_iter().next().and_then(|report| report.plan);
        let changes = plan.into_iter().flat_map(|plan| plan.changes);
        Ok(match changes.filter_map(|change| change.reason_code.zip(change.reason)).next() {
            Some((code, _)) if code == "type_not_allowed" => None,
            Some((_, why)) if is_denial(&why) => Some(Finding::Failed(why)),
            Some((_, why)) => Some(Finding::NotTried(why)),
            None => Some(Finding::NotTried("it was deployed by a change set".to_owned())),
        })
    }

    async fn repair_drift(&self) -> Result<Finding> {
        let Trial { client, cloud, name, target, .. } = self.trial;
        let read = || async {
            let found = cloud.functions.get(name, None).await?;
            found.ok_or_else(|| failed("the function is missing".to_owned()))
        };
        // The deployer first takes in CloudFormation's update, so that the edit is made after it.
        drift::check(client, target, false).await?;
        let before = read().await?;
        cloud.functions.update_settings(name, &[Setting::Timeout(9)], &before.revision).await?;
        let look = || async { Ok::<_, Error>(condition::updated(read().await?, &before.revision)) };
        if !matches!(poll(LONGEST_CALL, look).await?, Verdict::Done(_)) {
            return Err(failed("the function could not be edited".to_owned()));
        }
        let report = drift::check(client, target, true).await?;
        if !report.drifted.iter().any(|drifted| drifted.logical_id == FUNCTION && drifted.repaired)
        {
            return Err(failed(format!(
                "the edit was not reported as repaired: {:?}",
                report.drifted
            )));
        }
        if read().await?.setting("Timeout") != before.setting("Timeout") {
            return Err(failed("the edit is still there".to_owned()));
        }
        self.expect_answer(5).await?;
        // The deployer's own role may not read the queue.
        Ok(match report.incomplete {
            None => Finding::Passed,
            Some(why) if is_denial(&why) => Finding::Failed(why),
            Some(why) => Finding::NotTried(why),
        })
    }
}
