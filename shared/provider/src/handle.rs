//! Turns CloudFormation's Create, Update and Delete into calls to a provider.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::{
    Attributes, CustomResourceRequest, CustomResourceResponse, Preview, ProviderError, Providers,
    RequestType, Result, attributes,
    client::Client,
    declaration::Declaration,
    lifecycle::Step,
    record::{Record, Resource, Slot},
    wire::Object,
};

/// This much time is reserved twice: to record what the provider did, and to send the response.
const LONGEST_MARGIN: Duration = Duration::from_secs(3);
const LONGEST_SERVICE_TIMEOUT: Duration = Duration::from_secs(3600);

impl Providers {
    /// Always answers, before `time_limit` or the resource's `ServiceTimeout` has passed.
    pub async fn handle(
        &self,
        request: CustomResourceRequest,
        time_limit: Duration,
    ) -> CustomResourceResponse {
        let limit = time_limit.min(service_timeout(&request));
        let margin = LONGEST_MARGIN.min(limit / 8);
        let deadline = Instant::now() + limit - margin;
        let token = request.token();
        let out_of_time = || request.response(Err(ProviderError::OutOfTime));

        match timeout_at(deadline, self.claim(&token, deadline)).await {
            Ok(Ok(None)) => {}
            Ok(Ok(Some(earlier))) => return earlier,
            Ok(Err(error)) => return request.response(Err(error)),
            Err(_) => return out_of_time(),
        }
        let response = timeout_at(deadline, self.act(&request, deadline - margin)).await;
        let response = response.map_or_else(|_| out_of_time(), |result| request.response(result));
        if timeout_at(deadline, self.remember(&token, &response)).await.is_err() {
            tracing::warn!("no time was left to record the answer to a request");
        }
        response
    }

    async fn act(
        &self,
        request: &CustomResourceRequest,
        deadline: Instant,
    ) -> Result<(String, Attributes)> {
        let physical_id = request.physical_id();
        let mut slot = Slot::open(&self.store, &physical_id).await?;
        let old = slot.resource();
        let declaration = Declaration::read(match (request.request_type, &old) {
            (RequestType::Delete, None) => return Ok((physical_id, Attributes::default())),
            (RequestType::Delete, Some(old)) => &old.properties,
            _ => &request.resource_properties,
        })?;
        let client = Client { providers: self, declaration: &declaration, deadline };
        if let Some(old) = &old {
            client.delete_failed_successor(old, request).await?;
        }

        let (physical_id, resource) = match (request.request_type, old) {
            (RequestType::Delete, _) => {
                client.ensure_deleted(&mut slot).await?;
                return Ok((physical_id, Attributes::default()));
            }
            (RequestType::Update, Some(old)) => client.change(&mut slot, old, request).await?,
            // The resource may exist although its record is lost, and creating it again would make
            // a second one.
            (RequestType::Update, None) if !slot.is_stored => return Err(ProviderError::NoRecord),
            // An Update gets here to roll back a replacement that deleted first and then failed.
            (RequestType::Create | RequestType::Update, _) => {
                let inputs = client.check(None).await?;
                (physical_id, client.ensure_created(&mut slot, inputs, &request.token()).await?)
            }
        };
        Ok((physical_id, attributes::of(&resource)))
    }
}

impl Client<'_> {
    async fn change(
        &self,
        slot: &mut Slot<'_>,
        old: Resource,
        request: &CustomResourceRequest,
    ) -> Result<(String, Resource)> {
        let Step { verdict, inputs } = self.step_from(&old).await?;
        let resource = match verdict {
            Preview::Unchanged => self.record_unchanged(slot, inputs).await?,
            // The physical id stays. With a new id, a rollback would return to the old resource,
            // which is deleted by then. With the same id, CloudFormation sends an Update with the
            // old properties.
            Preview::Replace { delete_before_replace: true, .. } => {
                self.ensure_deleted(slot).await?;
                self.ensure_created(slot, inputs, &request.token()).await?
            }
            Preview::Replace { .. } => return self.replace(slot, old, inputs, request).await,
            _ => self.update_in_place(slot, old.state(), inputs).await?,
        };
        Ok((request.physical_id(), resource))
    }

    /// The new physical id makes CloudFormation delete the old resource, once nothing uses it.
    async fn replace(
        &self,
        slot: &mut Slot<'_>,
        old: Resource,
        inputs: Object,
        request: &CustomResourceRequest,
    ) -> Result<(String, Resource)> {
        let new_id = request.new_physical_id();
        slot.keep(&Resource { successor: Some(new_id.clone()), ..old.clone() }).await?;
        let mut new_slot = Slot::open(&self.providers.store, &new_id).await?;
        let created = self.ensure_created(&mut new_slot, inputs, &request.token()).await;
        match new_slot.resource().filter(|new| is_same_thing(&old, new)) {
            // `create` wrote over the old resource, so deleting that would delete the new one.
            Some(new) => {
                slot.keep(&new).await?;
                new_slot.save(Record::Absent).await?;
                Ok((request.physical_id(), created?))
            }
            None => Ok((new_id, created?)),
        }
    }

    /// CloudFormation never learns of a replacement that did not initialise. Its rollback comes to
    /// the old resource instead.
    async fn delete_failed_successor(
        &self,
        old: &Resource,
        request: &CustomResourceRequest,
    ) -> Result<()> {
        let earlier = old.successor.as_ref().filter(|id| **id != request.new_physical_id());
        let Some(successor) = earlier else { return Ok(()) };
        let mut slot = Slot::open(&self.providers.store, successor).await?;
        match slot.resource() {
            Some(new) if !new.reasons.is_empty() && !is_same_thing(old, &new) => {
                self.ensure_deleted(&mut slot).await
            }
            _ => Ok(()),
        }
    }
}

/// An id means something only to one function, in any of its versions, with one configuration.
fn is_same_thing(old: &Resource, new: &Resource) -> bool {
    let [old_home, new_home] = [old, new].map(|resource| {
        let Declaration { provider, config, .. } = Declaration::read(&resource.properties).ok()?;
        Some((provider.split(':').take(7).collect::<Vec<_>>().join(":"), config))
    });
    old.id == new.id && old_home == new_home
}

fn service_timeout(request: &CustomResourceRequest) -> Duration {
    let given = request.resource_properties.expose().get("ServiceTimeout");
    let seconds = given.and_then(|seconds| seconds.as_str()?.parse().ok());
    seconds.map_or(LONGEST_SERVICE_TIMEOUT, Duration::from_secs).min(LONGEST_SERVICE_TIMEOUT)
}
