//! Asks the deployer what a push would do.

use std::collections::BTreeMap;

use hotdrop_bundle::StackBundle;
use hotdrop_protocol::{
    CodeHash, ErrorCode, Target,
    command::{Command, Document, PlanRequest, PlannedCode},
    drop_key::{self, DropKind},
    plan::PlanReport,
};

use crate::{Client, Result, ask, project::dropped_package};

/// Uploads nothing, and changes nothing.
pub async fn plan(client: &Client, stack: StackBundle) -> Result<PlanReport> {
    let request = request(stack, &client.drop_bucket);
    let has_options =
        request.termination_protection.is_some() || request.notification_arns.is_some();
    match ask(client, &Command::Plan(Box::new(request.clone()))).await {
        // A deployer that is too old for these would not apply them in a push either.
        Err(error) if has_options && error.failure.code == ErrorCode::InvalidCommand => {
            let request =
                PlanRequest { termination_protection: None, notification_arns: None, ..request };
            ask(client, &Command::Plan(Box::new(request))).await
        }
        answer => answer,
    }
}

/// The same, also for a zip. `None` for a zip that goes to no stack, and so can need no change set.
pub async fn of_any_drop(client: &Client, stack: &StackBundle) -> Result<Option<PlanReport>> {
    let Some(package) = dropped_package(stack) else {
        return plan(client, stack.clone()).await.map(Some);
    };
    let key = format!("{}{}", stack.target.drop_prefix(), package.key);
    let Some((Target::Stack(_), DropKind::Code(logical_id))) = drop_key::classify(&key) else {
        return Ok(None);
    };
    let code = Some(PlannedCode { logical_id, sha256: package.sha256_base64.clone().into() });
    let request = PlanRequest { code, ..request(stack.clone(), &client.drop_bucket) };
    ask(client, &Command::Plan(Box::new(request))).await.map(Some)
}

/// Nothing is uploaded for a plan, so the deployer is told what `push` would have put where.
fn request(stack: StackBundle, drop_bucket: &str) -> PlanRequest {
    let prefix = stack.target.drop_prefix();
    let hashes: BTreeMap<_, _> = stack
        .artifacts
        .iter()
        .map(|file| (&file.key, CodeHash::from(file.sha256_base64.clone())))
        .collect();
    let dropped =
        hashes.iter().map(|(key, hash)| (format!("{drop_bucket}/{prefix}{key}"), hash.clone()));
    let copied = stack.release.assets.iter().filter_map(|asset| {
        Some((format!("{}/{}", asset.bucket, asset.key), hashes.get(&asset.source)?.clone()))
    });
    PlanRequest {
        uploads: dropped.chain(copied).collect(),
        target: stack.target,
        template: Document(stack.template.text.expose().into()),
        file_name: Some(stack.template.name),
        parameters: stack.release.parameters,
        tags: stack.release.tags,
        nested: stack.nested,
        code: None,
        termination_protection: stack.release.termination_protection,
        notification_arns: stack.release.notification_arns,
    }
}
