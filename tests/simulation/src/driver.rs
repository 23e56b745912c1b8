//! Plays Lambda: starts a worker for each event, and retries it as the event's source would.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use hotdrop_engine::{Deployer, Installation, ReleaseCache, Trigger};
use hotdrop_protocol::{Target, command::Command, handler::Handler, report::Cause};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    app::ALIAS_NAME,
    calls::{Hub, Link, Shared},
    checks::{Verdict, ensure},
    model::{
        ACCOUNT, DEPLOYER, DROP_BUCKET, Event, REGION, STATE_BUCKET, World,
        build::Health,
        lambda::{function_arn, handler_function},
        provider::PROVIDER,
    },
    output,
};

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A handler polls for seconds only: for each of an update's few parts, and for its undo.
const LONGEST_IDLE_TIME: Duration = Duration::from_secs(40);

/// A run that goes on beyond either will never come to rest.
const MOST_CALLS: usize = 30_000;
const LONGEST_RUN: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug)]
pub enum Job {
    Event(Event),
    Command(Command),
}

/// How one attempt at a command that begins a deployment has ended.
pub struct Answer {
    target: Target,
    pub cause: Cause,
    /// It answered with an error which says that nothing was done.
    pub failed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Done,
    /// A command's error. One that may pass is tried again.
    Refused {
        is_retryable: bool,
    },
    /// The worker died, a trigger's handler failed, or a command does not know what it has done.
    BrokeOff,
}

pub struct Driver {
    pub hub: Arc<Hub>,
    inbox: Arc<Mutex<Inbox>>,
    workers_started: u32,
    /// What a warm process has kept. Every fifth worker starts cold.
    releases: ReleaseCache,
}

#[derive(Default)]
struct Inbox {
    /// Each job with the number of its attempt, by when it is due.
    due: BTreeMap<(Duration, u32), (Job, u32)>,
    serial: u32,
    longest_idle_time: Duration,
    answers: Vec<Answer>,
    /// What the command that ended last has answered, unless that was an error.
    last_document: Option<Value>,
}

impl Inbox {
    fn add(&mut self, due: Duration, job: Job, attempt: u32) {
        self.serial += 1;
        self.due.insert((due, self.serial), (job, attempt));
    }
}

impl Job {
    fn retry_after(&self, attempt: u32) -> Option<Duration> {
        let seconds = match self {
            // The queue's visibility timeout, until the message is dead-lettered.
            Self::Event(Event::Wake(_)) => (attempt < 5).then_some(180),
            Self::Event(_) => (attempt < 3).then_some(60 * attempt),
            // Someone whose command broke off types it again.
            Self::Command(_) => (attempt < 3).then_some(5),
        };
        seconds.map(|seconds| Duration::from_secs(seconds.into()))
    }

    async fn run(&self, hub: &Hub, inbox: &Mutex<Inbox>, deployer: &Deployer) -> Ending {
        let advance = async |target, trigger| deployer.advance(&target, trigger, TIME_LIMIT).await;
        let result = match self.clone() {
            Self::Event(Event::Upload(_) | Event::Proof(_)) if is_deaf(&hub.lock().world) => Ok(()),
            Self::Event(Event::Upload(target)) => {
                advance(target, Trigger::Upload(Vec::new())).await
            }
            Self::Event(Event::Nudge(target, keys)) => advance(target, Trigger::Nudge(keys)).await,
            Self::Event(Event::Proof(token)) => deployer.answer_proof(token).await,
            Self::Event(Event::Status(target)) => advance(target, Trigger::StackEvent).await,
            Self::Event(Event::Wake(it)) => advance(it.target.clone(), Trigger::Wake(it)).await,
            Self::Event(Event::ImagePushed) => deployer.wake_image_followers().await,
            Self::Event(Event::Schedule) => deployer.sweep().await,
            Self::Event(Event::CustomResource(request)) => {
                let request = serde_json::from_value(request).unwrap();
                let body = deployer.providers().handle(request, TIME_LIMIT).await.body();
                hub.lock().world.cloudformation.respond(serde_json::from_str(&body).unwrap());
                Ok(())
            }
            Self::Command(command) => {
                if let Command::Approve { deployment, .. } = &command {
                    let world = &mut hub.lock().world;
                    world.journal.approvals.push((deployment.clone(), world.now));
                }
                let answer = deployer.execute(command, &Default::default(), TIME_LIMIT).await;
                output::show(answer.as_ref().map_or_else(|e| format!("{e:?}"), Value::to_string));
                inbox.lock().unwrap().last_document = answer.as_ref().ok().cloned();
                return match answer.as_ref().map_err(|failure| failure.code.as_str()) {
                    Ok(_) => Ending::Done,
                    Err("outcome_unknown") => Ending::BrokeOff,
                    Err(code) => {
                        Ending::Refused { is_retryable: ["busy", "aws_error"].contains(&code) }
                    }
                };
            }
        };
        let result = result.inspect_err(|error| output::show(format!("{error} ({error:?})")));
        result.map_or(Ending::BrokeOff, |()| Ending::Done)
    }

    fn answer(&self, ending: Ending) -> Option<Answer> {
        let (target, cause) = match self {
            Self::Command(Command::Rollback { target, .. }) => (target, Cause::Rollback),
            Self::Command(Command::Unpin { target, .. }) => (target, Cause::Unpin),
            Self::Command(Command::Destroy { target, .. }) => (target, Cause::Destroy),
            _ => return None,
        };
        let failed = matches!(ending, Ending::Refused { .. });
        Some(Answer { target: target.clone(), cause, failed })
    }
}

