//! Custom resources: CloudFormation sends a request, and waits for the response.

use std::time::Duration;

use hotdrop_cloud::Result;
use serde_json::{Value, json};

use super::{CloudFormation, Resource, invalid, template::text};
use crate::model::{Event, World, lambda::Mover};

#[derive(Clone)]
pub struct Request {
    stack: String,
    mover: Mover,
    deadline: Duration,
    response: Option<Value>,
}

impl CloudFormation {
    /// The operation for which the provider is being called, if it is a stack's.
    pub fn requester(&self) -> Option<Mover> {
        self.requests.values().next().map(|request| request.mover.clone())
    }

    /// A response that comes late, or a second time, is ignored.
    pub fn respond(&mut self, response: Value) {
        if let Some(request) = self.requests.get_mut(text(&response["RequestId"])) {
            request.response.get_or_insert(response);
        }
    }
}

impl World {
    pub(super) fn send_request(
        &mut self,
        stack: &str,
        logical_id: &str,
        kind: &str,
        resource: &Resource,
    ) {
        let id = self.fresh_id("request-");
        self.emit(Event::CustomResource(json!({
            "RequestType": kind,
            "ResponseURL": "https://responses.invalid/",
            "StackId": stack,
            "RequestId": id,
            "LogicalResourceId": logical_id,
            "PhysicalResourceId": (kind != "Create").then_some(&resource.physical_id),
            "ResourceProperties": resource.properties,
        })));
        let timeout = text(&resource.properties["ServiceTimeout"]).parse().unwrap_or(3600);
        let request = Request {
            stack: stack.to_owned(),
            mover: self.cloudformation.stacks[stack].mover(),
            deadline: self.now + Duration::from_secs(timeout),
            response: None,
        };
        self.cloudformation.requests.insert(id, request);
    }

    /// Ends the stack's requests that are answered or overdue. `None` while one is still open.
    pub(super) fn take_responses(&mut self, stack: &str) -> Option<Vec<Value>> {
        let requests = &mut self.cloudformation.requests;
        let is_open = |it: &Request| it.response.is_none() && it.deadline > self.now;
        if requests.values().any(|request| request.stack == stack && is_open(request)) {
            return None;
        }
        let overdue = || json!({"Status": "FAILED", "Reason": "It did not receive a response"});
        let ended = requests.extract_if(.., |_, request| request.stack == stack);
        Some(ended.map(|(_, request)| request.response.unwrap_or_else(overdue)).collect())
    }

    /// `None` while the resource's request is open. A failure can give a physical id too.
    pub(super) fn take_response(&mut self, stack: &str, of: &mut Resource) -> Option<Result<()>> {
        let response = self.take_responses(stack)?.pop()?;
        if let Some(id) = response["PhysicalResourceId"].as_str() {
            of.physical_id = id.to_owned();
        }
        let succeeded = response["Status"] == "SUCCESS";
        Some(if succeeded { Ok(()) } else { Err(invalid(text(&response["Reason"]))) })
    }
}
