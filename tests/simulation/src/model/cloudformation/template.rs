//! The model's own reading of a template. It shares only the parser with the product.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_protocol::{
    function::{Setting, VpcConfig},
    release::ObjectRef,
};
use serde_json::Value;

use super::sam;
use crate::model::{
    ACCOUNT, REGION,
    lambda::{Settings, by_property, default_settings},
};

pub const FUNCTION: &str = "AWS::Lambda::Function";
pub const VERSION: &str = "AWS::Lambda::Version";
pub const ALIAS: &str = "AWS::Lambda::Alias";
pub const LAYER: &str = "AWS::Lambda::LayerVersion";
pub const STATE_MACHINE: &str = "AWS::StepFunctions::StateMachine";
pub const CUSTOM: &str = "Custom::Flag";
pub const SSM_TYPE: &str = "AWS::SSM::Parameter::Value<String>";

pub type Tags = BTreeMap<String, String>;

/// All that a stack is asked to be.
#[derive(Clone, Default, PartialEq)]
pub struct Definition {
    pub text: String,
    /// With SAM's resources expanded.
    pub tree: Value,
    pub parameters: BTreeMap<String, String>,
    pub tags: Tags,
    /// The value of each SSM-typed parameter when it was read, by the name in SSM.
    pub ssm: BTreeMap<String, String>,
    pub exports: BTreeMap<String, String>,
    /// Each resource after those that it refers to.
    pub order: Vec<String>,
}

/// Answers `Ref` (no attribute) and `Fn::GetAtt` for a resource.
pub type Resolver<'a> = &'a dyn Fn(&str, Option<&str>) -> Option<String>;

impl Definition {
    /// A parameter that is left out takes the template's default.
    pub fn new(
        text: &str,
        mut parameters: BTreeMap<String, String>,
        tags: Tags,
    ) -> Result<Self, String> {
        let mut tree: Value = serde_json::from_str(text).or_else(|_| {
            let node = hotdrop_template::parse(text).map_err(|error| error.to_string())?;
            serde_json::from_str(&node.to_json()).map_err(|error| error.to_string())
        })?;
        if tree["Transform"] == sam::TRANSFORM {
            tree["Resources"] = sam::expand(&tree["Resources"]);
        }
        if let Some(name) = parameters.keys().find(|name| tree["Parameters"][name].is_null()) {
            return Err(format!("Parameters: [{name}] do not exist in the template"));
        }
        for (name, declaration) in entries(&tree["Parameters"]) {
            if !parameters.contains_key(name) {
                let default = scalar(&declaration["Default"]);
                let missing = format!("Parameters: [{name}] must have values");
                parameters.insert(name.clone(), default.ok_or(missing)?);
            }
        }
        let mut definition =
            Self { text: text.to_owned(), tree, parameters, tags, ..Self::default() };
        definition.order = definition.sorted();
        if definition.order.len() < definition.resources().count() {
            return Err("Template format error: Unresolved resource dependencies".into());
        }
        Ok(definition)
    }

    /// The definition of the nested stack that has these properties.
    pub fn child(template: &str, properties: &Value, tags: Tags) -> Result<Self, String> {
        let given = entries(&properties["Parameters"]);
        let parameters = given.map(|(name, value)| (name.clone(), text(value).to_owned()));
        Self::new(template, parameters.collect(), tags)
    }

    /// The name in SSM that a parameter gives, if it is of that type.
    pub fn ssm_name(&self, parameter: &str) -> Option<&String> {
        let is_typed = self.tree["Parameters"][parameter]["Type"] == SSM_TYPE;
        self.parameters.get(parameter).filter(|_| is_typed)
    }

    pub fn resources(&self) -> impl Iterator<Item = (&String, &Value)> {
        entries(&self.tree["Resources"])
    }

    pub fn resource(&self, id: &str) -> &Value {
        &self.tree["Resources"][id]
    }

    pub fn is_hidden(&self, parameter: &str) -> bool {
        scalar(&self.tree["Parameters"][parameter]["NoEcho"]).as_deref() == Some("true")
    }

    fn sorted(&self) -> Vec<String> {
        let mut waiting: Vec<_> = self.resources().map(|(id, _)| (id, self.needs(id))).collect();
        let mut order = Vec::new();
        while let Some(next) = waiting.iter().position(|w| w.1.iter().all(|id| order.contains(id)))
        {
            order.push(waiting.remove(next).0.clone());
        }
        order
    }

    pub fn properties(&self, id: &str, resolve: Resolver<'_>) -> Value {
        self.evaluate(&self.resource(id)["Properties"], resolve)
    }

