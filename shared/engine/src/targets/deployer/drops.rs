//! What a dropped build or template makes of the deployer's release.

use std::collections::BTreeMap;

use hotdrop_protocol::{
    ErrorCode,
    handler::{BUILD, Handler, PACKAGE_KEY, PACKAGE_SHA256},
    release::{ObjectRef, ReleaseFile, TemplateFile},
};
use hotdrop_store::record::Record;
use hotdrop_template::Node;

use crate::{
    Error, Result,
    context::Reader,
    installation::BUILD_PARAMETERS,
    loaded::Loaded,
    releases::{Sources, files},
    targets::{
        draft::Draft,
        stack::{DEPLOYER_OUTPUTS, define},
    },
};

/// Parses the deployer's template and expands its loops, so that the deployer's stack depends on no
/// transform.
pub fn expand_deployer_template(file: &TemplateFile) -> Result<Node> {
    let invalid = |error: &dyn std::fmt::Display| {
        Error::refused(ErrorCode::InvalidTemplate, format!("{}: {error}", file.name))
    };
    let written = hotdrop_template::parse(file.text.expose()).map_err(|error| invalid(&error))?;
    let context =
        hotdrop_evaluate::Context { allow_missing_parameters: true, ..Default::default() };
    let mut template =
        hotdrop_evaluate::expand_loops(&written, &context).map_err(|error| invalid(&error))?;
    template.as_map_mut().map(|sections| sections.shift_remove("Transform"));
    Ok(template)
}

/// Without any of these, the deployer could not be reached, or not be changed again.
fn require_essentials(name: &str, template: &Node) -> Result<()> {
    let handlers = Handler::ALL.into_iter().flat_map(|handler| {
        ["Function", "Version", "Alias"].map(|kind| ("Resources", handler.logical_id(kind)))
    });
    let others = [
        ("Resources", &["DropBucket", "StateBucket", "WakeQueue", "WakeMapping"][..]),
        ("Parameters", &BUILD_PARAMETERS),
        ("Outputs", &DEPLOYER_OUTPUTS),
    ];
    let others =
        others.iter().flat_map(|(section, ids)| ids.iter().map(|id| (*section, (*id).to_owned())));
    match handlers.chain(others).find(|(section, id)| template.get_path(&[section, id]).is_none()) {
        None => Ok(()),
        Some((section, id)) => Err(Error::refused(
            ErrorCode::InvalidTemplate,
            format!(
                "{name} is not a deployer's template: `{section}` lacks {id}; start from hotdrop's infra/deployer.yaml"
            ),
        )),
    }
}

/// A build is three parameters, so that the settle and `install` need know of no pin.
pub async fn apply_build(
    cx: &Reader<'_>,
    record: &Record,
    base: &Loaded,
    object: &ObjectRef,
) -> Result<Draft> {
    let users: Vec<_> = base.slots.values().take(1).collect();
    let artifact = files::read_package(cx, object, &users).await?;
    let mut parameters = BTreeMap::new();
    let installed = base.release.parameters.get(PACKAGE_SHA256);
    if installed.is_none_or(|installed| installed.expose() != artifact.sha256) {
        let kept = files::kept(cx, &artifact.sha256);
        cx.objects.copy_if_absent(object, &kept, cx.target).await?;
        parameters.insert(BUILD.to_owned(), build_label(&kept.key, &base.release.template));
        parameters.insert(PACKAGE_KEY.to_owned(), kept.key.into());
        parameters.insert(PACKAGE_SHA256.to_owned(), artifact.sha256.as_str().into());
    }
    let given = ReleaseFile { parameters, ..ReleaseFile::default() };
    define(cx, record, Some(base), None, &given, Sources::default()).await
}

pub async fn apply_deployer_template(
    cx: &Reader<'_>,
    record: &Record,
    base: &Loaded,
    file: TemplateFile,
) -> Result<Draft> {
    let expanded = expand_deployer_template(&file)?;
    require_essentials(&file.name, &expanded)?;
    let text = expanded.to_text().map_err(|error| {
        Error::refused(ErrorCode::InvalidTemplate, format!("{}: {error}", file.name))
    })?;
    let mut given = ReleaseFile::default();
    let mut template = None;
    if expand_deployer_template(&base.release.template)?.to_text().as_ref() != Ok(&text) {
        let changed = template.insert(TemplateFile { text: text.into(), ..file });
        let key = base.release.parameters.get(PACKAGE_KEY).map_or("", |key| key.expose());
        given.parameters.insert(BUILD.to_owned(), build_label(key, changed));
    }
    define(cx, record, Some(base), template, &given, Sources::default()).await
}

/// Another label publishes new versions, which is how new code and settings reach the aliases.
fn build_label(package_key: &str, template: &TemplateFile) -> hotdrop_protocol::Secret {
    let content = format!("{package_key}{}", template.text.expose());
    format!("dropped+{:.12}", hotdrop_archive::sha256(content.as_bytes()).hex()).into()
}
