//! The tree.

use std::fmt;

use crate::{Map, scalar};

/// Counted from 1, in characters. The default, line 0, marks a node that was not read from a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn new(line: usize, column: usize) -> Self {
        let narrow = |number| u32::try_from(number).unwrap_or(u32::MAX);
        Self { line: narrow(line), column: narrow(column) }
    }
}

/// A value and its place. Equality ignores the place.
#[derive(Clone, Default)]
pub struct Node {
    pub kind: Kind,
    /// For a value in a map, where its *key* starts, since that is the line that people look for.
    pub at: Position,
    pub(crate) spelling: Spelling,
}

/// How a YAML file wrote a value, where that may matter to its meaning.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spelling {
    /// Which of [`scalar::BOOLEANS`] it was. An index keeps every node small.
    pub boolean: Option<u8>,
    pub is_yaml_number: bool,
    /// Its key had no quotes, and reads as something other than its own text.
    pub has_typed_key: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Null,
    Bool(bool),
    /// As it was written.
    Number(String),
    String(String),
    List(Vec<Node>),
    Map(Map),
}

impl Node {
    pub fn new(kind: Kind, at: Position) -> Self {
        Self { kind, at, spelling: Spelling::default() }
    }

    pub fn null() -> Self {
        Self::default()
    }

    pub fn bool(value: bool) -> Self {
        Kind::Bool(value).into()
    }

    pub fn number(value: impl fmt::Display) -> Self {
        Kind::Number(value.to_string()).into()
    }

    pub fn string(value: impl Into<String>) -> Self {
        Kind::String(value.into()).into()
    }

    pub fn list(items: impl IntoIterator<Item = Node>) -> Self {
        Kind::List(items.into_iter().collect()).into()
    }

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Node)>) -> Self {
        Kind::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect()).into()
    }

    /// The same value in another place.
    pub fn placed(self, at: Position) -> Self {
        Self { at, ..self }
    }

    /// Another value in the same place, under the same key.
    pub fn with_kind(&self, kind: Kind) -> Self {
        Self { kind, at: self.at, spelling: self.spelling }
    }

    /// The value of a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.as_map_mut()?.get_mut(key)
    }

    /// [`get`](Self::get), key after key.
    pub fn get_path(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn get_path_mut(&mut self, keys: &[&str]) -> Option<&mut Node> {
        keys.iter().try_fold(self, |node, key| node.get_mut(key))
    }

    /// The entries of a map, and none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.as_map().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    /// The entry of a map that has just one, which is the shape of an intrinsic function.
    pub fn only_entry(&self) -> Option<(&str, &Node)> {
        match self.as_map()?.as_slice() {
            [(key, value)] => Some((key, value)),
            _ => None,
        }
    }

    /// Whether this is a `Ref`, or a call of another intrinsic function.
    pub fn is_intrinsic(&self) -> bool {
        self.only_entry().is_some_and(|(key, _)| key == "Ref" || key.starts_with("Fn::"))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.kind {
            Kind::Bool(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    /// The items of a list. Any other value counts as a list that holds only that value.
    pub fn one_or_many(&self) -> &[Node] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn as_list_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match &self.kind {
            Kind::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        match &mut self.kind {
            Kind::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// A string, a number as it was written, or `true` or `false`.
    pub fn scalar_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Bool(true) => Some("true"),
            Kind::Bool(false) => Some("false"),
            Kind::Number(text) | Kind::String(text) => Some(text),
            Kind::Null | Kind::List(_) | Kind::Map(_) => None,
        }
    }

    /// As [`scalar_text`](Self::scalar_text), but `yes` stays `yes`.
    pub fn written_text(&self) -> Option<&str> {
        // `kind` is public, so it may have changed since the spelling was recorded.
        let spelling = self.spelling.boolean.map(|index| scalar::BOOLEANS[usize::from(index)]);
        let spelling = spelling.filter(|(_, value)| Some(*value) == self.as_bool());
        spelling.map(|(text, _)| text).or_else(|| self.scalar_text())
    }

    /// Whether this is a number that only YAML can spell, such as `010`, `0x10`, `1_000` or `1:30`.
    /// What CloudFormation makes of one is not its text.
    pub fn is_ambiguous_number(&self) -> bool {
        matches!(&self.kind, Kind::Number(text) if !scalar::is_json_number(text))
    }

    /// Whether it holds a number or a key that may mean something else once it is written as JSON.
    pub fn needs_yaml(&self) -> bool {
        match &self.kind {
            Kind::Number(text) => {
                self.is_ambiguous_number()
                    || (self.spelling.is_yaml_number && !scalar::is_whole_number(text))
            }
            Kind::List(items) => items.iter().any(Self::needs_yaml),
            Kind::Map(entries) => {
                entries.values().any(|value| value.spelling.has_typed_key || value.needs_yaml())
            }
            Kind::Null | Kind::Bool(_) | Kind::String(_) => false,
        }
    }

    /// What messages call this kind of value: "a list".
    pub fn describe(&self) -> &'static str {
        match self.kind {
            Kind::Null => "nothing",
            Kind::Bool(_) => "a boolean",
            Kind::Number(_) => "a number",
            Kind::String(_) => "a string",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
        }
    }
}

impl From<Kind> for Node {
    fn from(kind: Kind) -> Self {
        Self::new(kind, Position::default())
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl Eq for Node {}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}
