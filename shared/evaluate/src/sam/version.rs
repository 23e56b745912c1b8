//! The Version and the Alias that `AutoPublishAlias` adds to a function.

use std::collections::BTreeMap;

use super::{Declaration, Generated, Serverless, generation, sees};
use crate::{
    Enabled, Error, Function, Properties, Resource, Value,
    evaluator::{Evaluator, Reach},
    resources::set,
};

pub(super) struct Publishing {
    alias_name: Value,
    alias_id: String,
    version_id: String,
}

pub(super) fn declare(
    evaluator: &mut Evaluator,
    function: &Declaration,
) -> Result<Option<Publishing>, Error> {
    let alias_name = evaluator
        .within(Reach::Possible, |evaluator| function.value(evaluator, "AutoPublishAlias"))?;
    let is_empty = alias_name.is_absent() || alias_name.as_str() == Some("");
    if is_empty || function.truthy("AutoPublishAlias").is_none() {
        return Ok(None);
    }
    let id = function.id;
    let names = &mut evaluator.names;
    // A name that is unknown or secret stays out of the id.
    let suffix = alias_name.as_str().filter(|_| !alias_name.is_secret()).unwrap_or_default();
    let alias_id = format!("{id}Alias{}", suffix.replace('-', "D").replace('_', "U"));
    // The deployed id has a hash, so the template is free to use this one for something else.
    let prefix = format!("{id}Version");
    let is_taken =
        names.declared.contains(&prefix) || evaluator.stack.parameters.contains_key(&prefix);
    let version_id = if is_taken { format!("{id}.Version") } else { prefix.clone() };

    names.dotted.insert(format!("{id}.Alias"), alias_id.clone());
    names.dotted.insert(format!("{id}.Version"), version_id.clone());
    names.hashed.insert(prefix, version_id.clone());
    Ok(Some(Publishing { alias_name, alias_id, version_id }))
}

pub(super) fn lower(
    evaluator: &mut Evaluator,
    serverless: &Serverless,
    function: &Declaration,
    resource: &mut Resource,
) -> Result<Generated, Error> {
    let Some(publishing) = &function.publishing else { return Ok(Vec::new()) };
    let code_hash = match function.truthy("AutoPublishCodeSha256") {
        Some(node) => evaluator.value(node)?,
        None => Value::Absent,
    };
    if !code_hash.is_absent() {
        append_to_description(evaluator, function, &code_hash, resource)?;
    }

    let at = function.get("AutoPublishAlias").map_or(resource.at, |node| node.at);
    // These are the new resources' references, not the function's.
    let (function_name, version_number) = evaluator.within(Reach::Possible, |evaluator| {
        let name = evaluator.resource(function.id, None, at)?;
        Ok((name, evaluator.resource(&publishing.version_id, Some("Version"), at)?))
    })?;
    let mut generate = |resource_type: &str| {
        let inherited = ["DeletionPolicy", "UpdateReplacePolicy"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), resource.attributes.get(name)?.clone())));
        if let Enabled::Unknown(condition) = &resource.enabled {
            evaluator.budget.weigh(condition, at)?;
        }
        Ok(Resource {
            resource_type: resource_type.to_owned(),
            enabled: resource.enabled.clone(),
            properties: Properties::from([("FunctionName".to_owned(), function_name.clone())]),
            attributes: inherited.collect(),
            metadata: Value::Absent,
            unmapped: Properties::new(),
            sam: function.origin(None),
            at,
            positions: BTreeMap::new(),
        })
    };
    let (mut version, mut alias) =
        (generate("AWS::Lambda::Version")?, generate("AWS::Lambda::Alias")?);

    let generation = generation::of_version(evaluator, serverless, function, code_hash)?;
    version.sam = function.origin(Some((format!("{}Version", function.id), generation)));
    let description = function.value(evaluator, "VersionDescription")?;
    function.derive(&mut version, "Description", &["VersionDescription"], description);
    let has_capacity_provider = function.get("CapacityProviderConfig").is_some();
    if has_capacity_provider {
        let scaling = function.value(evaluator, "FunctionScalingConfig")?;
        set(&mut version.properties, "FunctionScalingConfig", scaling);
    }
    let deletion_policy = match function.value(evaluator, "VersionDeletionPolicy")? {
        Value::Absent => if has_capacity_provider { "Delete" } else { "Retain" }.into(),
        chosen => chosen,
    };
    version.attributes.entry("DeletionPolicy".into()).or_insert(deletion_policy);

    set(&mut alias.properties, "Name", publishing.alias_name.clone());
    set(&mut alias.properties, "FunctionVersion", version_number);
    let provisioned = "ProvisionedConcurrencyConfig";
    if function.truthy(provisioned).is_some() {
        function.derive(
            &mut alias,
            provisioned,
            &[provisioned],
            function.value(evaluator, provisioned)?,
        );
    }
    Ok(vec![(publishing.version_id.clone(), version), (publishing.alias_id.clone(), alias)])
}

/// SAM changes the function too, so that there is something new to publish.
fn append_to_description(
    evaluator: &mut Evaluator,
    function: &Declaration,
    code_hash: &Value,
    resource: &mut Resource,
) -> Result<(), Error> {
    let at = resource.at;
    let description = resource.properties.remove("Description").unwrap_or_default();
    let is_seen = function.get("Description").is_some_and(|node| sees(evaluator, node));
    let is_empty = if is_seen && !description.is_absent() {
        evaluator.call(Function::Equals, vec![description.clone(), "".into()], at)?
    } else {
        false.into()
    };
    let both = Value::list([description, code_hash.clone()]);
    let joined = evaluator.call(Function::Join, vec![" ".into(), both], at)?;
    let description =
        evaluator.call(Function::If, vec![is_empty, code_hash.clone(), joined], at)?;
    function.derive(
        resource,
        "Description",
        &["Description", "AutoPublishCodeSha256"],
        description,
    );
    Ok(())
}