    /// What cannot be resolved becomes null, and every scalar becomes text.
    pub fn evaluate(&self, value: &Value, resolve: Resolver<'_>) -> Value {
        if let Some(name) = value["Ref"].as_str() {
            return self.name(name, resolve).into();
        }
        if let Some(name) = value["Fn::ImportValue"].as_str() {
            return self.exports.get(name).cloned().into();
        }
        if let Some(text) = value["Fn::Sub"].as_str() {
            return self.substitute(text, resolve).into();
        }
        match (&value["Fn::GetAtt"], value) {
            (Value::String(name), _) => self.name(name, resolve).into(),
            (Value::Array(parts), _) => resolve(text(&parts[0]), parts[1].as_str()).into(),
            (_, Value::Array(items)) => items.iter().map(|v| self.evaluate(v, resolve)).collect(),
            (_, Value::Object(map)) => {
                map.iter().map(|(key, v)| (key.clone(), self.evaluate(v, resolve))).collect()
            }
            _ => scalar(value).into(),
        }
    }

    fn needs(&self, id: &str) -> BTreeSet<String> {
        let needs = std::cell::RefCell::new(BTreeSet::new());
        self.properties(id, &|other, _| {
            needs.borrow_mut().insert(other.to_owned());
            Some(String::new())
        });
        needs.into_inner()
    }

    fn name(&self, name: &str, resolve: Resolver<'_>) -> Option<String> {
        match (name, name.split_once('.')) {
            ("AWS::Region", _) => Some(REGION.into()),
            ("AWS::AccountId", _) => Some(ACCOUNT.into()),
            ("AWS::Partition", _) => Some("aws".into()),
            (_, Some((id, attribute))) => resolve(id, Some(attribute)),
            _ => match self.ssm_name(name) {
                Some(name) => self.ssm.get(name).cloned(),
                None => self.parameters.get(name).cloned().or_else(|| resolve(name, None)),
            },
        }
    }

    fn substitute(&self, text: &str, resolve: Resolver<'_>) -> Option<String> {
        let Some((before, rest)) = text.split_once("${") else { return Some(text.to_owned()) };
        let (name, after) = rest.split_once('}')?;
        Some(format!("{before}{}{}", self.name(name, resolve)?, self.substitute(after, resolve)?))
    }
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn texts<T: FromIterator<String>>(value: &Value) -> T {
    value.as_array().into_iter().flatten().map(|item| text(item).to_owned()).collect()
}

/// Reads a function's `Code`, a layer's `Content` or a state machine's `DefinitionS3Location`.
pub fn object(location: &Value) -> Option<ObjectRef> {
    let part = |names: [&str; 2]| {
        names.into_iter().find_map(|name| location[name].as_str()).map(str::to_owned)
    };
    Some(ObjectRef {
        bucket: part(["S3Bucket", "Bucket"])?,
        key: part(["S3Key", "Key"])?,
        version: part(["S3ObjectVersion", "Version"]),
    })
}

/// The object that a resource's properties name, whatever its type.
pub fn named_object(properties: &Value) -> Option<ObjectRef> {
    let located = ["Code", "Content", "DefinitionS3Location"];
    let by_url = || properties["TemplateURL"].as_str().map(url_object);
    located.into_iter().find_map(|name| object(&properties[name])).or_else(by_url)
}

/// Reads a URL of the form `https://<host>/<bucket>/<key>`.
pub fn url_object(url: &str) -> ObjectRef {
    let (url, version) = url.split_once("?versionId=").map_or((url, None), |(a, b)| (a, Some(b)));
    let mut parts = url.splitn(5, '/').skip(3).map(str::to_owned);
    let (bucket, key) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    ObjectRef { bucket, key, version: version.map(str::to_owned) }
}

/// A function's own tags over those of its stack.
pub fn tags(properties: &Value, stack: &Tags) -> Tags {
    let own = properties["Tags"].as_array().into_iter().flatten();
    let own = own.map(|tag| (text(&tag["Key"]).to_owned(), text(&tag["Value"]).to_owned()));
    stack.clone().into_iter().chain(own).collect()
}

pub fn settings(name: &str, properties: &Value) -> Settings {
    let given = entries(properties).filter_map(|(property, value)| {
        let number = || text(value).parse().unwrap();
        Some(match property.as_str() {
            "Description" => Setting::Description(text(value).into()),
            "Handler" => Setting::Handler(text(value).into()),
            "Runtime" => Setting::Runtime(text(value).into()),
            "MemorySize" => Setting::MemorySize(number()),
            "Timeout" => Setting::Timeout(number()),
            "ReservedConcurrentExecutions" => Setting::ReservedConcurrentExecutions(Some(number())),
            "SnapStart" => Setting::SnapStart(text(&value["ApplyOn"]).into()),
            "Layers" => Setting::Layers(texts(value)),
            "Environment" => Setting::Environment(
                entries(&value["Variables"]).map(|(k, v)| (k.clone(), text(v).into())).collect(),
            ),
            "VpcConfig" => Setting::VpcConfig(VpcConfig {
                subnet_ids: texts(&value["SubnetIds"]),
                security_group_ids: texts(&value["SecurityGroupIds"]),
                ipv6_allowed_for_dual_stack: false,
            }),
            _ => return None,
        })
    });
    let mut settings = default_settings(name);
    settings.extend(by_property(given));
    settings
}
