//! The two fields that have two spellings. `serde(untagged)` would lose an error's line.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use hotdrop_protocol::Secret;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, SeqAccess, Visitor},
};

/// Written as `{variables: {NAME: value}}`, or as `{NAME: value}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Environment {
    pub variables: BTreeMap<String, Secret>,
}

impl Environment {
    pub fn is_empty(&self) -> bool {
        self.variables.is_empty()
    }
}

impl<'de> Deserialize<'de> for Environment {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(EnvironmentVisitor)
    }
}

struct EnvironmentVisitor;

impl<'de> Visitor<'de> for EnvironmentVisitor {
    type Value = Environment;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Environment, A::Error> {
        let (mut plain, mut nested) = (BTreeMap::new(), None);
        while let Some(name) = entries.next_key::<String>()? {
            if name == "variables" {
                nested = Some(entries.next_value()?);
            } else {
                plain.insert(name, entries.next_value()?);
            }
        }
        if nested.is_some() && !plain.is_empty() {
            return Err(de::Error::custom("some keys are outside `variables`; move them into it"));
        }
        Ok(Environment { variables: nested.unwrap_or(plain) })
    }
}

impl JsonSchema for Environment {
    fn schema_name() -> Cow<'static, str> {
        "Environment".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let variables = json_schema!({
            "type": "object",
            "additionalProperties": {"type": ["string", "number", "boolean"]},
        });
        json_schema!({"anyOf": [
            {"type": "object", "properties": {"variables": variables}, "additionalProperties": false},
            variables,
        ]})
    }
}

/// Written as a list of names, or as a map from each name to nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Aliases(pub BTreeSet<String>);

impl Aliases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'de> Deserialize<'de> for Aliases {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(AliasesVisitor)
    }
}

struct AliasesVisitor;

impl<'de> Visitor<'de> for AliasesVisitor {
    type Value = Aliases;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of names, such as `[live]`")
    }

    fn visit_unit<E>(self) -> Result<Aliases, E> {
        Ok(Aliases::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Aliases, A::Error> {
        BTreeSet::deserialize(de::value::SeqAccessDeserializer::new(names)).map(Aliases)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Aliases, A::Error> {
        let mut names = BTreeSet::new();
        while let Some((name, _)) = entries.next_entry::<String, Option<NoSettings>>()? {
            names.insert(name);
        }
        Ok(Aliases(names))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, de::IgnoredAny>")]
struct NoSettings;

impl TryFrom<BTreeMap<String, de::IgnoredAny>> for NoSettings {
    type Error = &'static str;

    fn try_from(settings: BTreeMap<String, de::IgnoredAny>) -> Result<Self, Self::Error> {
        let message = "an alias follows the newest version and has no settings; write `{}`";
        settings.is_empty().then_some(Self).ok_or(message)
    }
}

impl JsonSchema for Aliases {
    fn schema_name() -> Cow<'static, str> {
        "Aliases".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [
            {"type": "array", "items": {"type": "string"}},
            {"type": "object", "additionalProperties": {"type": ["object", "null"], "maxProperties": 0}},
        ]})
    }
}
