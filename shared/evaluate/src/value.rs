//! Evaluated values, of which unknown is one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

/// Equal values mean the same, however they were spelt. `Debug` hides secret text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Value {
    /// `AWS::NoValue`. Never a member of a list or a map.
    #[default]
    Absent,
    /// Any scalar: `10` is `"10"`, and `true` is `"true"`.
    Text(Text),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
    /// May turn out to be any of the others.
    Unknown(Unknown),
}

#[derive(Clone, Eq)]
pub struct Text {
    text: Arc<str>,
    secret: bool,
    /// Written as a number or a boolean, which matters only where JSON is made of it.
    pub(crate) bare: bool,
}

#[derive(Clone, Eq)]
pub struct Unknown {
    symbol: Arc<Symbol>,
    secret: bool,
}

/// An expression that stands for an unknown value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Symbol {
    Resource(Reference),
    /// A parameter that is hidden or was not given, by its path.
    Parameter(String),
    /// `stack` is a nested stack's path where the value differs between stacks, and else empty.
    Pseudo {
        stack: String,
        name: String,
    },
    /// A call that could not be finished.
    Call(Function, Vec<Value>),
}

/// A resource's `Ref`, or one of its attributes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// From the root stack, such as `Child/Queue`. What SAM generates may be missing from the
    /// stack's resources: `ApiRole`, `ServerlessRestApi`, `Api.Stage`.
    pub path: String,
    pub attribute: Option<String>,
}

/// Arguments are in CloudFormation's order, unless noted. The names go into stored hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// What `Fn::Sub` and `Fn::Join` come to: parts with no empty or adjacent text.
    Concat,
    /// Over a list whose members are not known.
    Join,
    Select,
    Split,
    /// The members of a list parameter, from its comma-separated text.
    ParameterList,
    Base64,
    Cidr,
    GetAzs,
    ImportValue,
    /// One map of arguments.
    GetStackOutput,
    /// The value of the SSM parameter with this name.
    Ssm,
    /// `Fn::FindInMap`: what is left of the mappings, the list of unknown keys, and perhaps a default.
    Find,
    Length,
    /// One value as JSON text.
    Json,
    /// Takes the condition's value, not its name.
    If,
    Equals,
    And,
    Or,
    Not,
    /// Never finished: a macro's result, or a spelling whose meaning to CloudFormation is not
    /// certain. The first argument says which.
    Opaque,
}

