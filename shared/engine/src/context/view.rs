//! What a turn has read of its target and the drop bucket, so that no step reads it twice.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::{OptionFuture, join_all};
use hotdrop_cloud::{
    functions::Function,
    objects::{Object, ObjectVersion},
    stacks::Stack,
};
use hotdrop_protocol::{Target, nudge, release::ObjectRef};
use hotdrop_store::record::{Record, StackRecord};
use hotdrop_waiters::stack::StackCondition;

use super::{Reader, Rules};
use crate::{Result, deployer::Deployer, error::ok_unless_retryable, release_cache::locked};

/// The outer `None` of each field means that it has not been read.
#[derive(Default)]
pub struct View {
    stack: Option<Option<Stack>>,
    stack_policy: Option<Option<String>>,
    function: Option<Option<Function>>,
    listing: Option<Listing>,
    /// The current versions of the keys that a nudge has named. A package has no body here.
    named: BTreeMap<String, Object>,
}

/// `DescribeStacks` can show an older state than it has already shown. After this many such reads,
/// that state is believed.
const REREADS: usize = 8;
const REREAD_PAUSE: Duration = Duration::from_millis(400);

/// A larger file that a nudge names is read when its turn comes.
const LARGEST_READ_AHEAD: u64 = 1 << 20;

/// Every version under the target's prefix in the drop bucket.
pub type Listing = Arc<Vec<ObjectVersion>>;

impl View {
    /// What a turn with drops to take will need. What cannot be read is left for it to try again.
    /// `keys` are those that a nudge names, relative to the target.
    pub async fn ahead(deployer: &Deployer, target: &Target, keys: &[String]) -> Self {
        let named = keys.iter().take(nudge::MOST_KEYS).map(|key| read_named(deployer, target, key));
        let (live, listing, named) = futures::join!(
            Self::of_live(deployer, target, !keys.is_empty()),
            read_listing(deployer, target),
            join_all(named),
        );
        Self { listing: listing.ok(), named: named.into_iter().flatten().collect(), ..live }
    }

    /// The target's stack or function, and the stack policy if a plan is sure to follow.
    pub async fn of_live(deployer: &Deployer, target: &Target, will_plan: bool) -> Self {
        let policy = (will_plan && Rules::of(target).has_stack)
            .then(|| deployer.cloud.stacks.policy(deployer.installation.stack_of(target)));
        let function =
            target.is_function().then(|| deployer.cloud.functions.get(target.name(), None));
        let (stack, function, policy) = futures::join!(
            read_stack(deployer, target),
            OptionFuture::from(function),
            OptionFuture::from(policy),
        );
        Self {
            stack: stack.ok(),
            function: function.and_then(|found| found.ok()),
            stack_policy: policy.and_then(|policy| policy.ok()).map(Some),
            ..Self::default()
        }
    }

    /// Whether the view and the record agree on which stack, or whether a function, exists.
    pub fn agrees_with(&self, record: &Record) -> bool {
        let stack = self.stack.as_ref().and_then(|stack| Some(&stack.as_ref()?.id));
        stack == record.stack.as_ref().map(|stack| &stack.id)
            && self.function.as_ref().is_none_or(|found| found.is_some() == record.live.is_some())
    }
}

async fn read_named(deployer: &Deployer, target: &Target, key: &str) -> Option<(String, Object)> {
    let object = deployer.installation.drop_object(format!("{}{key}", target.drop_prefix()));
    let objects = &deployer.cloud.objects;
    let found = match object.key.ends_with(".zip") {
        true => Object { info: objects.head(&object).await.ok()??, body: Default::default() },
        false => objects.get(&object, LARGEST_READ_AHEAD).await.ok()??,
    };
    Some((object.key, found))
}

async fn read_stack(deployer: &Deployer, target: &Target) -> Result<Option<Stack>> {
    if !Rules::of(target).has_stack {
        return Ok(None);
    }
    Ok(deployer.cloud.stacks.describe(deployer.installation.stack_of(target)).await?)
}

async fn read_listing(deployer: &Deployer, target: &Target) -> Result<Listing> {
    let (bucket, prefix) = (&deployer.installation.drop_bucket, target.drop_prefix());
    Ok(Arc::new(deployer.cloud.objects.list_versions(bucket, &prefix).await?))
}

impl Reader<'_> {
    pub fn set_view(&self, view: View) {
        *locked(&self.view) = view;
    }

    /// After anything that takes time, what was read is read again.
    pub fn forget_view(&self) {
        self.set_view(View::default());
    }

    async fn once<T: Clone>(
        &self,
        slot: fn(&mut View) -> &mut Option<T>,
        read: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let known = slot(&mut locked(&self.view)).clone();
        let value = match known {
            Some(known) => return Ok(known),
            None => read.await?,
        };
        Ok(slot(&mut locked(&self.view)).insert(value).clone())
    }

    /// The stack that has the target's name now.
    pub async fn stack(&self) -> Result<Option<Stack>> {
        let read = || self.once(|view| &mut view.stack, read_stack(self.deployer, self.target));
        for _ in 0..REREADS {
            if !read().await?.is_some_and(|stack| self.is_outdated(&stack)) {
                break;
            }
            locked(&self.view).stack = None;
            tokio::time::sleep(REREAD_PAUSE).await;
        }
        read().await
    }

    /// From now on, a description of the stack from before this record is not believed at once.
    pub fn expect_stack(&self, recorded: Option<&StackRecord>) {
        let known = recorded.and_then(|stack| Some((stack.id.clone(), stack.stamp.clone()?)));
        *locked(&self.known_stamp) = known;
    }

    pub fn is_outdated(&self, stack: &Stack) -> bool {
        let known = locked(&self.known_stamp);
        known.as_ref().is_some_and(|(id, stamp)| *id == stack.id && stack.is_older_than(stamp))
    }

    /// Returns the target's stack, if its status allows an update.
    pub async fn usable_stack(&self) -> Result<Option<Stack>> {
        Ok(self.stack().await?.filter(|stack| StackCondition::of(&stack.status).is_usable()))
    }

    /// Returns the stack policy, or `None` if AWS refuses to give it.
    pub async fn stack_policy(&self) -> Result<Option<String>> {
        let read = async { ok_unless_retryable(self.stacks.policy(self.stack_name()).await) };
        self.once(|view| &mut view.stack_policy, read).await
    }

    /// The function that has a standalone target's name now.
    pub async fn function(&self) -> Result<Option<Function>> {
        let read = async { Ok(self.functions.get(self.target.name(), None).await?) };
        self.once(|view| &mut view.function, read).await
    }

    /// What was read of this object because a nudge named it. The listing says which version
    /// counts, so a nudge cannot change what is deployed.
    pub fn read_ahead(&self, object: &ObjectRef) -> Option<Object> {
        let view = locked(&self.view);
        let found = view
            .named
            .get(&object.key)
            .filter(|_| object.bucket == self.installation.drop_bucket)?;
        let mut versions = view.listing.as_ref()?.iter().filter(|entry| entry.key == object.key);
        let meant = versions.find(|entry| match &object.version {
            Some(version) => entry.version == *version,
            None => entry.is_current,
        })?;
        (found.info.version.as_ref() == Some(&meant.version)).then(|| found.clone())
    }

    pub async fn listing(&self) -> Result<Listing> {
        self.once(|view| &mut view.listing, read_listing(self.deployer, self.target)).await
    }
}
