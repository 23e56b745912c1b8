//! Uploads a project and follows its deployment. It needs no right but an uploader's.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_bundle::{ArtifactFile, StackBundle};
use hotdrop_cloud::{
    ErrorKind,
    objects::{Condition, Objects},
};
use hotdrop_protocol::{
    ErrorCode,
    drop_key::OWN_BUILD,
    release::ReleaseFile,
    report::{DropRef, State, Status},
};
use indicatif::HumanBytes;
use serde_json::json;

use super::{own_project, project::bundle};
use crate::{
    args::Project,
    connection::Connection,
    error::{Error, Result},
    follow::Follower,
    output::Output,
    render, upload,
};

const PARALLEL_UPLOADS: usize = 8;

pub async fn push(follower: &Follower<'_>, project: &Project, no_wait: bool) -> Result<bool> {
    let Follower { connection, output, .. } = follower;
    output.activity("packaging".to_owned());
    let bundle = bundle(connection, project, output)?;
    let (mut documents, mut lines, mut failed) = (Vec::new(), Vec::new(), None);
    for (index, stack) in bundle.stacks.iter().enumerate() {
        let drop = match &stack.artifacts[..] {
            [build] if own_project::is_build(project) => {
                output.mark_dropping(&stack.target);
                drop_build(connection, build, output).await?
            }
            _ => {
                upload_artifacts(connection, stack, output).await?;
                output.activity(format!("{}: dropping", stack.target));
                output.mark_dropping(&stack.target);
                drop_definition(connection, stack).await?
            }
        };
        let file = drop.key.rsplit('/').next().unwrap_or_default();
        output.step(&format!("{}: dropped {file}", stack.target));
        // A later stack may read what this one exports.
        if no_wait && index + 1 == bundle.stacks.len() {
            lines.push(format!("{}: dropped", stack.target));
            documents
                .push(json!({"target": stack.target, "drops": [drop], "state": State::Queued}));
            break;
        }
        let status =
            follower.deployment(&stack.target, |report| report.drops.contains(&drop)).await?;
        lines.push(render::live(&status));
        documents.push(json!(status));
        if status.state != Some(State::Succeeded) {
            failed = Some(status);
            break;
        }
    }
    let mut document = documents.last().cloned().unwrap_or_else(|| json!({}));
    if bundle.stacks.len() > 1 {
        document["stacks"] = documents.into();
    }
    output.result(&document, |_| lines.join("\n"));
    if let Some(Status { target, error: Some(failure), .. }) = &failed {
        output.failure(target, failure);
    }
    Ok(failed.is_none())
}

/// Artifacts are named by their hash, so one that is there is the same.
async fn upload_artifacts(
    connection: &Connection,
    stack: &StackBundle,
    output: &Output,
) -> Result<()> {
    let object = |file: &ArtifactFile| {
        connection.dropped(format!("{}{}", stack.target.drop_prefix(), file.key))
    };
    let checks =
        stack.artifacts.iter().map(async |file| match connection.aws.head(&object(file)).await {
            Ok(Some(_)) => Ok(None),
            Ok(None) => Ok(Some(file)),
            Err(error) if error.kind == ErrorKind::Denied => Ok(Some(file)),
            Err(error) => Err(error),
        });
    let new: Vec<_> = stream::iter(checks).buffered(PARALLEL_UPLOADS).try_collect().await?;

    let (count, total) =
        (new.iter().flatten().count(), new.iter().flatten().map(|file| size(file)).sum());
    if count == 0 {
        return Ok(());
    }
    let bar = &output.transfer(format!("{}: uploading", stack.target), total);
    let uploads = new.into_iter().flatten().map(async |file| {
        upload::artifact(&connection.aws, &object(file), file, bar).await.map(drop)
    });
    stream::iter(uploads).buffer_unordered(PARALLEL_UPLOADS).try_collect::<()>().await?;
    let of_all = stack.artifacts.len();
    output.step(&format!(
        "{}: uploaded {count} of {of_all} artifacts, {}",
        stack.target,
        HumanBytes(total)
    ));
    Ok(())
}

async fn drop_build(
    connection: &Connection,
    build: &ArtifactFile,
    output: &Output,
) -> Result<DropRef> {
    let bar = output.transfer("self: uploading".to_owned(), size(build));
    let object = connection.dropped(OWN_BUILD.to_owned());
    let version = upload::artifact(&connection.aws, &object, build, &bar).await?;
    dropped(object.key, version)
}

fn size(file: &ArtifactFile) -> u64 {
    file.path.metadata().map_or(0, |metadata| metadata.len())
}

fn dropped(key: String, version: Option<String>) -> Result<DropRef> {
    let version_id = version.ok_or_else(|| {
        Error::new(ErrorCode::NotInstalled, "the drop bucket keeps no versions")
            .with_hint("switch its versioning on again")
    })?;
    Ok(DropRef { key, version_id })
}

/// The template alone if that is all there is to say, and else a release file that names it.
async fn drop_definition(connection: &Connection, stack: &StackBundle) -> Result<DropRef> {
    let put = async |relative: &str, body: String| {
        let key = format!("{}{relative}", stack.target.drop_prefix());
        let written = connection
            .aws
            .put(&connection.drop_bucket, &key, body.into(), Condition::Always)
            .await?;
        dropped(key, written.version)
    };
    let text = stack.template.text.expose().to_owned();
    if stack.release == ReleaseFile::default() {
        let stem = if stack.target.is_function() { "function" } else { "template" };
        let ending = if text.trim_start().starts_with('{') { "json" } else { "yaml" };
        return put(&format!("{stem}.{ending}"), text).await;
    }
    // The file's own name is what messages will call it.
    let name = stack.template.name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    let template = format!("artifacts/{}/{name}", hotdrop_archive::sha256(text.as_bytes()).hex());
    put(&template, text).await?;
    let release = ReleaseFile { template: Some(template), ..stack.release.clone() };
    put("release.json", format!("{:#}", json!(release))).await
}
