//! `AWS::Serverless::LayerVersion`.

use super::{Declaration, generation, location};
use crate::{Error, Resource, Value, evaluator::Evaluator, resources::set};

const SAME: [&str; 5] =
    ["CompatibleArchitectures", "CompatibleRuntimes", "Description", "LayerName", "LicenseInfo"];
const CONSUMED: [&str; 3] = ["ContentUri", "PublishLambdaVersion", "RetentionPolicy"];

pub(super) fn lower(
    evaluator: &mut Evaluator,
    layer: &Declaration,
    resource: &mut Resource,
) -> Result<(), Error> {
    layer.sort_properties(evaluator, &SAME, &CONSUMED, resource)?;
    if let Some(node) = layer.get("ContentUri") {
        let content = evaluator.value(node)?;
        let content = location::checked(evaluator, node, content);
        layer.derive(resource, "Content", &["ContentUri"], content);
    }
    if resource.properties.get("LayerName").is_none_or(|name| name.as_str() == Some("")) {
        set(&mut resource.properties, "LayerName", layer.id.into());
    }

    let retention = layer.value(evaluator, "RetentionPolicy")?;
    let policy = ["Retain", "Delete"].into_iter().find(|policy| {
        retention.as_str().is_some_and(|retention| retention.eq_ignore_ascii_case(policy))
    });
    resource.attributes.entry("DeletionPolicy".into()).or_insert_with(|| "Retain".into());
    set(&mut resource.attributes, "DeletionPolicy", policy.map_or(retention, Value::text));

    resource.resource_type = "AWS::Lambda::LayerVersion".into();
    resource.sam =
        layer.origin(Some((layer.id.to_owned(), generation::of_layer(evaluator, layer)?)));
    Ok(())
}
