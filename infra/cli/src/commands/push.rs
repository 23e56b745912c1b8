//! Uploads a project and follows its deployment. It needs no right but an uploader's.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_bundle::{ArtifactFile, Bundle, Options, ParameterSet, StackBundle};
use hotdrop_cloud::{
    ErrorKind,
    objects::{Condition, Objects},
};
use hotdrop_protocol::{
    release::ReleaseFile,
    report::{DropRef, State},
};
use indicatif::HumanBytes;
use serde_json::json;

use crate::{
    args::Project,
    connection::Connection,
    error::{Error, Result, hint_for},
    follow::Follower,
    output::{Output, Tone},
    render,
};

const PARALLEL_UPLOADS: usize = 8;

pub fn bundle(connection: &Connection, project: &Project, output: &Output) -> Result<Bundle> {
    if let Some(definition) = super::function::definition_of(project) {
        return super::function::bundle(&definition, project, &connection.drop_bucket);
    }
    let files = project.parameter_file.iter().map(|path| format!("file://{}", path.display()));
    let arguments: Vec<_> = files.chain(project.parameter.iter().cloned()).collect();
    let ParameterSet { parameters, mut tags, warnings } =
        hotdrop_bundle::parse_parameters(&arguments)?;
    if !project.tag.is_empty() {
        tags.get_or_insert_default().extend(project.tag.iter().cloned());
    }
    let place = connection.place()?;
    let options = Options {
        target: project.target.clone(),
        parameters,
        tags,
        drop_bucket: connection.drop_bucket.clone(),
        partition: place.partition.to_owned(),
        region: place.region.to_owned(),
        account: place.account.to_owned(),
    };
    let bundle = hotdrop_bundle::bundle(&project.path, &options)?;
    warnings.iter().chain(&bundle.warnings).for_each(|warning| output.warn(warning));
    Ok(bundle)
}

pub async fn push(follower: &Follower<'_>, project: &Project, no_wait: bool) -> Result<bool> {
    let Follower { connection, output, .. } = follower;
    let bundle = bundle(connection, project, output)?;
    let (mut documents, mut lines, mut failure) = (Vec::new(), Vec::new(), None);
    for (index, stack) in bundle.stacks.iter().enumerate() {
        upload_artifacts(connection, stack, output).await?;
        let drop = drop_definition(connection, stack).await?;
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
            failure = status.error;
            break;
        }
    }
    let mut document = documents.last().cloned().unwrap_or_else(|| json!({}));
    if bundle.stacks.len() > 1 {
        document["stacks"] = documents.into();
    }
    output.result(&document, |_| lines.join("\n"));
    if let Some(failure) = &failure {
        output.complain(&failure.message, hint_for(&failure.code));
    }
    Ok(failure.is_none())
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
    let size = |file: &ArtifactFile| file.path.metadata().map_or(0, |metadata| metadata.len());
    let (count, total) =
        (new.iter().flatten().count(), new.iter().flatten().map(|file| size(file)).sum());
    if count == 0 {
        return Ok(());
    }
    let bar = &output.transfer(format!("{}: uploading", stack.target), total);
    let uploads = new.into_iter().flatten().map(async |file| {
        let object = object(file);
        connection
            .aws
            .put_file(&object.bucket, &object.key, &file.path, Some(&file.sha256_base64))
            .await?;
        bar.inc(size(file));
        Ok::<_, Error>(())
    });
    stream::iter(uploads).buffer_unordered(PARALLEL_UPLOADS).try_collect::<()>().await?;
    let time = output.stderr.tone(Tone::Faint, format!("{:>6.1}s", bar.elapsed().as_secs_f64()));
    output.end_activity();
    let of_all = stack.artifacts.len();
    output.note(&format!(
        "{time}  {}: uploaded {count} of {of_all} artifacts, {}",
        stack.target,
        HumanBytes(total)
    ));
    Ok(())
}

/// The template alone if that is all there is to say, and else a release file that names it.
async fn drop_definition(connection: &Connection, stack: &StackBundle) -> Result<DropRef> {
    let put = async |relative: &str, body: String| {
        let key = format!("{}{relative}", stack.target.drop_prefix());
        let written = connection
            .aws
            .put(&connection.drop_bucket, &key, body.into(), Condition::Always)
            .await?;
        let version_id = written.version.ok_or_else(|| {
            Error::new("not_installed", "the drop bucket keeps no versions")
                .with_hint("switch its versioning on again")
        })?;
        Ok(DropRef { key, version_id })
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
