//! Text that CloudFormation has given back with `?` for each character beyond ASCII.
//!
//! A real `?` looks the same, so no `?` in such text can be trusted.

use hotdrop_evaluate::Value;
use hotdrop_protocol::release::{Release, TemplateFile};

use crate::{Model, path};

/// What messages call a root template that came from `GetTemplate`.
pub const STACKS_TEMPLATE: &str = "the stack's template";

/// What precedes a nested stack's path in the name of its template, if that came from there.
pub const TEMPLATE_OF: &str = "the template of ";

/// Whether text from `GetTemplate` or `DescribeStacks` may have lost characters.
pub fn may_be_masked(text: &str) -> bool {
    text.contains('?')
}

/// Whether CloudFormation may show `real` as `shown`.
pub fn is_shown_as(real: &str, shown: &str) -> bool {
    let masked = real.chars().map(|character| if character.is_ascii() { character } else { '?' });
    real == shown || masked.eq(shown.chars())
}

/// Whether `GetTemplate` may give `shown` for the template `real`, in whatever layout.
pub fn is_template_shown_as(real: &str, shown: &str) -> bool {
    let as_json = |text| hotdrop_template::parse(text).ok().map(|tree| tree.to_json());
    is_shown_as(real, shown)
        || as_json(real).zip(as_json(shown)).is_some_and(|(real, shown)| is_shown_as(&real, &shown))
}

pub fn is_from_stack(file: &TemplateFile) -> bool {
    file.name == STACKS_TEMPLATE || file.name.starts_with(TEMPLATE_OF)
}

pub(crate) fn is_in(release: &Release) -> bool {
    let mut files = release.inputs.templates.values().flatten().chain([&release.template]);
    let mut values = release.parameters.values().filter(|_| is_from_stack(&release.template));
    files.any(|file| is_from_stack(file) && may_be_masked(file.text.expose()))
        || values.any(|value| may_be_masked(value.expose()))
}

impl Model {
    /// Whether this value of the release may hold masked text, and so must never be written.
    pub(crate) fn doubts(&self, value: &Value) -> bool {
        self.may_be_masked
            && value.any(&mut |part| {
                let mut keys = part.as_map().into_iter().flatten().map(|(key, _)| key);
                part.as_str().is_some_and(may_be_masked) || keys.any(|key| may_be_masked(key))
            })
    }

    /// Whether a resource may hold masked text in `property`. For a name that the resource lacks,
    /// as SAM's resources lack many of those that CloudFormation uses, all of it is looked at.
    pub fn doubts_resource(&self, path: &str, property: Option<&str>) -> bool {
        let Some(resource) = self.effective.resources.get(path) else {
            return property.is_some() && self.doubts_what_sam_makes(path);
        };
        match property.and_then(|name| resource.properties.get(name)) {
            Some(value) => self.doubts(value),
            None => {
                let mut values = resource.properties.values().chain(resource.unmapped.values());
                values.any(|value| self.doubts(value))
            }
        }
    }

    /// SAM begins the logical id of what it generates with that of the declared resource.
    fn doubts_what_sam_makes(&self, path: &str) -> bool {
        self.effective.resources.iter().any(|(declared, resource)| {
            let is_unlowered = resource.resource_type.starts_with("AWS::Serverless::");
            let properties = resource.properties.values().filter(|_| is_unlowered);
            path.starts_with(declared.as_str())
                && resource.unmapped.values().chain(properties).any(|value| self.doubts(value))
        })
    }

    /// The path of an output whose value may hold masked text. In a URL, a `?` begins the query.
    pub fn doubtful_output(&self) -> Option<String> {
        let is_doubtful = |value: &Value| {
            self.doubts(value)
                && !value.any(&mut |part| part.as_str().is_some_and(|text| text.contains("://")))
        };
        self.effective.stacks.iter().find_map(|(stack, loaded)| {
            let (name, _) = loaded.outputs.iter().find(|(_, output)| is_doubtful(&output.value))?;
            Some(path::join(stack, name).into())
        })
    }
}
