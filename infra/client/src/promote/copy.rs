//! Writes a build for its destination, and copies the files that the destination lacks.

use std::{collections::BTreeMap, fs::File, io::Write, path::Path};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_archive::Sha256;
use hotdrop_bundle::{ArtifactFile, StackBundle};
use hotdrop_cloud::{ErrorKind, object_url, objects::Objects};
use hotdrop_protocol::{
    CodeHash, ErrorCode, Target,
    build::{Build, BuildFile, marks},
    meta::DropMetadata,
    release::{Asset, ReleaseFile, TemplateFile},
};

use crate::{Client, Error, Event, Result, push::put_text, upload};

const PARALLEL_FILES: usize = 4;

/// Answers what is left to drop, and how many files were copied. `folder` must outlast that drop.
pub async fn copy(
    from: &Client,
    to: &Client,
    build: &Build,
    target: &Target,
    folder: &Path,
) -> Result<(StackBundle, usize)> {
    let mut stack = StackBundle {
        target: target.clone(),
        template: TemplateFile::default(),
        artifacts: Vec::new(),
        release: ReleaseFile::default(),
        nested: BTreeMap::new(),
    };
    let Some(template) = &build.template else {
        // A function's code is itself the drop, so it is sent even if the destination has had it.
        for file in build.files.values() {
            stack.artifacts.push(download(from, "code.zip", file, folder).await?);
        }
        return Ok((stack, build.files.len()));
    };

    let copies = build.files.iter().map(async |(key, file)| {
        if has(to, target, key, &file.sha256).await? {
            return Ok::<_, Error>(0);
        }
        let local = download(from, key, file, folder).await?;
        let object = to.in_drop_bucket(format!("{}{key}", target.drop_prefix()));
        upload::file(to, &object, &local, &DropMetadata::default()).await?;
        // A failure is harmless, since the whole folder is removed at the end.
        let _ = std::fs::remove_file(&local.path);
        Ok(1)
    });
    let copied: Vec<usize> =
        stream::iter(copies).buffer_unordered(PARALLEL_FILES).try_collect().await?;
    let mut count = copied.into_iter().sum();

    let mut names = names_at(to, target)?;
    for nested in &build.nested {
        let text = fill(nested.file.text.expose(), &names);
        let hash = hotdrop_archive::sha256(text.as_bytes());
        let extension = nested.key.rsplit('.').next().unwrap_or_default();
        let key = format!("artifacts/{}.{extension}", hash.hex());
        if !has(to, target, &key, &hash.base64().into()).await? {
            put_text(to, target, &key, text, &DropMetadata::default()).await?;
            count += 1;
        }
        names.push((nested.key.clone(), key));
    }
    let total = build.files.len() + build.nested.len();
    to.progress.report(Event::Copied { target, count, total });

    let asset = |asset: &Asset| Asset { bucket: fill(&asset.bucket, &names), ..asset.clone() };
    stack.template = TemplateFile {
        name: template.name.clone(),
        text: fill(template.text.expose(), &names).into(),
    };
    stack.release = ReleaseFile {
        assets: build.assets.iter().map(asset).collect(),
        pins: Some(build.pins.clone()),
        code_sha256: build.code.clone(),
        ..ReleaseFile::default()
    };
    Ok((stack, count))
}

/// What each of a portable template's marks stands for at the destination.
fn names_at(to: &Client, target: &Target) -> Result<Vec<(String, String)>> {
    let place = to.place()?;
    let names = [
        (marks::URL, object_url(place.partition, place.region, &to.drop_bucket, "")),
        (marks::BUCKET, to.drop_bucket.clone()),
        (marks::PREFIX, target.drop_prefix()),
        (marks::PLACE, format!("{}-{}", place.account, place.region)),
    ];
    Ok(names.map(|(mark, name)| (mark.to_owned(), name)).into())
}

fn fill(text: &str, names: &[(String, String)]) -> String {
    names.iter().fold(text.to_owned(), |text, (mark, name)| text.replace(mark, name))
}

/// An object that S3 holds no checksum of may have any bytes, so it counts as missing.
async fn has(to: &Client, target: &Target, key: &str, sha256: &CodeHash) -> Result<bool> {
    match to.aws.head(&to.in_drop_bucket(format!("{}{key}", target.drop_prefix()))).await {
        Ok(found) => Ok(found.is_some_and(|found| found.sha256.as_ref() == Some(sha256))),
        // Without the right to list the bucket, a missing object reads as "denied".
        Err(error) if error.kind == ErrorKind::Denied => Ok(false),
        Err(error) => Err(error.into()),
    }
}

async fn download(
    from: &Client,
    key: &str,
    file: &BuildFile,
    folder: &Path,
) -> Result<ArtifactFile> {
    let scratch = |error| Error::unreadable(folder, error);
    let (mut local, path): (File, _) = tempfile::NamedTempFile::new_in(folder)
        .and_then(|file| file.keep().map_err(|error| error.error))
        .map_err(scratch)?;
    let (mut hash, mut written) = (Sha256::new(), std::io::Result::Ok(()));
    let mut sink = |piece: &[u8]| {
        hash.update(piece);
        if written.is_ok() {
            written = local.write_all(piece);
        }
    };
    let found = from.aws.stream(&file.object, &mut sink).await?;
    written.map_err(scratch)?;
    let sha256_base64 = hash.finish().base64();
    if found.is_none() || file.sha256 != sha256_base64 {
        let message =
            format!("{:?} no longer holds the bytes of the live release", file.object.to_string());
        return Err(Error::new(ErrorCode::HashMismatch, message)
            .with_hint("nothing was deployed; push that release to the source again"));
    }
    Ok(ArtifactFile { key: key.to_owned(), path, sha256_base64 })
}
