//! What the engine does to a provider's resource without CloudFormation, by its physical id.

use std::time::Duration;

use hotdrop_protocol::provider::quote_scalars;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    Attributes, Preview, Properties, ProviderError, Providers, Result, attributes,
    client::Client,
    declaration::Declaration,
    lifecycle::Step,
    record::{Record, Resource, Slot},
    wire::Object,
};

/// How long a provider may take over one preview, update or read outside CloudFormation.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    InSync,
    /// The names of the inputs that have other values.
    Drifted(Vec<String>),
    Gone,
}

/// An update that the provider has agreed to. It never replaces the resource.
#[must_use]
pub struct Update<'a> {
    providers: &'a Providers,
    slot: Slot<'a>,
    declaration: Declaration,
    deadline: Instant,
    inputs: Object,
    action: Action,
}

enum Action {
    /// The provider has nothing to do.
    Record,
    UpdateFrom(Object),
    CreateAgain,
}

impl Update<'_> {
    /// Records that the outcome is in doubt, so that [`Self::apply`] begins with the provider's call.
    pub async fn announce(&mut self) -> Result<()> {
        if matches!(self.action, Action::UpdateFrom(_)) {
            self.slot.put_in_doubt().await?;
        }
        Ok(())
    }

    /// It is safe to prepare and apply the same update again.
    pub async fn apply(self) -> Result<()> {
        let Self { providers, mut slot, declaration, deadline, inputs, action } = self;
        let client = Client { providers, declaration: &declaration, deadline };
        match action {
            Action::Record => client.record_unchanged(&mut slot, inputs).await.map(drop),
            Action::UpdateFrom(olds) => {
                client.update_in_place(&mut slot, olds, inputs).await.map(drop)
            }
            Action::CreateAgain => providers.create_again(&client, &mut slot, inputs).await,
        }
    }
}

impl Providers {
    /// Asks `check` and `diff`, and changes nothing. It fails only where a retry can help.
    pub async fn preview(&self, physical_id: &str, properties: &Properties) -> Result<Preview> {
        let step = async {
            let old = Slot::open(&self.store, physical_id).await?.existing()?;
            self.client(&Declaration::read(properties)?).step_from(&old).await
        };
        match step.await {
            Ok(step) => Ok(step.verdict),
            Err(ProviderError::Refused(failure)) => Ok(Preview::Invalid(failure)),
            Err(error) if error.is_retryable() => Err(error),
            Err(error) => {
                tracing::warn!(physical_id, code = %error.failure().code, "no diff can be had");
                Ok(Preview::Unknown)
            }
        }
    }

    /// The properties that were last applied, and that an undo therefore applies.
    pub async fn current(&self, physical_id: &str) -> Result<Option<Properties>> {
        Ok(self.resource(physical_id).await?.map(|resource| resource.properties))
    }

    pub async fn attributes(&self, physical_id: &str) -> Result<Option<Attributes>> {
        Ok(self.resource(physical_id).await?.as_ref().map(attributes::of))
    }

    /// Asks the provider all that an update in place depends on, and changes nothing.
    ///
    /// `force` distrusts the record: it updates from what `read` finds, or creates what is gone.
    pub async fn prepare_update(
        &self,
        physical_id: &str,
        properties: &Properties,
        force: bool,
    ) -> Result<Update<'_>> {
        let slot = Slot::open(&self.store, physical_id).await?;
        let old = slot.existing()?;
        let declaration = Declaration::read(properties)?;
        let client = self.client(&declaration);
        let Step { verdict, inputs } = client.step_from(&old).await?;
        let action = match verdict {
            Preview::Replace { replaces, .. } => {
                return Err(ProviderError::NeedsReplacement(replaces));
            }
            _ if force => match client.read(&old).await? {
                Some(live) => Action::UpdateFrom(old.state().into_iter().chain(live).collect()),
                None => Action::CreateAgain,
            },
            Preview::Unchanged => Action::Record,
            _ => Action::UpdateFrom(old.state()),
        };
        let deadline = client.deadline;
        Ok(Update { providers: self, slot, declaration, deadline, inputs, action })
    }

    /// Only inputs can drift: other outputs may change by themselves, and one that `read` leaves
    /// out may be write-only.
    pub async fn read_drift(&self, physical_id: &str) -> Result<Drift> {
        let Some(resource) = self.resource(physical_id).await? else { return Ok(Drift::Gone) };
        let declaration = Declaration::read(&resource.properties)?;
        let Some(live) = self.client(&declaration).read(&resource).await? else {
            return Ok(Drift::Gone);
        };
        let differs = |name: &&String| {
            let mut expected =
                [&resource.inputs, &resource.outs].into_iter().flat_map(|o| o.get(*name));
            live.get(*name).is_some_and(|live| expected.all(|value| !alike(value, live)))
        };
        let drifted: Vec<_> = resource.inputs.keys().filter(differs).cloned().collect();
        Ok(if drifted.is_empty() { Drift::InSync } else { Drift::Drifted(drifted) })
    }

    async fn create_again(
        &self,
        client: &Client<'_>,
        slot: &mut Slot<'_>,
        inputs: Object,
    ) -> Result<()> {
        let old = slot.existing()?;
        slot.record = Record::Absent;
        match client.ensure_created(slot, inputs, &self.cloud.clock.unique_id()).await {
            Ok(new) if new.id == old.id => Ok(()),
            Ok(_) => Err(ProviderError::NewId),
            Err(error) => {
                // The next repair needs a record to start from.
                if slot.resource().is_none() {
                    slot.keep(&old).await?;
                }
                Err(error)
            }
        }
    }

    async fn resource(&self, physical_id: &str) -> Result<Option<Resource>> {
        Ok(Slot::open(&self.store, physical_id).await?.resource())
    }

    fn client<'a>(&'a self, declaration: &'a Declaration) -> Client<'a> {
        Client { providers: self, declaration, deadline: Instant::now() + PATIENCE }
    }
}

/// An input arrives as `"3"`, and may well be read back as `3`.
fn alike(one: &Value, other: &Value) -> bool {
    let mut both = [one.clone(), other.clone()];
    both.iter_mut().for_each(quote_scalars);
    both[0] == both[1]
}
