//! The Serverless transform, for functions, layers, definitions and nested applications. To *lower*
//! one of SAM's resources is to translate it into CloudFormation's own types.
//!
//! SAM reads the template before CloudFormation evaluates it, so some of its choices depend on how
//! a value is spelt. Those are made on the tree, and the rest on values.

mod checks;
mod function;
mod generation;
mod globals;
mod layer;
mod location;
mod preference;
mod schema;
mod state_machine;
mod version;

use std::collections::HashMap;

use hotdrop_template::{Kind, Map, Node};

use crate::{
    Error, Resource, SamOrigin, Value,
    evaluator::{Evaluator, Reach},
    resources::set,
    syntax::{NO_ENTRIES, field, intrinsic, section},
};

const TYPE_PREFIX: &str = "AWS::Serverless::";

/// How the ids begin of what SAM generates for the template as a whole.
const SHARED_RESOURCES: [&str; 6] = [
    "Serverless",
    "CodeDeployServiceRole",
    "ApiGatewayDomainName",
    "RecordSetGroup",
    "AWSServerless",
    "AwsSam",
];
/// What follows a function's id in the ids of what SAM generates for it, beside its events' names.
const FUNCTION_RESOURCES: [&str; 6] =
    ["Role", "Url", "URL", "Alias", "DeploymentGroup", "EventInvokeConfig"];
const API_PARTS: [&str; 7] =
    ["Stage", "Deployment", "DomainName", "DomainNameV2", "UsagePlan", "UsagePlanKey", "ApiKey"];

/// The resources that lowering one adds, by logical id.
pub(crate) type Generated = Vec<(String, Resource)>;

/// The template's SAM resources.
pub(crate) struct Serverless<'t> {
    declarations: HashMap<&'t str, Declaration<'t>>,
    globals: &'t Map,
}

struct Declaration<'t> {
    id: &'t str,
    /// The type, without its prefix.
    kind: &'t str,
    definition: &'t Node,
    /// With `Globals` merged in, and without nulls.
    properties: Map,
    publishing: Option<version::Publishing>,
}

impl<'t> Serverless<'t> {
    /// Also makes known the names of what SAM generates, since any resource may refer to those.
    pub fn read(evaluator: &mut Evaluator, template: &'t Node) -> Result<Self, Error> {
        if !evaluator.transforms.serverless {
            return Ok(Self { declarations: HashMap::new(), globals: &NO_ENTRIES });
        }
        let globals = section(template, "Globals")?;
        checks::globals(evaluator, template);
        evaluator.names.generated_prefixes.extend(SHARED_RESOURCES.map(Into::into));
        declare_parts(evaluator, "ServerlessRestApi", &API_PARTS);
        declare_parts(evaluator, "ServerlessHttpApi", &API_PARTS);

        let mut declarations = HashMap::new();
        for (id, definition) in section(template, "Resources")? {
            if field(definition, "Connectors").is_some() {
                evaluator.names.generated_prefixes.insert(id.clone());
            }
            let resource_type = field(definition, "Type").and_then(Node::as_str);
            let Some(kind) = resource_type.and_then(|name| name.strip_prefix(TYPE_PREFIX)) else {
                continue;
            };
            let properties = globals::apply(evaluator, globals, kind, definition)?;
            let mut declaration =
                Declaration { id, kind, definition, properties, publishing: None };
            declaration.declare_names(evaluator)?;
            declarations.insert(id.as_str(), declaration);
        }
        Ok(Self { declarations, globals })
    }

    /// Fills in `resource`, whose attributes are read. `None` if it is not a SAM resource.
    pub fn lower(
        &self,
        evaluator: &mut Evaluator,
        id: &str,
        resource: &mut Resource,
    ) -> Result<Option<Generated>, Error> {
        let Some(declaration) = self.declarations.get(id) else { return Ok(None) };
        let positions = declaration.properties.iter().map(|(name, node)| (name.clone(), node.at));
        resource.positions.extend(positions);
        checks::resource(evaluator, self, declaration, &resource.enabled)?;
        match declaration.kind {
            "Function" => return function::lower(evaluator, self, declaration, resource).map(Some),
            "LayerVersion" => layer::lower(evaluator, declaration, resource)?,
            "Application" => lower_application(evaluator, declaration, resource)?,
            // SAM turns the remaining types into several resources each, so a cycle through one of
            // them may not be a real cycle.
            "StateMachine" => evaluator.within(Reach::Possible, |evaluator| {
                state_machine::lower(evaluator, declaration, resource)
            })?,
            _ => evaluator.within(Reach::Possible, |evaluator| {
                evaluator.read_each_property(&declaration.properties, resource)
            })?,
        }
        Ok(Some(Vec::new()))
    }
}

fn declare_parts(evaluator: &mut Evaluator, id: &str, parts: &[&str]) {
    let names = parts.iter().map(|part| format!("{id}.{part}"));
    evaluator.names.dotted.extend(names.map(|name| (name.clone(), name)));
}

/// The logical ids that an event gives to what SAM generates for it.
fn chosen_ids(event: &Node) -> impl Iterator<Item = String> {
    [["DeadLetterConfig", "QueueLogicalId"], ["SqsSubscription", "QueuePolicyLogicalId"]]
        .into_iter()
        .filter_map(|keys| Some(event.get("Properties")?.get_path(&keys)?.as_str()?.to_owned()))
}

