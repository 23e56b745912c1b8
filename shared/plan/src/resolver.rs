//! Makes a value concrete so that it can be written, or says why it cannot be.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Function, Lookup, Place, Properties, Reference, Symbol, Value, resolve};

use crate::{
    Facts, Model, Outcome, Question, Reason,
    compare::Differences,
    resources::{NESTED_STACK, provider},
};

/// Why a value is not at hand.
#[derive(Debug)]
pub enum Gap {
    /// The value has been asked for or, offline, could have been. Either way, whatever is built
    /// without it is discarded.
    Later,
    /// The text continues a sentence that begins with the property's name.
    Blocked(Reason, String),
}

impl Gap {
    pub fn blocked(reason: Reason, predicate: impl Into<String>) -> Self {
        Self::Blocked(reason, predicate.into())
    }

    pub fn invalid(expected: &str) -> Self {
        Self::blocked(Reason::InvalidValue, format!("must be {expected}"))
    }

    fn unknown() -> Self {
        Self::blocked(Reason::ValueUnknown, "has a value that cannot be looked up")
    }
}

/// The value's text, unless it holds a dynamic reference that CloudFormation would replace.
pub fn plain_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|_| !value.has_dynamic_reference())
}

pub struct Resolver<'a> {
    pub model: &'a Model,
    /// `None` offline.
    facts: Option<&'a Facts>,
    /// While planning: the facts describe the old release, so what these alter cannot be read.
    differences: Option<&'a Differences<'a>>,
    questions: BTreeSet<Question>,
    times_unanswered: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(model: &'a Model, facts: Option<&'a Facts>) -> Self {
        Self { model, facts, differences: None, questions: BTreeSet::new(), times_unanswered: 0 }
    }

    pub fn during(self, differences: &'a Differences<'a>) -> Self {
        Self { differences: Some(differences), ..self }
    }

    pub fn is_offline(&self) -> bool {
        self.facts.is_none()
    }

    pub fn times_unanswered(&self) -> usize {
        self.times_unanswered
    }

    /// `result`, unless it was made while questions were open.
    pub fn outcome<T>(self, result: T) -> Outcome<T> {
        if self.questions.is_empty() {
            Outcome::Ready(result)
        } else {
            Outcome::Needs(self.questions.into_iter().collect())
        }
    }

    /// Fails if the value reads something that this release alters.
    pub fn check_current(&self, value: &Value) -> Result<(), Gap> {
        match self.differences.and_then(|differences| differences.altered_reference(value)) {
            Some(to) => Err(Gap::blocked(
                Reason::DependsOnChange,
                format!("refers to `{}`, which this release changes", to.path),
            )),
            None => Ok(()),
        }
    }

    /// The value with nothing unknown in it.
    pub fn known(&mut self, value: &Value) -> Result<Value, Gap> {
        self.check_current(value)?;
        if self.model.doubts(value) {
            let predicate = "has a `?` that CloudFormation may have put in place of non-ASCII text";
            return Err(Gap::blocked(Reason::ValueUnknown, predicate));
        }
        let unanswered_before = self.times_unanswered;
        let value = if value.is_known() { value.clone() } else { resolve(value, self) };
        if value.has_dynamic_reference() {
            let predicate = "holds a dynamic reference, which only CloudFormation resolves";
            Err(Gap::blocked(Reason::DynamicReference, predicate))
        } else if value.is_known() {
            Ok(value)
        } else if self.is_offline() {
            Err(if self.could_be_looked_up(&value) { Gap::Later } else { Gap::unknown() })
        } else {
            Err(if self.times_unanswered > unanswered_before { Gap::Later } else { Gap::unknown() })
        }
    }

    /// The value with at least its outermost list or map known.
    pub fn outline(&mut self, value: &Value) -> Result<Value, Gap> {
        if value.as_symbol().is_some() { self.known(value) } else { Ok(value.clone()) }
    }

    /// [`Self::known`], for a scalar that may be absent.
    pub fn text(&mut self, value: &Value) -> Result<Option<String>, Gap> {
        match self.known(value)? {
            Value::Absent => Ok(None),
            Value::Text(text) => Ok(Some(text.as_str().to_owned())),
            _ => Err(Gap::invalid("text")),
        }
    }

    /// `Ok(None)` if it was asked and could not be had.
    pub fn ask(&mut self, question: Question) -> Result<Option<&'a str>, Gap> {
        let facts = self.facts.ok_or(Gap::Later)?;
        if let Some(answer) = facts.get(&question) {
            return Ok(answer.as_deref());
        }
        self.questions.insert(question);
        self.times_unanswered += 1;
        Err(Gap::Later)
    }

    pub fn physical_id(&mut self, path: &str) -> Result<&'a str, Gap> {
        self.ask(Question::PhysicalId(path.into()))?.ok_or_else(|| {
            Gap::blocked(
                Reason::ValueUnknown,
                format!("needs the name of `{path}`, which cannot be looked up"),
            )
        })
    }

    pub fn could_be_looked_up(&self, value: &Value) -> bool {
        !value.any(&mut |part| match part.as_symbol() {
            Some(Symbol::Call(Function::Opaque, _)) => true,
            Some(Symbol::Resource(reference)) => !self.is_derivable(reference),
            _ => false,
        })
    }

    fn is_derivable(&self, reference: &Reference) -> bool {
        let Some((resource_type, properties)) = self.declaration(&reference.path) else {
            return false;
        };
        let name = reference.attribute.as_deref();
        let is_nested_output = resource_type == NESTED_STACK && name.is_some();
        is_nested_output || follows_from_id(resource_type, name, properties)
    }

    fn declaration(&self, path: &str) -> Option<(&'a str, &'a Properties)> {
        static NONE: Properties = Properties::new();
        if let Some(resource) = self.model.effective.resources.get(path) {
            return Some((&resource.resource_type, &resource.properties));
        }
        match crate::path::logical_id(path) {
            "ServerlessRestApi" => Some(("AWS::ApiGateway::RestApi", &NONE)),
            "ServerlessHttpApi" => Some(("AWS::ApiGatewayV2::Api", &NONE)),
            _ => None,
        }
    }
}

