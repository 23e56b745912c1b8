//! Takes the deployer out of the account, and leaves what it has deployed.

use std::sync::Arc;

use hotdrop_aws::{Aws, classify};
use hotdrop_client::{Error, Result, ask};
use hotdrop_cloud::stacks::Stacks;
use hotdrop_protocol::{ErrorCode, command::Command};
use serde_json::json;

use super::{
    Outcome, connect, deployer_stack::DeployerStack, install::BUCKETS, leave, purge::purge,
};
use crate::{
    args::Global,
    output::{Output, plain},
};

pub async fn uninstall(
    delete_state: bool,
    force: bool,
    yes: bool,
    global: &Global,
    output: &Arc<Output>,
) -> Result<Outcome> {
    let aws = global.settings().aws().await?;
    let deployer = DeployerStack { aws: &aws, name: &global.name };
    let stack = deployer
        .at_rest(None)
        .await?
        .filter(|stack| BUCKETS.iter().all(|id| stack.outputs.contains_key(*id)));
    let stack = stack.ok_or_else(|| Error::not_installed(&global.name, &aws))?;
    let deployer_roles = format!(":role/hotdrop/{}/", global.name);
    for other in aws.describe_all().await? {
        if !other.is_nested
            && other.id != stack.id
            && other.role.is_some_and(|role| role.contains(&deployer_roles))
        {
            let name = other.name;
            output.warn(&format!("the stack {name} uses the deployer's execution role; until hotdrop is installed again, pass `--role-arn` with another role when you update or delete that stack"));
        }
    }
    let buckets: Vec<_> = BUCKETS.iter().filter_map(|id| stack.outputs.get(*id)).collect();
    if delete_state && !yes && output.is_attended() {
        output.note("This deletes the policy, every kept release and all dropped code, for good:");
        buckets.iter().for_each(|bucket| output.note(&format!("  {}", plain(bucket))));
        if !output.confirm(&format!("Uninstall {}, and delete both?", global.name)).await {
            return Err(Error::new(ErrorCode::NotConfirmed, "nothing was deleted")
                .with_hint("without `--delete-state`, both buckets stay"));
        }
    }
    output.mark_handed_over();
    let asked = async {
        let client = connect(global, output).await?;
        Ok::<_, Error>((ask(&client, &Command::Status { target: None }).await?, client))
    };
    let (settled, is_gone) = match asked.await {
        Ok((all, client)) => (leave::settle_all(&client, &all, output).await, false),
        // A deployer that does not answer can settle nothing, and must not be impossible to remove.
        Err(error) => {
            use ErrorCode::{AccessDenied, AwsError, DeployerFailed, NotInstalled};
            let is_gone = matches!(
                error.failure.code,
                DeployerFailed | NotInstalled | AwsError | AccessDenied
            );
            (Err(error), is_gone)
        }
    };
    if let Err(error) = settled {
        if !(force || is_gone) {
            return Err(error.with_hint(
                "hotdrop is still installed; fix that, or give `--force` to uninstall anyway",
            ));
        }
        output.warn(&format!("{error}. A stack that is left unsettled runs code that differs from its template, and another tool's next deployment of it may fail"));
    }
    output.activity("deleting the deployer's stack".to_owned());
    deployer.delete(&stack).await?;
    super::install::self_role::delete(&aws, &global.name).await?;
    if delete_state {
        for bucket in &buckets {
            output.activity(format!("deleting {}", plain(bucket)));
            delete_bucket(&aws, bucket).await?;
        }
    }
    let kept = if delete_state { Vec::new() } else { buckets };
    output.result(&json!({"name": global.name, "kept_buckets": kept}), |_| match &kept[..] {
        [drop, state] => format!("hotdrop is uninstalled. These buckets stay, and `hotdrop install` will reuse them:\n  {drop}\n  {state}"),
        _ => "hotdrop is uninstalled, and its state deleted.".to_owned(),
    });
    Ok(Outcome::Success)
}

async fn delete_bucket(aws: &Aws, bucket: &str) -> Result<()> {
    purge(aws, bucket, "").await?;
    aws.s3()
        .delete_bucket()
        .bucket(bucket)
        .send()
        .await
        .map_err(|error| classify("DeleteBucket", &error))?;
    Ok(())
}
