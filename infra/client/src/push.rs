//! Drops one stack of a bundle and follows its deployment. This needs no right but an uploader's.

use hotdrop_bundle::{ArtifactFile, StackBundle};
use hotdrop_protocol::{ErrorCode, Target, meta::Meta, release::ReleaseFile, report::DropRef};
use serde_json::json;

use crate::{
    Client, Error, Event, Result,
    file_names::FileNames,
    follow::{self, Followed},
    nudge,
    project::dropped_package,
    upload,
};

/// When a push returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    Dropped,
    Deployed,
}

/// What has become of one stack of a bundle.
#[derive(Clone, Debug)]
pub enum Pushed {
    /// The drop has arrived, and nobody has waited for its deployment.
    Dropped {
        target: Target,
        drop: DropRef,
    },
    Followed(Box<Followed>),
}

pub async fn push(
    client: &Client,
    stack: &StackBundle,
    meta: &Meta,
    until: Until,
) -> Result<Pushed> {
    upload::artifacts(client, stack).await?;
    let pushed = drop_and_follow(client, stack, meta, until).await?;
    let Some(release) = for_older_deployer(&stack.release, &pushed) else { return Ok(pushed) };
    client.progress.report(Event::SettingsLeftOut { target: &stack.target });
    drop_and_follow(client, &StackBundle { release, ..stack.clone() }, meta, until).await
}

/// The release without its stack settings, if the deployer has refused it for not knowing them.
/// Every CDK app has such a setting, so otherwise none could be pushed until the deployer is upgraded.
fn for_older_deployer(release: &ReleaseFile, pushed: &Pushed) -> Option<ReleaseFile> {
    let Pushed::Followed(followed) = pushed else { return None };
    let refusal = followed.status.error.as_ref()?;
    let without =
        ReleaseFile { termination_protection: None, notification_arns: None, ..release.clone() };
    let is_unknown_key =
        refusal.code == ErrorCode::InvalidRelease && refusal.message.contains("unknown key");
    (is_unknown_key && without != *release).then_some(without)
}

/// Uploads the file that starts a deployment. The stack's artifacts must be uploaded already.
async fn drop_and_follow(
    client: &Client,
    stack: &StackBundle,
    meta: &Meta,
    until: Until,
) -> Result<Pushed> {
    let target = &stack.target;
    client.progress.report(Event::Dropping { target });
    let (drop, template) = match dropped_package(stack) {
        Some(package) => (drop_package(client, target, package, meta).await?, None),
        None => drop_definition(client, stack, meta).await?,
    };
    client.progress.report(Event::Dropped { target, drop: &drop });
    if until == Until::Dropped {
        return Ok(Pushed::Dropped { target: target.clone(), drop });
    }
    let names = FileNames::of(stack, template.as_ref().unwrap_or(&drop.key));
    Ok(Pushed::Followed(Box::new(follow::drop(client, target, &drop, &names).await?)))
}

async fn drop_package(
    client: &Client,
    target: &Target,
    package: &ArtifactFile,
    meta: &Meta,
) -> Result<DropRef> {
    client.progress.report(Event::Uploading { target, bytes: upload::size(package) });
    let object = client.in_drop_bucket(format!("{}{}", target.drop_prefix(), package.key));
    let version = upload::file(client, &object, package, meta).await?;
    nudge::send(client, target, &[]).await;
    dropped(object.key, version)
}

/// Drops the template alone if that is all there is to say, and else a release file that names it.
/// In that case the template's key is the second result.
async fn drop_definition(
    client: &Client,
    stack: &StackBundle,
    meta: &Meta,
) -> Result<(DropRef, Option<String>)> {
    let put = async |relative: &str, body: String| {
        let key = format!("{}{relative}", stack.target.drop_prefix());
        let written = client
            .aws
            .put_stream(&client.drop_bucket, &key, body.into_bytes().into(), None, meta)
            .await?;
        dropped(key, written.version)
    };
    let drop = async |relative: &str, body: String, template: Option<&str>| {
        let artifacts = stack.artifacts.iter().map(|artifact| artifact.key.as_str());
        let keys: Vec<_> = [relative].into_iter().chain(template).chain(artifacts).collect();
        nudge::along_with(client, &stack.target, &keys, put(relative, body)).await
    };
    let text = stack.template.text.expose().to_owned();
    if stack.release == ReleaseFile::default() {
        let stem = if stack.target.is_function() { "function" } else { "template" };
        let ending = if text.trim_start().starts_with('{') { "json" } else { "yaml" };
        return Ok((drop(&format!("{stem}.{ending}"), text, None).await?, None));
    }
    // The file's own name is what messages will call it.
    let name = stack.template.name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    let template = format!("artifacts/{}/{name}", hotdrop_archive::sha256(text.as_bytes()).hex());
    put(&template, text).await?;
    let release = ReleaseFile { template: Some(template.clone()), ..stack.release.clone() };
    let drop = drop("release.json", format!("{:#}", json!(release)), Some(&template)).await?;
    Ok((drop, Some(template)))
}

fn dropped(key: String, version: Option<String>) -> Result<DropRef> {
    let version_id = version.ok_or_else(|| {
        Error::new(ErrorCode::NotInstalled, "the drop bucket keeps no versions")
            .with_hint("switch its versioning on again")
    })?;
    Ok(DropRef { key, version_id })
}
