//! The table of the types that Cloud Control updates in place.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use crate::Timing;

static TABLE: LazyLock<BTreeMap<String, Row>> = LazyLock::new(|| {
    hotdrop_template::from_bytes(include_bytes!("types.yaml")).expect("the built-in table is valid")
});

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    /// The parts of Cloud Control's name for a resource, if that is not its physical id: `Ref`, `RefEnd`
    /// for what follows that id's last slash, `Arn`, or a property, with any default after `=`.
    pub identifier: Vec<String>,
    /// The properties that are hotswapped.
    pub properties: Vec<String>,
    /// Those of `properties` that a template may give as a file, under the same name and `S3Location`.
    pub files: Vec<String>,
    /// A read does not show these, so an update that did not repeat them would lose them.
    pub write_only: Vec<String>,
    /// A resource that has any of these is not hotswapped.
    pub not_with: Vec<String>,
    /// Lowering these deletes data. Each has its default, which is `None` for no limit.
    pub only_raised: BTreeMap<String, Option<u64>>,
    /// JSON pointers to maps that a read may show as empty, and that an update then refuses.
    pub unusable_if_empty: Vec<String>,
    /// CloudFormation sends only the difference between two templates, so what a hotswap has added to
    /// these can outlast an update of the stack.
    pub merged: Vec<String>,
    pub has_secret_id: bool,
    pub timing: Timing,
}

pub const FILE_SUFFIX: &str = "S3Location";

impl Row {
    /// The name under which a template's property is hotswapped, if it is.
    pub fn swapped_as<'n>(&self, name: &'n str) -> Option<&'n str> {
        let inline = name.strip_suffix(FILE_SUFFIX).filter(|name| has(&self.files, name));
        Some(inline.unwrap_or(name)).filter(|name| has(&self.properties, name))
    }
}

pub fn has(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name)
}

pub fn row_of(resource_type: &str) -> Option<&'static Row> {
    TABLE.get(resource_type)
}

pub fn listed_types() -> impl Iterator<Item = &'static str> {
    TABLE.keys().map(String::as_str)
}

pub fn timing_of(resource_type: &str) -> Timing {
    row_of(resource_type).map(|row| row.timing).unwrap_or_default()
}

pub fn unusable_if_empty(resource_type: &str) -> &'static [String] {
    row_of(resource_type).map_or(&[], |row| &row.unusable_if_empty)
}
