//! What the parts of one turn share: a [`Reader`], and under the lease a [`Writer`].

mod clients;
mod secrets;
mod view;
mod writer;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
    time::Duration,
};

use hotdrop_cloud::{
    CloudError, ErrorKind,
    functions::Function,
    services::{Lookups, Signals},
    stacks::Stack,
};
use hotdrop_protocol::{
    ErrorCode, ReleaseId, Target,
    policy::{Policy, PolicyFile},
    report::Failure,
};
use hotdrop_runtimes::Catalogue;
use hotdrop_store::Store;
use hotdrop_waiters::{Pace, Verdict};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use tokio::{sync::watch, time::Instant};

use self::clients::{
    ApiReads, BuildReads, FunctionReads, ObjectReads, ProviderReads, ResourceReads, StackReads,
    StateMachineReads,
};
pub use self::{
    secrets::{SHORTEST_SECRET, scrub},
    view::View,
    writer::Writer,
};
use crate::{
    Error, Result,
    deployer::Deployer,
    installation::Installation,
    loaded::Loaded,
    release_cache::{ReleaseCache, locked},
};

/// How long a handler polls for one thing before it hands the wait to a wake-up.
pub const PATIENCE: Duration = Duration::from_secs(8);

/// Hands out no client that can change what runs.
pub struct Reader<'a> {
    pub installation: &'a Installation,
    pub target: &'a Target,
    pub rules: Rules,
    pub policy: Policy,
    /// The caller may only view the target, so nothing that it names is run or read for it.
    pub is_for_viewer: bool,
    /// The target's salt, which is mixed into its release ids.
    pub salt: String,
    pub store: &'a Store,
    pub objects: ObjectReads<'a>,
    pub functions: FunctionReads<'a>,
    pub stacks: StackReads<'a>,
    pub builds: BuildReads<'a>,
    pub state_machines: StateMachineReads<'a>,
    pub resources: ResourceReads<'a>,
    pub apis: ApiReads<'a>,
    pub providers: ProviderReads<'a>,
    pub lookups: &'a dyn Lookups,
    pub signals: &'a dyn Signals,
    pub release_cache: &'a ReleaseCache,
    deployer: &'a Deployer,
    policy_file: PolicyFile,
    catalogue: OnceLock<Catalogue>,
    deadline: Instant,
    /// Whether the turn is to end early, because a drop or command waits for the lease.
    gives_way: watch::Sender<bool>,
    secrets: Mutex<BTreeSet<String>>,
    view: Mutex<View>,
    /// The stack's id, and its stamp in the record.
    known_stamp: Mutex<Option<(String, String)>>,
    releases: Mutex<TurnReleases>,
    prepared: Mutex<BTreeMap<String, Function>>,
}

/// How the kinds of target differ for the modules beneath `targets`.
#[derive(Clone, Copy)]
pub struct Rules {
    /// CloudFormation makes and deletes its functions and aliases. Otherwise hotdrop does.
    pub has_stack: bool,
    /// A new build must prove itself behind its aliases, while the old build can still take it back.
    pub needs_proof: bool,
    /// `hotdrop install` sets its options, keeps its code and repairs it. No other tool deploys it.
    pub is_installed: bool,
}

impl Rules {
    fn of(target: &Target) -> Self {
        match target {
            Target::Stack(_) => Self { has_stack: true, needs_proof: false, is_installed: false },
            Target::Function(_) | Target::App(_) => {
                Self { has_stack: false, needs_proof: false, is_installed: false }
            }
            Target::Deployer => Self { has_stack: true, needs_proof: true, is_installed: true },
        }
    }
}

