//! What the parallel parts of one pass share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use hotdrop_cloud::{Cloud, CloudError, functions::Function};
use hotdrop_protocol::{
    ErrorCode, Secret, Target, mask,
    policy::{Policy, PolicyFile},
    report::Failure,
};
use hotdrop_provider::Providers;
use hotdrop_runtimes::Catalogue;
use hotdrop_store::{Journal, Store};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use tokio::time::Instant;

use crate::{Deployer, Error, Installation, Result};

/// How long a handler polls for one thing before it hands the wait to a wake-up.
const PATIENCE: Duration = Duration::from_secs(8);

/// How many calls of one kind are in flight at once. Lambda's rate is paced by the adapter.
pub const PARALLEL: usize = 32;

/// Shorter values, such as `1` or `on`, would blank out unrelated words.
const SHORTEST_SECRET: usize = 4;

pub struct Context<'a> {
    pub deployer: &'a Deployer,
    pub cloud: &'a Cloud,
    pub installation: &'a Installation,
    pub store: &'a Store,
    pub providers: &'a Providers,
    pub target: &'a Target,
    pub policy: Policy,
    policy_file: PolicyFile,
    catalogue: OnceLock<Catalogue>,
    /// `None` for a command that only reads.
    pub journal: Option<&'a Journal>,
    deadline: Instant,
    secrets: Mutex<BTreeSet<String>>,
    /// Functions as a run's preparation has just read them, by name.
    prepared: Mutex<BTreeMap<String, Function>>,
}

impl<'a> Context<'a> {
    pub fn new(
        deployer: &'a Deployer,
        target: &'a Target,
        policy_file: PolicyFile,
        journal: Option<&'a Journal>,
        deadline: Instant,
    ) -> Self {
        let Deployer { cloud, installation, store, providers, .. } = deployer;
        let secrets = Mutex::default();
        let (policy, catalogue) = (installation.policy_of(target, &policy_file), OnceLock::new());
        Self {
            deployer,
            cloud,
            installation,
            store,
            providers,
            target,
            policy,
            policy_file,
            catalogue,
            journal,
            deadline,
            secrets,
            prepared: Mutex::default(),
        }
    }

    pub fn catalogue(&self) -> &Catalogue {
        self.catalogue.get_or_init(|| catalogue(&self.policy_file))
    }

    pub fn now(&self) -> Timestamp {
        self.cloud.clock.now()
    }

    pub fn since(&self, then: Timestamp) -> Duration {
        self.now().duration_since(then).try_into().unwrap_or_default()
    }

    pub fn until(&self, then: Timestamp) -> Duration {
        then.duration_since(self.now()).try_into().unwrap_or_default()
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn patience(&self) -> Duration {
        PATIENCE.min(self.time_left())
    }

    pub fn journal(&self) -> Result<&Journal> {
        self.journal.ok_or(Error::Inconsistent("a read tried to write"))
    }

    /// Comes before each call that changes anything, and after the read of the revision that guards it.
    pub async fn hold(&self) -> Result<()> {
        Ok(self.journal()?.hold().await?)
    }

    pub fn prepared(&self) -> MutexGuard<'_, BTreeMap<String, Function>> {
        locked(&self.prepared)
    }

    pub fn stack_name(&self) -> &'a str {
        self.installation.stack_of(self.target)
    }

    pub fn learn_secrets<'s>(&self, secrets: impl IntoIterator<Item = &'s Secret>) {
        let values = secrets.into_iter().map(Secret::expose);
        let mut known = locked(&self.secrets);
        known.extend(values.filter(|value| value.len() >= SHORTEST_SECRET).map(str::to_owned));
    }

    /// Makes AWS's own words fit to show.
    pub fn scrub(&self, text: &str) -> String {
        let known = locked(&self.secrets);
        scrub(text, known.iter().map(String::as_str))
    }

    pub fn failure_of(&self, error: &CloudError) -> Failure {
        Failure::new(ErrorCode::AwsError, format!("{error}: {}", self.scrub(&error.message)))
    }

    /// The user's share of an error. One that may pass stays an error, and is tried again.
    pub fn judge(&self, error: Error) -> Result<Failure> {
        match error {
            Error::Refused(failure) => Ok(failure),
            Error::Cloud(error) if !error.may_pass() => Ok(self.failure_of(&error)),
            other => Err(other),
        }
    }
}

/// A panic ends the process, so no lock is ever found poisoned.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn catalogue(policy: &PolicyFile) -> Catalogue {
    Catalogue::with(&policy.runtimes, &policy.images)
}

pub fn today(now: Timestamp) -> Date {
    now.to_zoned_datetime(TimeZone::UTC).date()
}

pub fn scrub<'s>(text: &str, secrets: impl Iterator<Item = &'s str>) -> String {
    // Lambda quotes the whole environment when it is too large, resolved secrets and all.
    let text = text.split("String measured:").next().unwrap_or_default();
    mask(text, secrets)
}

#[cfg(test)]
mod tests {
    use super::scrub;

    #[test]
    fn overlapping_secrets_are_hidden_whole() {
        let secrets = ["pass", "my-password-é"].into_iter();
        assert_eq!(scrub("bad value 'my-password-é'", secrets), "bad value '****'");
    }

    #[test]
    fn a_quoted_environment_is_cut_off() {
        let message = r#"exceeded the 4KB limit. String measured: {"KEY":"resolved"}"#;
        assert_eq!(scrub(message, [].into_iter()), "exceeded the 4KB limit. ");
    }
}
