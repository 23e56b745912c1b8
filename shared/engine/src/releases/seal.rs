//! Makes sure that what CloudFormation reads for a release is what that release recorded.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::objects::Condition;
use hotdrop_plan::{Content, Folder, Input, Place, Rendered, Seal, Seals, Site, masked};
use hotdrop_protocol::{
    ErrorCode,
    release::{Artifact, ObjectRef},
};
use hotdrop_store::{operation::StackOperation, record::Record};

use super::{
    facts::answer_questions,
    files,
    running::read_functions,
    storage::{load_if_any, load_recorded},
};
use crate::{
    Error, Result, context::Reader, deployer::PARALLEL, error::ok_unless_retryable, loaded::Loaded,
};

pub fn render(cx: &Reader<'_>, release: &Loaded, seals: &Seals) -> Result<Rendered> {
    Ok(hotdrop_plan::render(&release.model, seals, &kept_folder(cx))?)
}

pub fn kept_folder(cx: &Reader<'_>) -> Folder {
    let (bucket, prefix) = (cx.installation.drop_bucket.clone(), cx.target.kept_prefix());
    Folder { url: cx.installation.url(&bucket, &prefix), bucket, prefix }
}

/// Uploads the files that a rendered template names, by their names in [`kept_folder`].
pub async fn upload_rendered(cx: &Reader<'_>, files: BTreeMap<String, String>) -> Result<()> {
    for (file, text) in files {
        let key = format!("{}{file}", cx.target.kept_prefix());
        cx.objects.put(&cx.installation.drop_bucket, &key, text.into(), Condition::Always).await?;
    }
    Ok(())
}

async fn sites_of(cx: &Reader<'_>, record: &Record, release: &Loaded) -> Result<Vec<Site>> {
    // The deployer's own code is where only the deployer writes, and `install` names it by a parameter.
    if cx.rules.is_installed {
        return Ok(Vec::new());
    }
    let recorded = load_recorded(cx, record).await?;
    let recorded = recorded.as_ref().map(|recorded| &recorded.model);
    answer_questions(cx, record, release, |facts| {
        hotdrop_plan::sites(&release.model, recorded, facts)
    })
    .await
}

fn seal_in_stack<'r>(record: &'r Record, site: &Site) -> Option<&'r Seal> {
    record.stack.as_ref()?.seals.get(&site.id)
}

/// Those of the stack's seals that serve this release too. A plan makes no others.
pub async fn lasting_seals(cx: &Reader<'_>, record: &Record, release: &Loaded) -> Result<Seals> {
    let lasting = sites_of(cx, record, release).await?.into_iter().filter_map(|site| {
        let seal = seal_in_stack(record, &site).filter(|seal| site.is_held_by(seal))?;
        Some((site.id, seal.clone()))
    });
    Ok(lasting.collect())
}

pub async fn seal_release(cx: &Reader<'_>, record: &Record, release: &Loaded) -> Result<Seals> {
    let sites = sites_of(cx, record, release).await?;
    let seals: Vec<_> = sites.iter().map(|site| seal_of(cx, record, site, release)).collect();
    let seals: Vec<_> = stream::iter(seals).buffered(PARALLEL).try_collect().await?;
    Ok(sites.into_iter().zip(seals).filter_map(|(site, seal)| Some((site.id, seal?))).collect())
}

/// Whether all that the operation leaves unsealed still holds what its release recorded.
pub async fn unsealed_inputs_hold(
    cx: &Reader<'_>,
    record: &Record,
    operation: &StackOperation,
) -> Result<bool> {
    let Some(release) = load_if_any(cx, record, operation.release.as_ref()).await? else {
        return Ok(true);
    };
    let mut sites = sites_of(cx, record, &release).await?;
    sites.retain(|site| site.is_read && !operation.seals.contains_key(&site.id));
    let looks: Vec<_> = sites.iter().map(|site| still_holds(cx, site, &release)).collect();
    let looks: Vec<_> = stream::iter(looks).buffered(PARALLEL).try_collect().await?;
    Ok(!looks.contains(&false))
}