/// The releases that this turn has made or loaded.
#[derive(Default)]
pub struct TurnReleases {
    pub by_id: BTreeMap<ReleaseId, Arc<Loaded>>,
    /// Written before any state that may name them. A command that only reads never writes them.
    pub unstored: Vec<Arc<Loaded>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        deployer: &'a Deployer,
        target: &'a Target,
        policy_file: PolicyFile,
        salt: &str,
        deadline: Instant,
    ) -> Self {
        let Deployer { cloud, installation, store, providers, releases } = deployer;
        Self {
            installation,
            target,
            rules: Rules::of(target),
            policy: installation.policy_of(target, &policy_file),
            is_for_viewer: false,
            salt: salt.to_owned(),
            store,
            objects: ObjectReads::new(&*cloud.objects),
            functions: FunctionReads::new(&*cloud.functions),
            stacks: StackReads::new(&*cloud.stacks),
            builds: BuildReads::new(&*cloud.builds),
            state_machines: StateMachineReads::new(&*cloud.state_machines),
            resources: ResourceReads::new(&*cloud.resources),
            apis: ApiReads::new(&*cloud.apis),
            providers: ProviderReads::new(providers),
            lookups: &*cloud.lookups,
            signals: &*cloud.signals,
            release_cache: releases,
            deployer,
            policy_file,
            catalogue: OnceLock::new(),
            deadline,
            gives_way: watch::Sender::new(false),
            secrets: Mutex::default(),
            view: Mutex::default(),
            known_stamp: Mutex::default(),
            releases: Mutex::default(),
            prepared: Mutex::default(),
        }
    }

    pub fn unique_id(&self) -> String {
        self.deployer.cloud.clock.unique_id()
    }

    pub fn releases(&self) -> MutexGuard<'_, TurnReleases> {
        locked(&self.releases)
    }

    /// Does what the schedule does.
    pub async fn wake_every_target(&self) -> Result<()> {
        self.deployer.sweep().await
    }

    /// Whether the deployer is hotswapping itself. Its previous build may then take over again, so
    /// nothing may be stored that this older build could not read.
    pub async fn is_deployer_updating(&self) -> Result<bool> {
        let deployer = self.store.state(&Target::Deployer).await?;
        Ok(deployer
            .is_some_and(|state| state.activity.deployment().and_then(|it| it.run()).is_some()))
    }

    pub fn catalogue(&self) -> &Catalogue {
        self.catalogue.get_or_init(|| catalogue(&self.policy_file))
    }

    pub fn now(&self) -> Timestamp {
        self.deployer.cloud.clock.now()
    }

    pub fn since(&self, then: Timestamp) -> Duration {
        self.now().duration_since(then).try_into().unwrap_or_default()
    }

    pub fn until(&self, then: Timestamp) -> Duration {
        then.duration_since(self.now()).try_into().unwrap_or_default()
    }

    pub fn time_left(&self) -> Duration {
        match self.is_giving_way() {
            true => Duration::ZERO,
            false => self.deadline.saturating_duration_since(Instant::now()),
        }
    }

    /// Ends the turn's time, so that the work in hand saves its place as it does at a deadline.
    pub fn give_way(&self) {
        self.gives_way.send_replace(true);
    }

    pub fn is_giving_way(&self) -> bool {
        *self.gives_way.borrow()
    }

    /// Runs a wait that only reads. Returns a pending verdict if the turn gives way first.
    pub async fn unless_giving_way<T, E>(
        &self,
        wait: impl Future<Output = std::result::Result<Verdict<T>, E>>,
    ) -> std::result::Result<Verdict<T>, E> {
        let mut asked = self.gives_way.subscribe();
        tokio::select! {
            biased;
            _ = asked.wait_for(|is_asked| *is_asked) => Ok(Verdict::Pending(Pace::Fast)),
            verdict = wait => verdict,
        }
    }

    pub fn patience(&self) -> Duration {
        PATIENCE.min(self.time_left())
    }

    /// Functions as a run's preparation has just read them, by name.
    pub fn prepared(&self) -> MutexGuard<'_, BTreeMap<String, Function>> {
        locked(&self.prepared)
    }

    /// At least two releases are kept, so that there is always one to roll back to.
    pub fn releases_to_keep(&self) -> usize {
        usize::from(self.policy.keep_versions.get()).max(2)
    }

    pub fn stack_name(&self) -> &'a str {
        self.installation.stack_of(self.target)
    }

    /// The role under which the stack's resources are changed.
    pub fn role_for(&self, stack: Option<&Stack>) -> String {
        let by_policy = self.policy.execution_role.as_ref().map(|role| &role.0);
        let of_stack = stack.and_then(|stack| stack.role.as_ref());
        // An earlier installation's role has been deleted with it.
        let of_stack = of_stack.filter(|role| !self.installation.has_made_execution_role(role));
        by_policy.or(of_stack).unwrap_or(&self.installation.execution_role).clone()
    }

    pub fn failure_of(&self, error: &CloudError) -> Failure {
        let remedy = match error.kind {
            ErrorKind::Denied => {
                "; give the deployer this permission: check what `--functions`, `--stacks`, \
                 `--buckets` and `--hotswap-types` of `hotdrop install` allow, and whether \
                 another policy denies it"
            }
            _ => "",
        };
        Failure::new(
            ErrorCode::AwsError,
            format!("{error}: {}{remedy}", self.scrub(&error.message)),
        )
    }

    /// What the user is told of an error that ends one drop or step. Any other error is passed on.
    pub fn failure_unless_retryable(&self, error: Error) -> Result<Failure> {
        match error {
            Error::Refused(failure) => Ok(failure),
            Error::Cloud(error) if !error.is_retryable() => Ok(self.failure_of(&error)),
            other => Err(other),
        }
    }
}

pub fn catalogue(policy: &PolicyFile) -> Catalogue {
    Catalogue::with(&policy.runtimes, &policy.images)
}

pub fn today(now: Timestamp) -> Date {
    now.to_zoned_datetime(TimeZone::UTC).date()
}
