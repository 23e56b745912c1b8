//! `AWS::Serverless::Function`.

use hotdrop_template::Node;

use super::{Declaration, Generated, Serverless, location, preference, sees, version};
use crate::{
    Error, Function, Resource, Value,
    evaluator::{Evaluator, Reach},
    resources::set,
    syntax::{NO_ENTRIES, field, intrinsic},
};

/// The properties that `AWS::Lambda::Function` has under the same name.
pub(super) const SAME: [&str; 24] = [
    "Architectures",
    "CodeSigningConfigArn",
    "Description",
    "DurableConfig",
    "Environment",
    "EphemeralStorage",
    "FileSystemConfigs",
    "FunctionName",
    "FunctionScalingConfig",
    "Handler",
    "ImageConfig",
    "KmsKeyArn",
    "Layers",
    "LoggingConfig",
    "MemorySize",
    "PackageType",
    "PublishToLatestPublished",
    "RecursiveLoop",
    "ReservedConcurrentExecutions",
    "Runtime",
    "RuntimeManagementConfig",
    "SnapStart",
    "TenancyConfig",
    "Timeout",
];

/// The properties that are translated to Lambda's in some other way. Any property in neither list
/// is unmapped.
const CONSUMED: [&str; 16] = [
    "AutoPublishAlias",
    "AutoPublishAliasAllProperties",
    "AutoPublishCodeSha256",
    "CapacityProviderConfig",
    "CodeUri",
    "DeadLetterQueue",
    "ImageUri",
    "InlineCode",
    "PropagateTags",
    "Role",
    "SourceKMSKeyArn",
    "Tags",
    "Tracing",
    "VersionDeletionPolicy",
    "VersionDescription",
    "VpcConfig",
];

pub(super) fn lower(
    evaluator: &mut Evaluator,
    serverless: &Serverless,
    function: &Declaration,
    resource: &mut Resource,
) -> Result<Generated, Error> {
    resource.resource_type = "AWS::Lambda::Function".into();
    resource.sam = function.origin(None);
    function.sort_properties(evaluator, &SAME, &CONSUMED, resource)?;
    if preference::state(evaluator, function)? == preference::State::Off {
        resource.unmapped.remove("DeploymentPreference");
    }
    if function.truthy("FunctionName").is_none() {
        resource.properties.remove("FunctionName");
    }
    set(&mut resource.properties, "VpcConfig", function.value(evaluator, "VpcConfig")?);

    let code = code(evaluator, function, |evaluator, name| {
        let Some(node) = function.get(name) else { return Ok(Value::Absent) };
        let value = evaluator.value(node)?;
        Ok(if name == "CodeUri" { location::checked(evaluator, node, value) } else { value })
    })?;
    function.derive(resource, "Code", &["InlineCode", "CodeUri", "ImageUri"], code);
    function.derive(resource, "TracingConfig", &["Tracing"], tracing(evaluator, function)?);
    let dead_letters =
        renamed(evaluator, function, "DeadLetterQueue", &[("TargetArn", "TargetArn")])?;
    function.derive(resource, "DeadLetterConfig", &["DeadLetterQueue"], dead_letters);
    set(&mut resource.properties, "CapacityProviderConfig", capacity(evaluator, function)?);

    lower_tags(evaluator, function, resource)?;
    lower_role(evaluator, function, resource)?;
    note_implicit_apis(evaluator, serverless, function, resource)?;
    version::lower(evaluator, serverless, function, resource)
}

/// Lambda's `Code`, from what `read` gives for each of SAM's properties.
pub(super) fn code(
    evaluator: &mut Evaluator,
    function: &Declaration,
    read: impl Fn(&mut Evaluator, &str) -> Result<Value, Error>,
) -> Result<Value, Error> {
    let package_type = function.value(evaluator, "PackageType")?;
    if package_type.as_str() == Some("Image") {
        return Ok(Value::map([("ImageUri", read(evaluator, "ImageUri")?)]));
    }
    let (inline, location) = (read(evaluator, "InlineCode")?, read(evaluator, "CodeUri")?);
    // SAM picks inline code because it is written, even if it comes to nothing.
    let is_unclear = function.get("InlineCode").is_some() && inline.may_be_absent();
    if is_unclear || !package_type.is_known() {
        let sources = [package_type, inline, location, read(evaluator, "ImageUri")?];
        return Ok(Value::opaque("Code", Value::list(sources)));
    }
    let code = if inline.is_absent() { location } else { Value::map([("ZipFile", inline)]) };
    if function.truthy("SourceKMSKeyArn").is_none() {
        return Ok(code);
    }
    let key = read(evaluator, "SourceKMSKeyArn")?;
    Ok(match code {
        Value::Map(mut code) => {
            set(&mut code, "SourceKMSKeyArn", key);
            Value::Map(code)
        }
        other => Value::opaque("Code", Value::list([other, key])),
    })
}

/// Whether SAM writes a `TracingConfig`, and gives a generated role the right to trace.
pub(super) fn traces(evaluator: &mut Evaluator, function: &Declaration) -> Result<Value, Error> {
    let Some(node) = function.truthy("Tracing") else { return Ok(false.into()) };
    if !sees(evaluator, node) {
        return Ok(true.into());
    }
    let mode = evaluator.value(node)?;
    if mode.is_absent() && evaluator.transforms.serverless_sees_values {
        return Ok(Value::opaque("Tracing", mode));
    }
    let disabled = evaluator.call(Function::Equals, vec![mode, "Disabled".into()], node.at)?;
    evaluator.call(Function::Not, vec![disabled], node.at)
}

