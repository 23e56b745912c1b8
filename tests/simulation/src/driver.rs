//! Plays Lambda: starts a worker for each event, and retries it as the event's source would.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use hotdrop_engine::{Deployer, Installation, ReleaseCache, Trigger};
use hotdrop_protocol::{Target, command::Command};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    app::STACK,
    calls::{Hub, Link},
    checks::{Verdict, ensure},
    model::{ACCOUNT, DROP_BUCKET, Event, REGION, STATE_BUCKET, World},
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

    /// Answers whether it is done with.
    async fn run(&self, deployer: &Deployer) -> bool {
        let advance = async |trigger| deployer.advance(&target(), trigger, TIME_LIMIT).await;
        let result = match self.clone() {
            Self::Event(Event::Upload) => advance(Trigger::Upload).await,
            Self::Event(Event::Stack) => advance(Trigger::StackEvent).await,
            Self::Event(Event::Wake(wake)) => advance(Trigger::Wake(wake)).await,
            Self::Event(Event::Schedule) => deployer.sweep().await,
            Self::Command(command) => {
                let answer = deployer.execute(command, TIME_LIMIT).await;
                output::show(answer.as_ref().map_or_else(|e| format!("{e:?}"), Value::to_string));
                return answer
                    .err()
                    .is_none_or(|e| !["busy", "aws_error"].contains(&e.code.as_str()));
            }
        };
        result.inspect_err(|error| output::show(format!("{error} ({error:?})"))).is_ok()
    }
}

pub fn target() -> Target {
    Target::stack(STACK).unwrap()
}

pub fn deployer(link: &Link) -> Deployer {
    let installation = Installation {
        name: "hotdrop".into(),
        partition: "aws".into(),
        region: REGION.into(),
        account: ACCOUNT.into(),
        drop_bucket: DROP_BUCKET.into(),
        state_bucket: STATE_BUCKET.into(),
        execution_role: format!("arn:aws:iam::{ACCOUNT}:role/execution"),
        providers: Vec::new(),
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

    /// Returns when `reached` holds or at `end`; with no `end`, also when nothing is left to happen.
    pub async fn run_until(
        &mut self,
        end: Option<Duration>,
        mut reached: impl FnMut(&World) -> bool,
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
                if at_rest || end.is_some_and(|end| now >= end) || reached(world) {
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
            let done = tokio::select! {
                biased;
                () = link.killed() => false,
                () = sleep(TIME_LIMIT) => false,
                // Boxed, or each spawn would copy the whole of it several times.
                done = Box::pin(job.run(&deployer)) => done,
            };
            let now = hub.lock().world.now;
            let mut inbox = inbox.lock().unwrap();
            inbox.longest_idle_time = inbox.longest_idle_time.max(link.idle_time());
            if let Some(delay) = job.retry_after(attempt).filter(|_| !done) {
                inbox.add(now + delay, job, attempt + 1);
            }
        });
    }
}
