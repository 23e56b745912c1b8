//! What `hotdrop runtimes` shows.

use hotdrop_protocol::runtime::{BuildStep, ProbeDefaults};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::Catalogue;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// What Lambda calls it.
    pub name: String,
    pub id: String,
    pub version: String,
    pub suffix: String,
    pub dependency_file: String,
    pub deprecation_date: Option<Date>,
    pub deprecated: bool,
    pub probe: ProbeDefaults,
    pub installation_image: Option<String>,
    pub compilation_image: Option<String>,
    pub runtime_image: Option<String>,
    /// With `_INSTALLATION`, `_COMPILATION` or `_RUNTIME`, the variable that overrides that image.
    pub variable_prefix: String,
}

impl Catalogue {
    pub fn listing(&self, today: Date) -> Vec<Listed> {
        let image = |step: &Option<BuildStep>| step.as_ref().map(|step| step.image.clone());
        let listed = self.entries.iter().map(|entry| Listed {
            name: entry.name.clone(),
            id: entry.id.clone(),
            version: entry.version.clone(),
            suffix: entry.suffix.clone(),
            dependency_file: entry.dependency_file.clone(),
            deprecation_date: entry.deprecated,
            deprecated: entry.deprecated.is_some_and(|day| day <= today),
            probe: entry.probe,
            installation_image: image(&entry.installation),
            compilation_image: image(&entry.compilation),
            runtime_image: image(&entry.runtime),
            variable_prefix: entry.variable_prefix(),
        });
        listed.collect()
    }
}
