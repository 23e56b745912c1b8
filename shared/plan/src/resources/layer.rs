//! `AWS::Lambda::LayerVersion`. Every property is create-only, so each change publishes a version.

use hotdrop_evaluate::Properties;
use hotdrop_protocol::function::{self as lambda, CodeSource};

use super::{ResourceKind, function::code, shape};
use crate::{
    LayerPublish,
    compare::{Draft, Modified},
    resolver::{Gap, Resolver},
};

pub struct Layer;

const PROPERTIES: [&str; 6] = [
    "Content",
    "LayerName",
    "Description",
    "LicenseInfo",
    "CompatibleRuntimes",
    "CompatibleArchitectures",
];

impl ResourceKind for Layer {
    fn normalise(&self, properties: &mut Properties) {
        properties.get_mut("Content").into_iter().for_each(code::normalise);
    }

    fn replaces(&self, change: &Modified<'_>) -> bool {
        change.has_new_id || !change.properties.is_empty()
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        let named = change.after.keys().chain(&change.properties);
        for property in named.filter(|name| !PROPERTIES.contains(&name.as_str())) {
            draft.block_unsupported(property);
        }
        if change.has("LayerName") && change.after("LayerName").is_absent() {
            let message = "without `LayerName`, only CloudFormation knows the new layer's name";
            draft.block(crate::Reason::ValueUnknown, "LayerName", message);
        }
        draft.confirm_replacement(change);

        let content = code::read_available(change.path, change.new, &mut draft.resolver);
        let content = content.and_then(|code| match code.source {
            CodeSource::Object(object) if code.storage_mode.is_none() => Ok(object),
            _ => Err(Gap::blocked(
                crate::Reason::UnsupportedProperty,
                "is hotswapped only as a copy of an S3 object",
            )),
        });
        let content = draft.accept("Content", content);
        let name = name(change, &mut draft.resolver);
        let name = draft.accept("LayerName", name);
        let description = draft.read(change, "Description", shape::optional_text);
        let license_info = draft.read(change, "LicenseInfo", shape::optional_text);
        let runtimes = draft.read(change, "CompatibleRuntimes", shape::texts);
        let architectures = draft.read(change, "CompatibleArchitectures", shape::texts);

        let layer = || {
            Some(lambda::Layer {
                name: name?,
                content: content?,
                description: description?,
                license_info: license_info?,
                compatible_runtimes: runtimes?,
                compatible_architectures: architectures?,
            })
        };
        let publish = layer().map(|layer| LayerPublish { path: change.path.into(), layer });
        draft.swap.layers.extend(publish);
    }
}

fn name(change: &Modified<'_>, resolver: &mut Resolver<'_>) -> Result<String, Gap> {
    if let Some(name) = resolver.text(change.after("LayerName"))? {
        return Ok(name);
    }
    // arn:<partition>:lambda:<region>:<account>:layer:<name>:<version>
    let name = resolver.physical_id(change.path)?.split(':').nth(6);
    name.map(str::to_owned).ok_or_else(|| {
        Gap::blocked(crate::Reason::ValueUnknown, "is not set, and cannot be read from the stack")
    })
}