impl Value {
    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Self::Text(Text { text: text.into(), secret: false, bare: false })
    }

    /// A NoEcho parameter whose value only the stack knows. It equals itself and nothing else.
    pub fn hidden_parameter(path: impl Into<String>) -> Self {
        Self::from(Symbol::Parameter(path.into())).into_secret()
    }

    /// Leaves out absent members.
    pub fn list(members: impl IntoIterator<Item = Self>) -> Self {
        Self::List(members.into_iter().filter(|member| !member.is_absent()).collect())
    }

    /// Leaves out absent members.
    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let present = entries.into_iter().filter(|(_, value)| !value.is_absent());
        Self::Map(present.map(|(key, value)| (key.into(), value)).collect())
    }

    pub(crate) fn bare(text: &str) -> Self {
        Self::Text(Text { text: text.into(), secret: false, bare: true })
    }

    /// Whether it is, or may turn out to be, `AWS::NoValue`.
    pub fn may_be_absent(&self) -> bool {
        match self.as_call() {
            Some((Function::If, [_, branches @ ..])) => branches.iter().any(Self::may_be_absent),
            Some((Function::Find, [_, _, only]) | (Function::Json, [only])) => only.may_be_absent(),
            Some((Function::Select, [_, list])) => list.any(&mut |part| part.is_absent()),
            Some((Function::Opaque, _)) => true,
            _ => self.is_absent(),
        }
    }

    pub(crate) fn pending(function: Function, arguments: Vec<Self>) -> Self {
        Symbol::Call(function, arguments).into()
    }

    pub(crate) fn opaque(what: &str, content: Self) -> Self {
        Self::pending(Function::Opaque, vec![Self::text(what), content])
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Secret text too: check [`Self::is_secret`] before showing it.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text.as_str()),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.as_str()?.parse().ok()
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        match self {
            Self::List(members) => Some(members),
            _ => None,
        }
    }

    /// The members of a list. Any other value, even an unknown one, counts as its own only member.
    pub fn one_or_many(&self) -> &[Self] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Self>> {
        match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self {
            Self::Unknown(unknown) => Some(unknown.symbol()),
            _ => None,
        }
    }

    /// The reference that this value is, with nothing around it.
    pub fn as_reference(&self) -> Option<&Reference> {
        match self.as_symbol()? {
            Symbol::Resource(reference) => Some(reference),
            _ => None,
        }
    }

    /// A map's member. `None` also if this is no map, or is unknown.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    /// Whether nothing in it is unknown. A dynamic reference is known text.
    pub fn is_known(&self) -> bool {
        !self.any(&mut |part| matches!(part, Self::Unknown(_)))
    }

    /// Whether any part of it derives from a NoEcho parameter.
    pub fn is_secret(&self) -> bool {
        self.any(&mut |part| match part {
            Self::Text(Text { secret, .. }) | Self::Unknown(Unknown { secret, .. }) => *secret,
            _ => false,
        })
    }

    /// Whether it holds a `{{resolve:...}}`. Ask again after resolving: an export may bring one.
    pub fn has_dynamic_reference(&self) -> bool {
        self.any(&mut |part| part.as_str().is_some_and(|text| text.contains("{{resolve:")))
    }

    /// Whether it uses an SSM parameter or another stack's output that could not be read.
    pub fn has_unread_input(&self) -> bool {
        self.any(&mut |part| {
            matches!(part.as_call(), Some((Function::Ssm | Function::GetStackOutput, _)))
        })
    }

    /// Every resource and attribute that it may read.
    pub fn references(&self) -> BTreeSet<&Reference> {
        let mut found = BTreeSet::new();
        self.any(&mut |part| {
            found.extend(part.as_reference());
            false
        });
        found
    }

    /// Whether `test` holds for this value or for any inside it, the arguments of calls included.
    pub fn any<'a>(&'a self, test: &mut impl FnMut(&'a Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(members) => members.iter().any(|member| member.any(test)),
                Self::Map(entries) => entries.values().any(|member| member.any(test)),
                _ => self.as_call().is_some_and(|(_, parts)| parts.iter().any(|p| p.any(test))),
            }
    }

    /// Marks every part as secret. Equality ignores the mark.
    #[must_use]
    pub fn into_secret(mut self) -> Self {
        self.mark_secret();
        self
    }

    pub(crate) fn secret_if(self, secret: bool) -> Self {
        if secret { self.into_secret() } else { self }
    }

    fn mark_secret(&mut self) {
        match self {
            Self::Absent => {}
            Self::Text(Text { secret, .. }) | Self::Unknown(Unknown { secret, .. }) => {
                *secret = true;
            }
            Self::List(members) => members.iter_mut().for_each(Self::mark_secret),
            Self::Map(entries) => entries.values_mut().for_each(Self::mark_secret),
        }
    }

    pub(crate) fn as_call(&self) -> Option<(Function, &[Self])> {
        match self.as_symbol()? {
            Symbol::Call(function, arguments) => Some((*function, arguments)),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::bare(if truth { "true" } else { "false" })
    }
}

impl From<Symbol> for Value {
    fn from(symbol: Symbol) -> Self {
        Self::Unknown(Unknown { symbol: Arc::new(symbol), secret: false })
    }
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it was written as a number or a boolean.
    pub fn is_bare(&self) -> bool {
        self.bare
    }
}

impl Unknown {
    pub fn symbol(&self) -> &Symbol {
        &self.symbol
    }

    /// Whether it is secret as a whole, whatever the marks on its arguments.
    pub(crate) fn is_marked(&self) -> bool {
        self.secret
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        self.symbol == other.symbol
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.secret { f.write_str("****") } else { self.text.fmt(f) }
    }
}

impl fmt::Debug for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.secret { f.write_str("****") } else { self.symbol.fmt(f) }
    }
}
