//! What a name stands for: a parameter, a pseudo parameter or a resource.

use std::collections::{HashMap, HashSet};

use hotdrop_template::{Map, Node, Position};

use crate::{
    Error, Problem, Reference, Symbol, Value,
    error::malformed,
    evaluator::Evaluator,
    syntax::{intrinsic, malformed_argument},
};

/// CloudFormation's own limit on a logical id.
const MAX_NAME_BYTES: usize = 255;
/// The length of the hash that SAM appends to a logical id.
pub const SAM_HASH_LENGTH: usize = 10;

/// The resources that a template can refer to.
#[derive(Default)]
pub(crate) struct Names {
    pub declared: HashSet<String>,
    /// SAM's own spellings, such as `Api.Alias`, and the ids that they stand for.
    pub dotted: HashMap<String, String>,
    /// How the ids of the resources that SAM generates begin.
    pub generated_prefixes: HashSet<String>,
    /// The ids of lowered resources, by what precedes the hash in their deployed ids.
    pub hashed: HashMap<String, String>,
    /// An included file that is not at hand may make SAM generate a resource of any id.
    pub is_open: bool,
    modules: HashSet<String>,
}

impl Names {
    /// The resource `Bucket` of the module `Store` is called `StoreBucket` or `Store.Bucket`.
    pub fn declare_modules(&mut self, definitions: &Map) {
        for (id, definition) in definitions {
            let resource_type = definition.get("Type").and_then(Node::as_str);
            if resource_type.is_some_and(|name| name.ends_with("::MODULE")) {
                self.generated_prefixes.insert(id.clone());
                self.modules.insert(id.clone());
            }
        }
    }

    fn behind_hash(&self, id: &str) -> Option<&String> {
        let prefix = id.get(..id.len().checked_sub(SAM_HASH_LENGTH)?)?;
        self.hashed.get(prefix).filter(|_| !self.declared.contains(id))
    }
}

/// A name as an error may show it. What does not look like one may be part of a value.
pub(crate) fn showable(name: &str, source: &Node) -> String {
    let is_name = name.len() <= MAX_NAME_BYTES
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c))
        && (!name.contains(':') || name.starts_with("AWS::"));
    let is_computed = |node| intrinsic(node).is_some();
    let computed =
        is_computed(source) || source.as_list().is_some_and(|parts| parts.iter().any(is_computed));
    if is_name && !computed { name.to_owned() } else { "<the name given here>".to_owned() }
}

