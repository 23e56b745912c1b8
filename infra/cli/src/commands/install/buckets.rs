//! The first half of an installation: a stack of the two buckets, new or taken up again.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{ChangeSetType, ResourceToImport};
use hotdrop_aws::classify;
use hotdrop_client::{Result, place_of};
use hotdrop_cloud::{
    Arn, ErrorKind,
    services::Clock,
    stacks::{ChangeSetRequest, Stack, Stacks, TemplateSource},
};
use hotdrop_protocol::report::Resource;
use hotdrop_template::Node;

use super::{BUCKETS, DeployerStack, self_role::was_never_created, whole_template};

/// The handlers' package has to be in a bucket before they can be made, so a new stack starts with those.
pub async fn with_buckets(deployer: &DeployerStack<'_>) -> Result<Stack> {
    match deployer.at_rest(None).await? {
        Some(stack) if was_never_created(&stack) => {
            deployer.delete(&stack).await?;
        }
        Some(stack) if stack.outputs.contains_key("DropBucket") => {
            return deployer.made_usable(stack).await;
        }
        // An install was stopped just after its import, which may make no output.
        Some(stack) if has_only_buckets(deployer, &stack).await? => {
            deployer.made_usable(stack).await?;
            return deployer.deploy(&buckets_request(deployer, false)?).await;
        }
        Some(stack) => return Ok(stack),
        None => {}
    }
    let request = buckets_request(deployer, true)?;
    // A first change set leaves an empty stack. Its ARN tells the account id, with no call to
    // another service.
    deployer.aws.create_change_set(&request).await?;
    let shell = deployer.aws.describe(deployer.name).await?.unwrap_or_default();
    let kept = kept_buckets(deployer, &shell).await?;
    if kept.is_empty() {
        return deployer.execute(&request.name).await;
    }
    deployer.delete(&shell).await?;
    take_up(deployer, &kept).await?;
    deployer.deploy(&buckets_request(deployer, false)?).await
}

fn buckets_request(deployer: &DeployerStack<'_>, creates_stack: bool) -> Result<ChangeSetRequest> {
    let template = TemplateSource::Body(buckets_template(&BUCKETS)?.to_json().into());
    Ok(deployer.request(creates_stack, template, BTreeMap::new()))
}

/// The name of each bucket, with its logical id.
fn bucket_names(stack: &Stack) -> Result<[(&'static str, String); 2]> {
    let Arn { account, region, .. } = place_of(stack)?;
    let name = |word| format!("{}-{word}-{account}-{region}", stack.name);
    Ok([(BUCKETS[0], name("drop")), (BUCKETS[1], name("state"))])
}

async fn has_only_buckets(deployer: &DeployerStack<'_>, stack: &Stack) -> Result<bool> {
    let (names, resources) = (bucket_names(stack)?, deployer.aws.resources(&stack.id).await?);
    let is_ours = |resource: &Resource| {
        names.iter().any(|(id, name)| {
            resource.logical_id == *id && resource.physical_id.as_ref() == Some(name)
        })
    };
    Ok(!resources.is_empty() && resources.iter().all(is_ours))
}

/// The buckets that an uninstall, or a failed first try, has left: their logical ids and names.
async fn kept_buckets(
    deployer: &DeployerStack<'_>,
    shell: &Stack,
) -> Result<Vec<(&'static str, String)>> {
    let Arn { account, .. } = place_of(shell)?;
    let mut kept = Vec::new();
    for (id, bucket) in bucket_names(shell)? {
        let found = deployer
            .aws
            .s3()
            .head_bucket()
            .bucket(&bucket)
            .expected_bucket_owner(account)
            .send()
            .await;
        match found.map_err(|error| classify("HeadBucket", &error)) {
            Ok(_) => kept.push((id, bucket)),
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(kept)
}

/// Imports the kept buckets into a new stack. CloudFormation lets an import create nothing else,
/// not even an output.
async fn take_up(deployer: &DeployerStack<'_>, kept: &[(&str, String)]) -> Result<()> {
    let ids: Vec<_> = kept.iter().map(|(id, _)| *id).collect();
    let mut template = buckets_template(&ids)?;
    template.as_map_mut().map(|sections| sections.shift_remove("Outputs"));
    let resources = kept.iter().map(|(id, bucket)| {
        ResourceToImport::builder()
            .resource_type("AWS::S3::Bucket")
            .logical_resource_id(*id)
            .resource_identifier("BucketName", bucket)
            .build()
    });
    let name = format!("hotdrop-import-{}", deployer.aws.unique_id());
    let request = deployer
        .aws
        .cloudformation()
        .create_change_set()
        .stack_name(deployer.name)
        .change_set_name(&name);
    let request = request.change_set_type(ChangeSetType::Import).template_body(template.to_json());
    request
        .set_resources_to_import(Some(resources.collect()))
        .send()
        .await
        .map_err(|error| classify("CreateChangeSet", &error))?;
    deployer.execute(&name).await.map(drop)
}

fn buckets_template(ids: &[&str]) -> Result<Node> {
    let whole = whole_template()?;
    let section = |name: &str| {
        Node::map(ids.iter().filter_map(|id| Some((*id, whole.get_path(&[name, id])?.clone()))))
    };
    let mut resources = section("Resources");
    // The bucket's `DependsOn` and its notification name the handlers, which do not exist yet.
    if let Some(bucket) = resources.get_mut("DropBucket").and_then(Node::as_map_mut) {
        bucket.shift_remove("DependsOn");
        bucket
            .get_mut("Properties")
            .and_then(Node::as_map_mut)
            .map(|map| map.shift_remove("NotificationConfiguration"));
    }
    Ok(Node::map([("Resources", resources), ("Outputs", section("Outputs"))]))
}
