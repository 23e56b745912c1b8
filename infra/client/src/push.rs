//! Drops one stack of a bundle and follows its deployment. This needs no right but an uploader's.

use hotdrop_bundle::{ArtifactFile, StackBundle};
use hotdrop_protocol::{
    ErrorCode, Target, meta::DropMetadata, release::ReleaseFile, report::DropRef,
};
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
    metadata: &DropMetadata,
    until: Until,
) -> Result<Pushed> {
    upload::artifacts(client, stack).await?;
    push_uploaded(client, stack, metadata, until).await
}

/// The rest of a push, for a stack whose artifacts are uploaded.
pub async fn push_uploaded(
    client: &Client,
    stack: &StackBundle,
    metadata: &DropMetadata,
    until: Until,
) -> Result<Pushed> {
    let pushed = drop_and_follow(client, stack, metadata, until).await?;
    let Some(release) = for_older_deployer(&stack.release, &pushed) else { return Ok(pushed) };
    client.progress.report(Event::SettingsLeftOut { target: &stack.target });
    drop_and_follow(client, &StackBundle { release, ..stack.clone() }, metadata, until).await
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
    metadata: &DropMetadata,
    until: Until,
) -> Result<Pushed> {
    let target = &stack.target;
    client.progress.report(Event::Dropping { target });
    let (drop, template) = match dropped_package(stack) {
        Some(package) => (drop_package(client, target, package, metadata).await?, None),
        None => drop_definition(client, stack, metadata).await?,
    };
    let names = FileNames::of(stack, template.as_ref().unwrap_or(&drop.key));
    after_drop(client, target, drop, &names, until).await
}

pub(crate) async fn after_drop(
    client: &Client,
    target: &Target,
    drop: DropRef,
    names: &FileNames,
    until: Until,
) -> Result<Pushed> {
    client.progress.report(Event::Dropped { target, drop: &drop });
    if until == Until::Dropped {
        return Ok(Pushed::Dropped { target: target.clone(), drop });
    }
    Ok(Pushed::Followed(Box::new(follow::drop(client, target, &drop, names).await?)))
}

async fn drop_package(
    client: &Client,
    target: &Target,
    package: &ArtifactFile,
    metadata: &DropMetadata,
) -> Result<DropRef> {
    client.progress.report(Event::Uploading { target, bytes: upload::size(package) });
    let object = client.in_drop_bucket(format!("{}{}", target.drop_prefix(), package.key));
    let version = upload::file(client, &object, package, metadata).await?;
    nudge::send(client, target, &[]).await;
    dropped(object.key, version)
}

/// The second result is the template's key, if a release file names it.
async fn drop_definition(
    client: &Client,
    stack: &StackBundle,
    metadata: &DropMetadata,
) -> Result<(DropRef, Option<String>)> {
    let DropFile { name, body, template } = drop_file(client, stack).await?;
    let artifacts = stack.artifacts.iter().map(|artifact| artifact.key.as_str());
    let keys: Vec<_> =
        [name.as_str()].into_iter().chain(template.as_deref()).chain(artifacts).collect();
    let upload = put_text(client, &stack.target, &name, body, metadata);
    Ok((nudge::along_with(client, &stack.target, &keys, upload).await?, template))
}

/// The file that deploys a stack or function.
pub(crate) struct DropFile {
    pub name: String,
    pub body: String,
    /// The key of the template that it names, which has been uploaded.
    pub template: Option<String>,
}

/// The template alone if that is all there is to say, and else a release file that names it.
pub(crate) async fn drop_file(client: &Client, stack: &StackBundle) -> Result<DropFile> {
    let text = stack.template.text.expose().to_owned();
    if stack.release == ReleaseFile::default() {
        let stem = if stack.target.is_function() { "function" } else { "template" };
        let ending = if text.trim_start().starts_with('{') { "json" } else { "yaml" };
        return Ok(DropFile { name: format!("{stem}.{ending}"), body: text, template: None });
    }
    // The file's own name is what messages will call it.
    let name = stack.template.name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    let key = format!("artifacts/{}/{name}", hotdrop_archive::sha256(text.as_bytes()).hex());
    put_text(client, &stack.target, &key, text, &DropMetadata::default()).await?;
    let release = ReleaseFile { template: Some(key.clone()), ..stack.release.clone() };
    let body = format!("{:#}", json!(release));
    Ok(DropFile { name: "release.json".to_owned(), body, template: Some(key) })
}

/// `key` is relative to the target.
pub(crate) async fn put_text(
    client: &Client,
    target: &Target,
    key: &str,
    text: String,
    metadata: &DropMetadata,
) -> Result<DropRef> {
    let hash = hotdrop_archive::sha256(text.as_bytes()).base64();
    let (key, body) = (format!("{}{key}", target.drop_prefix()), text.into_bytes().into());
    let written =
        client.aws.put_stream(&client.drop_bucket, &key, body, Some(&hash), metadata).await?;
    dropped(key, written.version)
}

fn dropped(key: String, version: Option<String>) -> Result<DropRef> {
    let version_id = version.ok_or_else(|| {
        Error::new(ErrorCode::NotInstalled, "versioning is switched off for the drop bucket")
            .with_hint("switch its versioning on again")
    })?;
    Ok(DropRef { key, version_id })
}