/// `None` leaves the site as the template has it.
async fn seal_of(
    cx: &Reader<'_>,
    record: &Record,
    site: &Site,
    release: &Loaded,
) -> Result<Option<Seal>> {
    let in_stack = seal_in_stack(record, site);
    // Another place for the same bytes would be a change, which may replace the resource.
    if let Some(seal) = in_stack.filter(|seal| site.is_held_by(seal))
        && (!site.is_read || site.content.is_none() || exists(cx, &seal.place).await?)
    {
        return Ok(Some(seal.clone()));
    }
    let (Some(content), true) = (&site.content, site.is_read || in_stack.is_some()) else {
        return Ok(None);
    };
    if site.is_content_addressed && still_holds(cx, site, release).await? {
        return Ok(None);
    }
    let place = match content {
        Content::Text(_) => Some(Place::CopyOfText),
        Content::Image(uri) => Some(Place::Image(uri.clone())),
        Content::Code(artifact) => {
            lasting_code(cx, record, site, artifact, release).await?.map(Place::Object)
        }
        Content::File(artifact) => files::lasting_file(cx, artifact).await?.map(Place::Object),
    };
    let place = place.ok_or_else(|| {
        let message = format!(
            "{}: {:?} has been overwritten or deleted since this release was made; upload it again, and push the template",
            site.path, site.named
        );
        Error::refused(ErrorCode::MissingObject, message)
    })?;
    Ok(Some(Seal { named: site.named.clone(), content: content.hash().to_owned(), place }))
}

async fn exists(cx: &Reader<'_>, place: &Place) -> Result<bool> {
    let Place::Object(object) = place else { return Ok(true) };
    Ok(ok_unless_retryable(cx.objects.head(object).await)?.is_none_or(|found| found.is_some()))
}

/// What the deployer may not read, or never could, is taken to be as it was.
async fn still_holds(cx: &Reader<'_>, site: &Site, release: &Loaded) -> Result<bool> {
    Ok(match (&site.input, &site.content) {
        (
            Input::Object(named) | Input::File(named),
            Some(Content::Code(then) | Content::File(then)),
        ) => {
            let found = ok_unless_retryable(files::identify(cx, named, Some(then)).await)?;
            found.is_none_or(|now| now.is_some_and(|now| now.sha256 == then.sha256))
        }
        (Input::Image(uri), Some(Content::Image(then))) => {
            let found = ok_unless_retryable(cx.lookups.image_digest(uri).await)?;
            found.is_none_or(|now| now.is_some_and(|digest| then.ends_with(&digest)))
        }
        (Input::Template { url, .. } | Input::Snippet(url), Some(_)) => {
            holds_text(cx, url, release).await?
        }
        _ => true,
    })
}

async fn holds_text(cx: &Reader<'_>, url: &str, release: &Loaded) -> Result<bool> {
    let recorded = release.release.inputs.templates.get(url).and_then(Option::as_ref);
    let Some((object, then)) = files::parse_url(url).zip(recorded) else { return Ok(true) };
    match files::read_text(cx, &object).await {
        Ok(now) if masked::is_from_stack(then) => {
            Ok(masked::is_template_shown_as(now.text.expose(), then.text.expose()))
        }
        Ok(now) => Ok(now.text == then.text),
        Err(Error::Refused(_)) => Ok(false),
        Err(error) if error.is_retryable() => Err(error),
        Err(_) => Ok(true),
    }
}

/// The version that was recorded, or else any place that has its bytes for good.
async fn lasting_code(
    cx: &Reader<'_>,
    record: &Record,
    site: &Site,
    code: &Artifact,
    release: &Loaded,
) -> Result<Option<ObjectRef>> {
    if code.object.version.is_some() && files::is_intact(cx, code).await? {
        return Ok(Some(code.object.clone()));
    }
    let named = ObjectRef { version: None, ..code.object.clone() };
    let current = ok_unless_retryable(files::identify(cx, &named, Some(code)).await)?.flatten();
    let saved = record.saved_code.iter().map(|saved| &saved.artifact);
    let sources = [code].into_iter().chain(&current).chain(saved);
    for source in sources.filter(|source| source.sha256 == code.sha256) {
        if let Some(copy) = files::keep(cx, source, &files::kept(cx, &code.sha256)).await? {
            return Ok(Some(copy.object));
        }
    }
    let is_function = release.is_function(&site.path);
    let paths = Vec::from_iter(is_function.then(|| site.path.clone()));
    let running = read_functions(cx, record, release, paths).await?.into_values().next();
    Ok(match running.filter(|running| running.code_sha256 == code.sha256) {
        Some(running) => files::keep_running(cx, &running).await?.map(|copy| copy.object),
        None => None,
    })
}