impl Evaluator<'_> {
    pub(crate) fn reference(&mut self, argument: &Node) -> Result<Value, Error> {
        if intrinsic(argument).is_some() {
            self.require_language_extensions("Ref: <function>", argument.at)?;
        }
        let name = self.value(argument)?;
        match &name {
            Value::Text(text) if !name.is_secret() => self.named(text.as_str(), argument),
            Value::Text(_) | Value::Unknown(_) if intrinsic(argument).is_some() => {
                Ok(self.unseen_target("Ref", name, argument.at))
            }
            _ => Err(malformed_argument("Ref", "a name", argument)),
        }
    }

    pub(crate) fn get_att(&mut self, argument: &Node) -> Result<Value, Error> {
        let expected = "a resource and an attribute";
        let malformed = || malformed_argument("Fn::GetAtt", expected, argument);
        let parts = match self.value(argument)? {
            Value::List(parts) => parts,
            whole => vec![whole],
        };
        let visible = |part: &Value| part.as_str().filter(|_| !part.is_secret()).map(str::to_owned);
        if let Some(path) = parts.iter().map(visible).collect::<Option<Vec<_>>>() {
            let path = path.join(".");
            return if path.contains('.') {
                self.dotted(&path, argument)
            } else {
                Err(malformed())
            };
        }
        if !parts.iter().all(|part| matches!(part, Value::Text(_) | Value::Unknown(_))) {
            return Err(malformed());
        }
        let Some(id) = parts.first().and_then(visible) else {
            if !self.transforms.language_extensions {
                return Err(malformed());
            }
            return Ok(self.unseen_target("Fn::GetAtt", Value::List(parts), argument.at));
        };
        let resource = match self.names.dotted.get(&id).cloned() {
            Some(lowered) => self.resource(&lowered, None, argument.at)?,
            None => self.declared_resource(&id, None, argument, Problem::UnknownResource)?,
        };
        Ok(Value::opaque("Fn::GetAtt", Value::List(vec![resource, Value::List(parts)])))
    }

    /// The value of a `Ref` or `Fn::GetAtt` whose target is not known. It may refer to any
    /// resource, so it counts as an unknown macro.
    fn unseen_target(&mut self, function: &str, target: Value, at: Position) -> Value {
        self.lose_sight(function, at);
        Value::opaque(function, target)
    }

    /// What `Ref` gives.
    pub(crate) fn named(&mut self, name: &str, source: &Node) -> Result<Value, Error> {
        if let Some(parameter) = self.stack.parameters.get(name) {
            return self.budget.copy(&parameter.value, source.at);
        }
        if let Some(value) = self.pseudo_parameter(name) {
            self.budget.weigh(&value, source.at)?;
            return Ok(value);
        }
        match self.names.dotted.get(name).cloned() {
            Some(id) => self.resource(&id, None, source.at),
            None => self.declared_resource(name, None, source, Problem::UnknownReference),
        }
    }

    /// `Resource.Attribute`, or SAM's `Function.Alias` and `Function.Version.Attribute`.
    pub(crate) fn dotted(&mut self, path: &str, source: &Node) -> Result<Value, Error> {
        let second_dot = path.match_indices('.').nth(1).map_or(path.len(), |(index, _)| index);
        let (head, tail) = path.split_at(second_dot);
        if let Some(id) = self.names.dotted.get(head).cloned() {
            return self.resource(&id, tail.strip_prefix('.'), source.at);
        }
        match path.split_once('.') {
            Some((id, attribute)) => {
                self.declared_resource(id, Some(attribute), source, Problem::UnknownResource)
            }
            None => self.named(path, source),
        }
    }

    pub(crate) fn is_resource(&mut self, id: &str, at: Position) -> Result<bool, Error> {
        if self.names.declared.contains(id) || self.names.behind_hash(id).is_some() {
            return Ok(true);
        }
        if id.len() > MAX_NAME_BYTES || id.contains('/') {
            return Ok(false);
        }
        if let Some((module, _)) = id.split_once('.') {
            return Ok(self.names.modules.contains(module));
        }
        if self.names.is_open {
            return Ok(true);
        }
        self.budget.spend(id.len() * id.len() / 2, at)?;
        let mut prefixes = (1..=id.len()).filter_map(|end| id.get(..end));
        Ok(prefixes.any(|prefix| self.names.generated_prefixes.contains(prefix)))
    }

    fn declared_resource(
        &mut self,
        id: &str,
        attribute: Option<&str>,
        source: &Node,
        unknown: fn(String) -> Problem,
    ) -> Result<Value, Error> {
        if let Some(lowered) = self.names.behind_hash(id).cloned() {
            // The id ends in SAM's hash, and we cannot tell whether that hash is still current.
            return Ok(Value::opaque(id, self.resource(&lowered, attribute, source.at)?));
        }
        if !self.forgiving && !self.is_resource(id, source.at)? {
            return Err(unknown(showable(id, source)).at(source.at));
        }
        self.resource(id, attribute, source.at)
    }

    pub(crate) fn resource(
        &mut self,
        id: &str,
        attribute: Option<&str>,
        at: Position,
    ) -> Result<Value, Error> {
        if self.in_condition {
            return Err(malformed("a condition or a rule", "free of references to resources", at));
        }
        if self.is_certain() {
            self.dependencies.push((id.to_owned(), at));
        }
        let path = self.context.path_of(id);
        let value =
            Symbol::Resource(Reference { path, attribute: attribute.map(Into::into) }).into();
        self.budget.weigh(&value, at)?;
        Ok(value)
    }

    pub(crate) fn region(&self) -> Value {
        self.pseudo_parameter("AWS::Region").unwrap_or_default()
    }

    pub(crate) fn pseudo_parameter(&self, name: &str) -> Option<Value> {
        let (context, place) = (self.context, &self.context.place);
        let text = |text: &Option<String>| text.as_deref().map(Value::text);
        let (known, stack) = match name {
            "AWS::NoValue" => return Some(Value::Absent),
            "AWS::AccountId" => (text(&place.account), ""),
            "AWS::Partition" => (text(&place.partition), ""),
            "AWS::Region" => (text(&place.region), ""),
            "AWS::URLSuffix" => (place.url_suffix().map(Value::text), ""),
            "AWS::StackId" => (text(&context.stack_id), context.path.as_str()),
            "AWS::StackName" => (text(&context.stack_name), context.path.as_str()),
            "AWS::NotificationARNs" => {
                let arns = context.notification_arns.clone();
                (arns.map(|arns| Value::list(arns.into_iter().map(Value::text))), &*context.path)
            }
            _ => return None,
        };
        Some(
            known.unwrap_or_else(|| {
                Symbol::Pseudo { stack: stack.into(), name: name.into() }.into()
            }),
        )
    }
}
