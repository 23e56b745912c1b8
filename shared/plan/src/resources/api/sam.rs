//! The plain API that SAM makes of one of its own, where it takes the definition as it is written.

use hotdrop_evaluate::{Properties, Resource, Value};

use super::{SAM_HTTP_API, SAM_REST_API};
use crate::{
    Model, Reason,
    compare::{Modified, Sides},
    model::{Tree, property},
    resolver::Gap,
};

pub const BODY: &str = "DefinitionBody";
pub const FILE: &str = "DefinitionUri";

/// SAM writes each of these into the definition.
const WRITTEN_INTO_REST: [&str; 8] = [
    "Auth",
    "BinaryMediaTypes",
    "CanarySetting",
    "Cors",
    "DisableExecuteApiEndpoint",
    "GatewayResponses",
    "MergeDefinitions",
    "Models",
];
const WRITTEN_INTO_HTTP: [&str; 6] =
    ["Auth", "CorsConfiguration", "Description", "DisableExecuteApiEndpoint", "Name", "Tags"];

fn rewritten_for(cause: &str) -> Gap {
    Gap::blocked(Reason::SamProperty, format!("is rewritten by SAM, because of {cause}"))
}

/// The properties that affect the import of the definition. For an API that is not SAM's, those are
/// all of its properties.
pub fn plain(path: &str, api: &Resource, model: &Model) -> Result<Properties, Gap> {
    let is_rest = match api.resource_type.as_str() {
        SAM_REST_API => true,
        SAM_HTTP_API => false,
        _ => return Ok(api.properties.clone()),
    };
    let mut body = property(api, BODY).clone();
    if !body.is_absent() {
        let written_in = if is_rest { &WRITTEN_INTO_REST[..] } else { &WRITTEN_INTO_HTTP };
        if let Some(name) = written_in.iter().find(|name| api.properties.contains_key(**name)) {
            return Err(rewritten_for(&format!("`{name}`")));
        }
        if body.as_map().is_none() {
            return Err(Gap::invalid("a map"));
        }
        if has_rewriting_event(path, is_rest, &model.effective) {
            return Err(rewritten_for("an event that names the API"));
        }
        if is_rest && is_converted_to_openapi_3(&body) {
            return Err(rewritten_for("an `options` method or a key of Swagger 2"));
        }
        if !is_rest {
            add_creator_tag(&mut body)?;
        }
    }
    let same = ["FailOnWarnings", "Mode"].map(|name| (name, property(api, name).clone()));
    let made = [
        (super::BODY, body),
        (super::BODY_FILE, property(api, FILE).clone()),
        ("Parameters", if is_rest { import_parameters(api, model) } else { Value::Absent }),
    ];
    Ok(Value::map(same.into_iter().chain(made)).as_map().cloned().unwrap_or_default())
}

/// SAM names a Deployment after the definition as it is written, and so misses a parameter's new value.
pub fn is_changed_unseen(change: &Modified<'_>, sides: Sides<'_>) -> bool {
    [BODY, FILE].into_iter().any(|name| {
        let [old, new] = [sides.old, sides.new]
            .map(|model| model.effective.declaration(change.path)?.get_path(&["Properties", name]));
        old == new && change.before(name) != change.after(name)
    })
}

/// SAM adds each event's route to an HTTP API. In a REST API it only overrides the authorisation.
fn has_rewriting_event(api: &str, is_rest: bool, tree: &Tree) -> bool {
    let events = tree.resources.values().filter_map(|resource| resource.unmapped.get("Events"));
    let mut events = events.flat_map(|events| match events.as_map() {
        Some(events) => events.values().collect(),
        None => vec![events],
    });
    events.any(|event| {
        let id = crate::path::logical_id(api);
        let names_it = |part: &Value| {
            part.as_reference().is_some_and(|to| to.path == api) || part.as_str() == Some(id)
        };
        let has_override = |part: &Value| part.get("OverrideApiAuth").is_some();
        event.any(&mut |part| names_it(part)) && (!is_rest || event.any(&mut |it| has_override(it)))
    })
}

fn is_converted_to_openapi_3(body: &Value) -> bool {
    let mut paths =
        body.get("paths").and_then(Value::as_map).into_iter().flat_map(|it| it.values());
    body.get("swagger").is_none()
        && (["securityDefinitions", "definitions"].iter().any(|key| body.get(key).is_some())
            || paths.any(|path| path.get("options").is_some()))
}

fn add_creator_tag(body: &mut Value) -> Result<(), Gap> {
    const NAME: &str = "httpapi:createdBy";
    let Value::Map(entries) = body else { return Ok(()) };
    let is_default = |path: &String| path == "/$default" || path == "$default";
    if entries.get("paths").and_then(Value::as_map).is_none_or(|it| it.keys().any(is_default)) {
        return Err(rewritten_for("its `$default` path"));
    }
    let Value::List(tags) = entries.entry("tags".to_owned()).or_insert(Value::List(Vec::new()))
    else {
        return Err(Gap::invalid("a definition whose `tags` are a list"));
    };
    tags.retain(|tag| tag.get("name").and_then(Value::as_str) != Some(NAME));
    tags.push(Value::map([("name", NAME.into()), ("x-amazon-apigateway-tag-value", "SAM".into())]));
    Ok(())
}

fn import_parameters(api: &Resource, model: &Model) -> Value {
    let configuration = property(api, "EndpointConfiguration");
    // Only this partition has edge endpoints, which are the default there.
    let has_edge = model.place.partition.as_deref().is_none_or(|partition| partition == "aws");
    let endpoint = match configuration.get("Type") {
        Some(endpoint) => endpoint.clone(),
        None if configuration.is_absent() && has_edge => return Value::Absent,
        None if configuration.is_absent() => "REGIONAL".into(),
        None => configuration.clone(),
    };
    Value::map([("endpointConfigurationTypes", endpoint)])
}