/// Whether uploads reach a build of the deployer that ignores them.
fn is_deaf(world: &World) -> bool {
    let handler = world.lambda.content(&handler_function(Handler::Upload), Some(ALIAS_NAME));
    handler.is_ok_and(|content| content.package.build.health == Health::Deaf)
}

pub fn deployer(link: &Link) -> Deployer {
    let installation = Installation {
        name: DEPLOYER.into(),
        partition: "aws".into(),
        region: REGION.into(),
        account: ACCOUNT.into(),
        drop_bucket: DROP_BUCKET.into(),
        state_bucket: STATE_BUCKET.into(),
        execution_role: format!("arn:aws:iam::{ACCOUNT}:role/execution"),
        providers: vec![function_arn(PROVIDER)],
        hotswap_types: vec!["*".to_owned()],
    };
    Deployer::new(link.cloud(), installation)
}

impl Driver {
    pub fn new(world: World) -> Self {
        Self {
            hub: Hub::new(world),
            inbox: Arc::default(),
            workers_started: 0,
            releases: ReleaseCache::default(),
        }
    }

    pub async fn run_to_rest(&mut self) -> Verdict {
        self.run_until(None, |_| false).await
    }

    pub async fn run_for(&mut self, duration: Duration) -> Verdict {
        let end = self.hub.lock().world.now + duration;
        self.run_until(Some(end), |_| false).await
    }

    pub async fn run_for_calls(&mut self, count: usize) -> Verdict {
        let end = self.hub.lock().calls.len() + count;
        self.run_while(None, |shared| shared.calls.len() < end).await
    }

    pub fn last_document(&self) -> Option<Value> {
        self.inbox.lock().unwrap().last_document.clone()
    }

    pub fn take_answers(&self, target: &Target) -> Vec<Answer> {
        self.inbox.lock().unwrap().answers.extract_if(.., |it| it.target == *target).collect()
    }

    /// Returns when `reached` holds or at `end`; with no `end`, also when nothing is left to happen.
    pub async fn run_until(
        &mut self,
        end: Option<Duration>,
        mut reached: impl FnMut(&World) -> bool,
    ) -> Verdict {
        self.run_while(end, |shared| !reached(&shared.world)).await
    }

    async fn run_while(
        &mut self,
        end: Option<Duration>,
        mut goes_on: impl FnMut(&Shared) -> bool,
    ) -> Verdict {
        loop {
            let next_job = self.deliver();
            let idle = self.inbox.lock().unwrap().longest_idle_time;
            ensure!(idle <= LONGEST_IDLE_TIME, "an invocation slept for {idle:?}");
            let pause = {
                let shared = self.hub.lock();
                let (world, now) = (&shared.world, shared.world.now);
                ensure!(
                    shared.calls.len() < MOST_CALLS && now < LONGEST_RUN,
                    "it never came to rest"
                );
                let next = [next_job, world.next_timer(), end].into_iter().flatten().min();
                let at_rest = next.is_none() && shared.under_way == 0;
                if at_rest || end.is_some_and(|end| now >= end) || !goes_on(&shared) {
                    return Ok(());
                }
                next.map_or(LONGEST_RUN, |next| next.saturating_sub(now))
            };
            timeout(pause, self.hub.changed.notified()).await.ok();
        }
    }

    /// Starts the jobs that are due, and answers when the next one is.
    fn deliver(&mut self) -> Option<Duration> {
        let mut shared = self.hub.lock();
        let mut inbox = self.inbox.lock().unwrap();
        let now = shared.world.now;
        for (event, asked) in std::mem::take(&mut shared.world.outbox) {
            for delay in shared.delivery_delays() {
                inbox.add(now + asked + delay, Job::Event(event.clone()), 1);
            }
        }
        let due: Vec<_> = inbox.due.extract_if(..=(now, u32::MAX), |_, _| true).collect();
        let next = inbox.due.keys().next().map(|(due, _)| *due);
        drop((shared, inbox));
        for (_, (job, attempt)) in due {
            self.start(job, attempt);
        }
        next
    }

    pub fn start(&mut self, job: Job, attempt: u32) {
        self.workers_started += 1;
        let name = format!("w{}", self.workers_started);
        output::trace(self.hub.lock().world.now, || format!("{name} STARTS {job:?}"));
        let (hub, inbox, link) = (self.hub.clone(), self.inbox.clone(), Link::new(&self.hub, name));
        let is_cold = self.workers_started.is_multiple_of(5);
        let releases = if is_cold { ReleaseCache::default() } else { self.releases.clone() };
        self.hub.spawn(async move {
            let deployer = deployer(&link).with_releases(releases);
            let ending = tokio::select! {
                biased;
                () = link.killed() => Ending::BrokeOff,
                () = sleep(TIME_LIMIT) => Ending::BrokeOff,
                // Boxed, or each spawn would copy the whole of it several times.
                ending = Box::pin(job.run(&hub, &inbox, &deployer)) => ending,
            };
            let now = hub.lock().world.now;
            let mut inbox = inbox.lock().unwrap();
            // The handler of a custom resource waits for an earlier delivery of its request.
            if !matches!(job, Job::Event(Event::CustomResource(_))) {
                inbox.longest_idle_time = inbox.longest_idle_time.max(link.idle_time());
            }
            inbox.answers.extend(job.answer(ending));
            let done = matches!(ending, Ending::Done | Ending::Refused { is_retryable: false });
            if let Some(delay) = job.retry_after(attempt).filter(|_| !done) {
                inbox.add(now + delay, job, attempt + 1);
            }
        });
    }
}