fn tracing(evaluator: &mut Evaluator, function: &Declaration) -> Result<Value, Error> {
    let config = Value::map([("Mode", function.value(evaluator, "Tracing")?)]);
    let choice = vec![traces(evaluator, function)?, config, Value::Absent];
    evaluator.call(Function::If, choice, function.definition.at)
}

/// Some members of a property, under Lambda's names for them.
fn renamed(
    evaluator: &mut Evaluator,
    function: &Declaration,
    property: &str,
    names: &[(&str, &str)],
) -> Result<Value, Error> {
    let Some(node) = function.truthy(property) else { return Ok(Value::Absent) };
    Ok(match evaluator.value(node)? {
        Value::Map(mut members) => Value::map(
            names.iter().map(|(from, to)| (*to, members.remove(*from).unwrap_or_default())),
        ),
        Value::Absent => Value::Absent,
        other => Value::opaque(property, other),
    })
}

fn capacity(evaluator: &mut Evaluator, function: &Declaration) -> Result<Value, Error> {
    let names = [
        ("Arn", "CapacityProviderArn"),
        ("PerExecutionEnvironmentMaxConcurrency", "PerExecutionEnvironmentMaxConcurrency"),
        ("ExecutionEnvironmentMemoryGiBPerVCpu", "ExecutionEnvironmentMemoryGiBPerVCpu"),
    ];
    Ok(match renamed(evaluator, function, "CapacityProviderConfig", &names)? {
        Value::Absent => Value::Absent,
        config => Value::map([("LambdaManagedInstancesCapacityProviderConfig", config)]),
    })
}

/// Propagated tags go to everything that SAM generates, and replace its own tag on the function.
fn lower_tags(
    evaluator: &mut Evaluator,
    function: &Declaration,
    resource: &mut Resource,
) -> Result<(), Error> {
    let mut tags = function.tags(evaluator, true)?;
    let propagate = function.value(evaluator, "PropagateTags")?;
    let may_propagate = !propagate.is_absent() && propagate.as_bool() != Some(false);
    if may_propagate && function.truthy("Tags").is_some() {
        let choice = vec![propagate, function.tags(evaluator, false)?, tags];
        tags = evaluator.call(Function::If, choice, function.definition.at)?;
        set(&mut resource.unmapped, "PropagateTags", function.value(evaluator, "Tags")?);
    }
    set(&mut resource.properties, "Tags", tags);
    Ok(())
}

fn lower_role(
    evaluator: &mut Evaluator,
    function: &Declaration,
    resource: &mut Resource,
) -> Result<(), Error> {
    let given = function.value(evaluator, "Role")?;
    if !given.may_be_absent() {
        set(&mut resource.properties, "Role", given);
        return Ok(());
    }
    let at = function.definition.at;
    let generated = evaluator.resource(&format!("{}Role", function.id), Some("Arn"), at)?;
    // SAM fills the gap only where `Role` is left out or is an `Fn::If`.
    let fills_gap =
        function.get("Role").is_none_or(|node| matches!(intrinsic(node), Some(("Fn::If", _))));
    let role = if given.is_absent() && fills_gap {
        generated
    } else {
        Value::opaque("Role", Value::list([given, generated]))
    };
    set(&mut resource.properties, "Role", role);

    let mut effects = vec![("Tracing", traces(evaluator, function)?)];
    for name in ["VpcConfig", "DurableConfig"] {
        // After LanguageExtensions, one that comes to nothing may or may not count.
        let value = resource.properties.get(name).unwrap_or(&Value::Absent);
        let is_written = function.truthy(name).is_some();
        let is_unclear =
            is_written && evaluator.transforms.serverless_sees_values && value.may_be_absent();
        effects.push((
            name,
            if is_unclear { Value::opaque(name, value.clone()) } else { is_written.into() },
        ));
    }
    for name in ["DeadLetterQueue", "Tags"] {
        if function.truthy(name).is_some() {
            effects.push((name, function.value(evaluator, name)?));
        }
    }
    set(&mut resource.unmapped, "Role", Value::map(effects));
    Ok(())
}

/// An implicit API is not among the resources, so its `Globals` go with the functions that cause it.
fn note_implicit_apis(
    evaluator: &mut Evaluator,
    serverless: &Serverless,
    function: &Declaration,
    resource: &mut Resource,
) -> Result<(), Error> {
    let events = function.get("Events").and_then(Node::as_map).unwrap_or(&NO_ENTRIES);
    for (kind, api_key) in [("Api", "RestApiId"), ("HttpApi", "ApiId")] {
        let Some(globals) = serverless.globals.get(kind) else {
            continue;
        };
        let may_cause_it = |event| match field(event, "Type").and_then(Node::as_str) {
            Some(event_type) => {
                let api = field(event, "Properties").and_then(|keys| field(keys, api_key));
                event_type == kind && api.is_none()
            }
            None => true,
        };
        if events.values().any(may_cause_it) {
            let name = format!("Globals.{kind}");
            let value = evaluator.within(Reach::Possible, |evaluator| evaluator.value(globals))?;
            set(&mut resource.unmapped, &name, value);
            resource.positions.insert(name, globals.at);
        }
    }
    Ok(())
}