impl Lookup for Resolver<'_> {
    fn resource(&mut self, reference: &Reference) -> Option<Value> {
        let resource = self.model.effective.resources.get(reference.path.as_str());
        if let Some(name) = &reference.attribute
            && resource.is_some_and(provider::has_provider)
        {
            let physical_id = self.physical_id(&reference.path).ok()?.to_owned();
            let answer = self.ask(Question::ProviderAttributes { physical_id }).ok()??;
            return provider::attribute(answer, name);
        }
        let (resource_type, properties) = self.declaration(&reference.path)?;
        let name = reference.attribute.as_deref();
        if !follows_from_id(resource_type, name, properties) {
            return None;
        }
        let physical_id = self.physical_id(&reference.path).ok()?;
        hotdrop_evaluate::attribute(resource_type, physical_id, name, properties, &self.model.place)
            .map(Value::from)
    }

    fn export(&mut self, name: &str) -> Option<Value> {
        self.ask(Question::Export(name.to_owned())).ok()?.map(Value::from)
    }

    fn pseudo(&mut self, stack: &str, name: &str) -> Option<Value> {
        match name {
            _ if stack.is_empty() => None,
            "AWS::StackId" => self.physical_id(stack).ok().map(Value::from),
            // arn:<partition>:cloudformation:<region>:<account>:stack/<name>/<id>
            "AWS::StackName" => self.physical_id(stack).ok()?.split('/').nth(1).map(Value::from),
            _ => None,
        }
    }
}

/// Whether a `Ref` or an attribute can be derived at all, found by trying an id of each form.
fn follows_from_id(resource_type: &str, name: Option<&str>, properties: &Properties) -> bool {
    const IDS: [&str; 8] = [
        "name",
        "https://host/account/name",
        "arn:aws:lambda:region:account:function:name:1",
        "arn:aws:appsync:region:account:apis/name",
        "arn:aws:appsync:region:account:apis/name/functions/name",
        "arn:aws:states:region:account:stateMachine:name",
        "arn:aws:states:region:account:activity:name",
        "arn:aws:ecs:region:account:service/cluster/name",
    ];
    let [partition, region, account] =
        ["aws", "region", "account"].map(|part| Some(part.to_owned()));
    let place = Place { partition, region, account };
    IDS.iter().any(|id| {
        hotdrop_evaluate::attribute(resource_type, id, name, properties, &place).is_some()
    })
}
