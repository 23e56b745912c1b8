//! The one point through which every call of every worker reaches the world.

mod faults;
mod functions;
mod invocations;
mod objects;
mod resources;
mod services;
mod stacks;

use std::{
    future::pending,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use hotdrop_cloud::{Cloud, CloudError, ErrorKind, Result};
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep},
};

use self::faults::{ATTEMPT_TIMEOUT, Fate, Mishap};
pub use self::faults::{Faults, Guard, Side, Stop};
use crate::{
    app::SECRET,
    model::{LoggedCall, World, error},
    output,
};

/// What the workers of one run share.
pub struct Hub {
    shared: Mutex<Shared>,
    /// The moment, on tokio's clock, at which the world's clock stood at zero.
    origin: (Instant, Duration),
    /// Tells the driver that there may be new events or timers.
    pub changed: Notify,
}

pub struct Shared {
    pub world: World,
    pub faults: Faults,
    pub stop: Option<Stop>,
    /// Every call of this operation is denied.
    pub refused: Option<&'static str>,
    /// The deployer's handlers answer a check by making it, which takes some twenty calls.
    pub handlers_check: bool,
    /// The guard of each call so far.
    pub calls: Vec<Guard>,
    /// Workers that run, and requests that are still on their way.
    pub under_way: usize,
}

impl Hub {
    pub fn new(world: World) -> Arc<Self> {
        let origin = (Instant::now(), world.now);
        let shared = Shared {
            world,
            faults: Faults::NONE,
            stop: None,
            refused: None,
            handlers_check: false,
            calls: Vec::new(),
            under_way: 0,
        };
        Arc::new(Self { shared: Mutex::new(shared), origin, changed: Notify::new() })
    }

    /// The world as it is now.
    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        let mut shared = self.shared.lock().unwrap();
        shared.world.advance_to(self.origin.1 + self.origin.0.elapsed());
        shared
    }

    pub fn spawn(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        self.lock().under_way += 1;
        let hub = self.clone();
        tokio::spawn(async move {
            work.await;
            hub.lock().under_way -= 1;
            hub.changed.notify_one();
        });
    }
}

/// One worker's connection to the world.
#[derive(Clone)]
pub struct Link {
    hub: Arc<Hub>,
    worker: Arc<Worker>,
}

struct Worker {
    name: String,
    killed: Notify,
    activity: Mutex<Activity>,
}

struct Activity {
    dead: bool,
    open_calls: u32,
    idle_since: Instant,
    idle: Duration,
}

/// Marks the time in which a worker waits for AWS, and not by choice.
struct OpenCall<'a>(&'a Worker);

impl<'a> OpenCall<'a> {
    fn new(worker: &'a Worker) -> Self {
        let activity = &mut *worker.activity.lock().unwrap();
        if activity.open_calls == 0 {
            activity.idle += activity.idle_since.elapsed();
        }
        activity.open_calls += 1;
        Self(worker)
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let mut activity = self.0.activity.lock().unwrap();
        activity.open_calls -= 1;
        activity.idle_since = Instant::now();
    }
}

impl Link {
    pub fn new(hub: &Arc<Hub>, name: String) -> Self {
        let activity = Activity {
            dead: false,
            open_calls: 0,
            idle_since: Instant::now(),
            idle: Duration::ZERO,
        };
        let worker = Worker { name, killed: Notify::new(), activity: Mutex::new(activity) };
        Self { hub: hub.clone(), worker: Arc::new(worker) }
    }

    pub fn cloud(&self) -> Cloud {
        let link = Arc::new(self.clone());
        Cloud {
            objects: link.clone(),
            functions: link.clone(),
            stacks: link.clone(),
            builds: link.clone(),
            state_machines: link.clone(),
            resources: link.clone(),
            apis: link.clone(),
            lookups: link.clone(),
            signals: link.clone(),
            clock: link,
        }
    }

    pub async fn killed(&self) {
        self.worker.killed.notified().await;
    }

    /// How long the worker has slept.
    pub fn idle_time(&self) -> Duration {
        drop(OpenCall::new(&self.worker));
        self.worker.activity.lock().unwrap().idle
    }

    async fn call<T: Send + 'static>(
        &self,
        operation: &'static str,
        guard: Guard,
        subject: String,
        effect: impl Fn(&mut World) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        if self.worker.activity.lock().unwrap().dead {
            return pending().await;
        }
        let _open = OpenCall::new(&self.worker);
        let (Fate { there, back, mishap }, number) = self.hub.lock().next_fate(guard);
        // Chance must not decide which chain of calls is the longest.
        const EVEN_LATENCY: Duration = Duration::from_millis(40);
        let there = if self.hub.lock().world.call_log.is_some() { EVEN_LATENCY } else { there };
        let link = self.clone();
        let note = move |now, refusal: Option<&CloudError>| {
            output::trace(now, || {
                let refusal = refusal.map(|e| format!(": {}", e.message)).unwrap_or_default();
                let mishap = mishap.map(|mishap| format!(" [{mishap:?}]")).unwrap_or_default();
                format!("{} #{number} {operation} {subject}{refusal}{mishap}", link.worker.name)
            });
        };
        if let Some(Mishap::Killed(Side::Before) | Mishap::Throttled) = mishap {
            note(self.hub.lock().world.now, None);
            if mishap == Some(Mishap::Throttled) {
                sleep(there).await;
                return Err(transient(operation));
            }
            return self.die().await;
        }

        let hub = self.hub.clone();
        let effect = move |shared: &mut Shared| match shared.refused == Some(operation) {
            true => Err(denied()),
            false => effect(&mut shared.world),
        };
        let land = async move {
            sleep(there).await;
            if mishap == Some(Mishap::Repeated) {
                effect(&mut hub.lock()).ok();
                sleep(there).await;
            }
            let shared = &mut *hub.lock();
            let result = effect(shared).map_err(|error| CloudError { operation, ..error });
            let world = &mut shared.world;
            note(world.now, result.as_ref().err());
            if let Some(log) = &mut world.call_log {
                log.push(LoggedCall { operation, sent: world.now - there, landed: world.now });
            }
            result
        };
        let result = if guard == Guard::Read {
            land.await
        } else {
            // A request that has been sent lands, whatever becomes of its sender.
            let (reply, replied) = oneshot::channel();
            self.hub.spawn(async move { drop(reply.send(land.await)) });
            if mishap == Some(Mishap::LandsLate) {
                sleep(ATTEMPT_TIMEOUT).await;
                return Err(transient(operation));
            }
            replied.await.unwrap()
        };
        if !back.is_zero() {
            sleep(back).await;
        }
        match mishap {
            Some(Mishap::Killed(_)) => self.die().await,
            Some(Mishap::ReplyLost) => Err(transient(operation)),
            _ => result,
        }
    }

    async fn die<T>(&self) -> T {
        self.worker.activity.lock().unwrap().dead = true;
        self.worker.killed.notify_one();
        pending().await
    }
}

fn denied() -> CloudError {
    error(ErrorKind::Denied, "AccessDenied", "The role is not authorized to perform this operation")
}

/// An error's message may quote what was sent.
fn transient(operation: &'static str) -> CloudError {
    let sends_secrets =
        ["CreateFunction", "UpdateFunctionConfiguration", "CreateChangeSet"].contains(&operation);
    let message = format!("Try again {}", if sends_secrets { SECRET } else { "later" });
    CloudError { operation, ..error(ErrorKind::Transient, "ServiceException", &message) }
}
