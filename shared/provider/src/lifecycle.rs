//! The steps in a resource's life. Each records its intent before the call, and the result after.

use crate::{
    Preview, ProviderError, Result,
    client::{Client, Written},
    declaration::Declaration,
    record::{Record, Resource, Slot},
    wire::Object,
};

/// What it takes to bring a resource to its declaration.
pub struct Step {
    /// Never `Invalid` or `Unknown`: those are errors here.
    pub verdict: Preview,
    pub inputs: Object,
}

impl Client<'_> {
    pub async fn step_from(&self, old: &Resource) -> Result<Step> {
        if self.declaration.asks_the_same_as(&old.properties) {
            // No `diff`, so that a provider's new code cannot replace what nobody changed.
            let redo = Preview::Update { stables: Vec::new() };
            let verdict = if old.in_doubt { redo } else { Preview::Unchanged };
            return Ok(Step { verdict, inputs: old.inputs.clone() });
        }
        let inputs = self.check(Some(old)).await?;
        Ok(Step { verdict: self.diff(old, &inputs).await?, inputs })
    }

    /// Sends `create` at most once for each `request`.
    pub async fn ensure_created(
        &self,
        slot: &mut Slot<'_>,
        inputs: Object,
        request: &str,
    ) -> Result<Resource> {
        match &slot.record {
            Record::Exists(resource) => return initialised(Resource::clone(resource)),
            Record::Creating { request: earlier } if earlier == request => {
                return Err(ProviderError::Interrupted);
            }
            Record::Absent | Record::Creating { .. } => {}
        }
        slot.save(Record::Creating { request: request.to_owned() }).await?;
        let Written { id, outs, reasons } = self.create(&inputs).await?;
        let resource = Resource {
            id,
            properties: self.declaration.properties.clone(),
            inputs,
            outs: outs.unwrap_or_default(),
            in_doubt: !reasons.is_empty(),
            reasons,
            successor: None,
        };
        slot.keep(&resource).await?;
        initialised(resource)
    }

    /// For a change that the provider has nothing to do about.
    pub async fn record_unchanged(&self, slot: &mut Slot<'_>, inputs: Object) -> Result<Resource> {
        let old = slot.existing()?;
        if old.properties == self.declaration.properties {
            return Ok(old);
        }
        let resource = Resource { properties: self.declaration.properties.clone(), inputs, ..old };
        slot.keep(&resource).await?;
        Ok(resource)
    }

    pub async fn update_in_place(
        &self,
        slot: &mut Slot<'_>,
        olds: Object,
        inputs: Object,
    ) -> Result<Resource> {
        let mut resource = slot.put_in_doubt().await?;
        let Written { outs, reasons, .. } = self.update(&resource.id, olds, &inputs).await?;
        resource.outs = outs.unwrap_or(resource.outs);
        resource.reasons = reasons;
        if !resource.reasons.is_empty() {
            slot.keep(&resource).await?;
            let message = resource.reasons.join("; ");
            return Err(ProviderError::Failed { method: "update", message });
        }
        let properties = self.declaration.properties.clone();
        let resource = Resource { properties, inputs, in_doubt: false, ..resource };
        slot.keep(&resource).await?;
        Ok(resource)
    }

    /// With the configuration that the resource was last given, which says where it lives.
    pub async fn ensure_deleted(&self, slot: &mut Slot<'_>) -> Result<()> {
        let Some(resource) = slot.resource() else { return Ok(()) };
        let declaration = Declaration::read(&resource.properties)?;
        Client { declaration: &declaration, ..*self }.delete(&resource).await?;
        slot.save(Record::Absent).await
    }
}

fn initialised(resource: Resource) -> Result<Resource> {
    if resource.reasons.is_empty() {
        Ok(resource)
    } else {
        Err(ProviderError::Uninitialised(resource.reasons.join("; ")))
    }
}
