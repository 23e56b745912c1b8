//! A function's `Code` with its architecture, or a layer's `Content`.

use hotdrop_evaluate::{Resource, Value};
use hotdrop_protocol::{
    CodeHash,
    function::{Code, CodeSource},
    release::ObjectRef,
};
use hotdrop_runtimes::Catalogue;

use super::is_image;
use crate::{
    Model, Reason,
    compare::Modified,
    model::property,
    resolver::{Gap, Resolver},
    resources::{code_of, shape},
};

pub const DEFAULT_ARCHITECTURE: &str = "x86_64";

const MEMBERS: [&str; 7] = [
    "S3Bucket",
    "S3Key",
    "S3ObjectVersion",
    "ImageUri",
    "ZipFile",
    "S3ObjectStorageMode",
    "SourceKMSKeyArn",
];

pub fn normalise(code: &mut Value) {
    if let Value::Map(members) = code {
        members.retain(|name, mode| name != "S3ObjectStorageMode" || mode.as_str() != Some("COPY"));
    }
}

/// The architecture travels with the code, and the runtime names an inline package's file.
pub fn must_be_sent(change: &Modified<'_>) -> bool {
    let code = change.after("Code");
    let may_be_inline = code.get("ZipFile").is_some() || code.as_symbol().is_some();
    let [old_file, new_file] = [change.before("Runtime"), change.after("Runtime")]
        .map(|runtime| runtime.as_str().and_then(inline_file_name));
    let is_renamed = change.has("Runtime") && (old_file != new_file || new_file.is_none());
    change.has("Code") || change.has("Architectures") || (may_be_inline && is_renamed)
}

/// [`read`], for code that is about to be sent.
pub fn read_available(
    path: &str,
    resource: &Resource,
    resolver: &mut Resolver<'_>,
) -> Result<Code, Gap> {
    let code = read(path, resource, resolver)?;
    match code.source {
        CodeSource::Object(_) if code.sha256.is_none() && !resolver.is_offline() => {
            Err(Gap::blocked(Reason::CodeUnavailable, "names an object that cannot be looked up"))
        }
        _ => Ok(code),
    }
}

/// An object that was not found is as the template names it, with no hash.
pub fn read(path: &str, resource: &Resource, resolver: &mut Resolver<'_>) -> Result<Code, Gap> {
    let written = code_of(resource).unwrap_or(&Value::Absent);
    // The code is checked both before and after it is resolved, because offline it may never be
    // resolved.
    refuse_response_module(written)?;
    let needed = Value::map([
        ("Code", written.clone()),
        ("Architectures", property(resource, "Architectures").clone()),
        (
            "Runtime",
            written
                .get("S3Key")
                .map_or_else(|| property(resource, "Runtime").clone(), |_| Value::Absent),
        ),
    ]);
    let needed = resolver.known(&needed)?;
    let [code, architectures, runtime] =
        shape::members(&needed, ["Code", "Architectures", "Runtime"])?;
    refuse_response_module(code)?;
    if code.as_str().is_some() || code.is_absent() {
        return Err(if resolver.is_offline() {
            Gap::Later
        } else {
            Gap::blocked(Reason::CodeUnavailable, "names a local path, which has not been uploaded")
        });
    }

    let [bucket, key, version, image, inline, storage_mode, source_key] =
        shape::members(code, MEMBERS)?;
    let names_object = [bucket, key, version].iter().any(|member| !member.is_absent());
    let (source, sha256) = match (names_object, image.as_str(), inline.as_str(), is_image(resource))
    {
        (true, None, None, false) => {
            let (bucket, key) = (shape::text(bucket)?, shape::text(key)?);
            let named = ObjectRef { bucket, key, version: shape::optional_text(version)? };
            object_source(path, named, resolver.model)
        }
        (false, Some(uri), None, true) => image_source(uri, resolver.model),
        (false, None, Some(text), false) => (inline_source(text, runtime)?, None),
        _ => return Err(Gap::invalid("one object, image or inline text, as `PackageType` says")),
    };
    Ok(Code {
        source,
        sha256,
        architecture: architecture(architectures)?,
        storage_mode: shape::optional_text(storage_mode)?.filter(|mode| mode != "COPY"),
        source_kms_key_arn: shape::optional_text(source_key)?,
    })
}

fn refuse_response_module(code: &Value) -> Result<(), Gap> {
    let names_it = |text: &str| text.contains("cfn-response") || text.contains("cfnresponse");
    let inline = code.get("ZipFile").unwrap_or(&Value::Absent);
    if inline.any(&mut |part| part.as_str().is_some_and(names_it)) {
        let predicate = "uses the response module, which only CloudFormation adds to inline code";
        return Err(Gap::blocked(Reason::ResponseModule, predicate));
    }
    Ok(())
}

fn object_source(path: &str, named: ObjectRef, model: &Model) -> (CodeSource, Option<CodeHash>) {
    match model.artifact(path, &named) {
        Some(found) => (CodeSource::Object(found.object.clone()), Some(found.sha256.clone())),
        None => (CodeSource::Object(named), None),
    }
}

fn image_source(named: &str, model: &Model) -> (CodeSource, Option<CodeHash>) {
    let uri = match model.recorded.images.get(named) {
        Some(Some(digest)) => by_digest(named, digest),
        _ => named.to_owned(),
    };
    let sha256 = uri.split_once("@sha256:").map(|(_, hex)| hex.into());
    (CodeSource::Image(uri), sha256)
}

/// `<repository>@<digest>`, from a URI with a tag, a digest or neither.
pub fn by_digest(uri: &str, digest: &str) -> String {
    let tagged = uri.split_once('@').map_or(uri, |(tagged, _)| tagged);
    // A colon before the last slash belongs to the registry's port.
    let untagged = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    format!("{}@{digest}", untagged.map_or(tagged, |(repository, _)| repository))
}

fn inline_source(text: &str, runtime: &Value) -> Result<CodeSource, Gap> {
    let file_name = runtime.as_str().and_then(inline_file_name);
    let file_name = file_name.ok_or_else(|| Gap::invalid("for Node.js or Python to be inline"))?;
    Ok(CodeSource::Inline { file_name, text: text.into() })
}

fn inline_file_name(runtime: &str) -> Option<String> {
    Catalogue::built_in().inline_file_name(runtime)
}

fn architecture(architectures: &Value) -> Result<String, Gap> {
    match shape::items(architectures) {
        Ok([]) => Ok(DEFAULT_ARCHITECTURE.to_owned()),
        Ok([only]) => shape::text(only),
        _ => Err(Gap::invalid("for exactly one of `Architectures`")),
    }
}
