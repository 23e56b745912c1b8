//! CloudFormation's custom resource protocol.

use hotdrop_protocol::Secret;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Attributes, Properties, Result, record::digest};

/// CloudFormation ignores a response of more bytes, and then waits for an hour.
pub const LARGEST_RESPONSE: usize = 4096;

const LONGEST_NAME: usize = 40;

/// `OldResourceProperties` is not read: after a hotswap it is no longer true.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CustomResourceRequest {
    pub request_type: RequestType,
    #[serde(rename = "ResponseURL")]
    pub response_url: Secret,
    pub stack_id: String,
    pub request_id: String,
    pub logical_resource_id: String,
    pub physical_resource_id: Option<String>,
    #[serde(default)]
    pub resource_properties: Properties,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum RequestType {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CustomResourceResponse {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub physical_resource_id: String,
    pub stack_id: String,
    pub request_id: String,
    pub logical_resource_id: String,
    pub data: Attributes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Success,
    Failed,
}

impl CustomResourceRequest {
    /// The same for each delivery of this request, and for no other.
    pub(crate) fn token(&self) -> String {
        let kind = format!("{:?}", self.request_type);
        digest(&[&self.stack_id, &self.logical_resource_id, &self.request_id, &kind])
    }

    /// For what this request creates. A provider's own id will not do: it need not be unique, and
    /// a failed Create has none.
    pub(crate) fn new_physical_id(&self) -> String {
        let name = self.logical_resource_id.chars().filter(char::is_ascii_alphanumeric);
        format!("{}-{}", name.take(LONGEST_NAME).collect::<String>(), self.token())
    }

    pub(crate) fn physical_id(&self) -> String {
        let given = self.physical_resource_id.clone().filter(|id| !id.is_empty());
        given.unwrap_or_else(|| self.new_physical_id())
    }

    /// A success has a physical id, which may be a new one, and attributes.
    pub(crate) fn response(&self, result: Result<(String, Attributes)>) -> CustomResourceResponse {
        let (status, reason, (physical_resource_id, data)) = match result {
            Ok(found) => (Status::Success, None, found),
            Err(error) => {
                let nothing_new = (self.physical_id(), Attributes::default());
                (Status::Failed, Some(error.to_string()), nothing_new)
            }
        };
        let response = CustomResourceResponse {
            status,
            reason,
            physical_resource_id,
            stack_id: self.stack_id.clone(),
            request_id: self.request_id.clone(),
            logical_resource_id: self.logical_resource_id.clone(),
            data,
        };
        response.fitted()
    }
}

impl CustomResourceResponse {
    /// What to PUT to the `ResponseURL`: at most [`LARGEST_RESPONSE`] bytes.
    pub fn body(&self) -> String {
        json!(self).to_string()
    }

    fn fitted(mut self) -> Self {
        if self.body().len() > LARGEST_RESPONSE && self.status == Status::Success {
            self.status = Status::Failed;
            self.reason = Some("the resource's attributes do not fit in a response".to_owned());
            self.data = Attributes::default();
        }
        // Escapes make the reason's share of the body hard to tell, so it shrinks by steps.
        while self.body().len() > LARGEST_RESPONSE
            && let Some(reason) = self.reason.as_mut().filter(|reason| !reason.is_empty())
        {
            reason.truncate(reason.floor_char_boundary(reason.len() * 7 / 8));
        }
        self
    }
}