impl Declaration<'_> {
    fn declare_names(&mut self, evaluator: &mut Evaluator) -> Result<(), Error> {
        let id = self.id;
        let events = self.get("Events").and_then(Node::as_map).unwrap_or(&NO_ENTRIES);
        let name_count = events.len() + API_PARTS.len() * 2;
        evaluator.budget.spend(id.len().saturating_mul(name_count), self.definition.at)?;
        if matches!(self.kind, "Function" | "StateMachine") {
            evaluator.names.generated_prefixes.extend(events.values().flat_map(chosen_ids));
            if evaluator.has_include(id) {
                evaluator.names.is_open = true;
                declare_parts(evaluator, id, &["Alias", "Version"]);
            }
        }
        match self.kind {
            "Function" => {
                let suffixes = FUNCTION_RESOURCES.into_iter().chain(events.keys().map(|k| &**k));
                let prefixes = suffixes.map(|suffix| format!("{id}{suffix}"));
                evaluator.names.generated_prefixes.extend(prefixes);
                declare_parts(evaluator, id, &["DestinationTopic", "DestinationQueue"]);
                self.publishing = version::declare(evaluator, self)?;
            }
            "LayerVersion" => {
                evaluator.names.hashed.insert(id.to_owned(), id.to_owned());
            }
            "Application" | "SimpleTable" => {}
            kind => {
                evaluator.names.generated_prefixes.insert(id.to_owned());
                if kind.ends_with("Api") {
                    declare_parts(evaluator, id, &API_PARTS);
                }
            }
        }
        Ok(())
    }

    fn get(&self, name: &str) -> Option<&Node> {
        self.properties.get(name)
    }

    /// The property, if Python would take it for true: SAM tests most of them that way.
    fn truthy(&self, name: &str) -> Option<&Node> {
        self.get(name).filter(|node| is_truthy(node))
    }

    fn value(&self, evaluator: &mut Evaluator, name: &str) -> Result<Value, Error> {
        self.get(name).map_or(Ok(Value::Absent), |node| evaluator.value(node))
    }

    /// Copies the properties in `same`, and leaves those not in `consumed` visible as unmapped.
    fn sort_properties(
        &self,
        evaluator: &mut Evaluator,
        same: &[&str],
        consumed: &[&str],
        resource: &mut Resource,
    ) -> Result<(), Error> {
        for (name, node) in &self.properties {
            if same.contains(&name.as_str()) {
                set(&mut resource.properties, name, evaluator.value(node)?);
            } else if !consumed.contains(&name.as_str()) {
                let value = evaluator.within(Reach::Possible, |evaluator| evaluator.value(node))?;
                set(&mut resource.unmapped, name, value);
            }
        }
        Ok(())
    }

    /// Sets a property that SAM makes from the first of `sources` that is written.
    fn derive(&self, resource: &mut Resource, name: &str, sources: &[&str], value: Value) {
        if let Some(source) = sources.iter().find_map(|source| self.get(source)) {
            resource.positions.insert(name.to_owned(), source.at);
        }
        set(&mut resource.properties, name, value);
    }

    fn origin(&self, hashed: Option<(String, Value)>) -> Option<SamOrigin> {
        let (hashed_id_prefix, generation) = hashed.unzip();
        Some(SamOrigin {
            resource_type: format!("{TYPE_PREFIX}{}", self.kind),
            logical_id: self.id.to_owned(),
            hashed_id_prefix,
            generation,
        })
    }

    /// `Tags` as CloudFormation's list, in the order written.
    fn tags(&self, evaluator: &mut Evaluator, with_creator: bool) -> Result<Value, Error> {
        let mut tags = Vec::new();
        if with_creator {
            tags.push(tag("lambda:createdBy", "SAM".into()));
        }
        let Some(node) = self.get("Tags") else { return Ok(Value::List(tags)) };
        if let Some(written) = node.as_map().filter(|_| intrinsic(node).is_none()) {
            for (key, node) in written {
                let is_empty = matches!(node.kind, Kind::Null);
                tags.push(tag(key, if is_empty { "".into() } else { evaluator.value(node)? }));
            }
        } else {
            let resolved = evaluator.transforms.serverless_sees_values;
            match evaluator.value(node)? {
                Value::Map(map) if resolved => {
                    tags.extend(map.into_iter().map(|(k, v)| tag(&k, v)))
                }
                other => return Ok(Value::opaque("Tags", other)),
            }
        }
        let tags = Value::List(tags);
        evaluator.budget.weigh(&tags, node.at)?;
        Ok(tags)
    }
}

fn tag(key: &str, value: Value) -> Value {
    Value::map([("Key", key.into()), ("Value", value)])
}

fn is_truthy(node: &Node) -> bool {
    match &node.kind {
        Kind::Null => false,
        Kind::Bool(truth) => *truth,
        Kind::Number(digits) => digits.parse() != Ok(0.0),
        Kind::String(text) => !text.is_empty(),
        Kind::List(members) => !members.is_empty(),
        Kind::Map(entries) => !entries.is_empty(),
    }
}

/// Whether SAM knows this node's value, where it resolves a `Ref` to a parameter.
fn sees(evaluator: &Evaluator, node: &Node) -> bool {
    evaluator.transforms.serverless_sees_values
        || intrinsic(node).is_none_or(|(function, _)| function == "Ref")
}

fn lower_application(
    evaluator: &mut Evaluator,
    application: &Declaration,
    resource: &mut Resource,
) -> Result<(), Error> {
    let location = application.value(evaluator, "Location")?;
    // One from the Serverless Application Repository has no URL until SAM asks for it.
    if matches!(location, Value::Map(_) | Value::Absent) {
        return evaluator.read_each_property(&application.properties, resource);
    }
    let same = ["Parameters", "NotificationARNs", "TimeoutInMinutes"];
    application.sort_properties(evaluator, &same, &["Location", "Tags"], resource)?;
    application.derive(resource, "TemplateURL", &["Location"], location);
    set(&mut resource.properties, "Tags", application.tags(evaluator, true)?);
    resource.resource_type = "AWS::CloudFormation::Stack".into();
    resource.sam = application.origin(None);
    Ok(())
}
