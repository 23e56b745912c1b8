//! The parameters that a template declares.

use hotdrop_protocol::release::TemplateFile;
use hotdrop_template::Node;

use super::{Model, parse};
use crate::PlanError;

#[derive(Clone, PartialEq, Eq)]
pub struct ParameterDeclaration {
    pub name: String,
    /// Secret if `no_echo` is set.
    pub default: Option<String>,
    pub no_echo: bool,
    /// Its value is the name of an SSM parameter.
    pub ssm: bool,
}

impl std::fmt::Debug for ParameterDeclaration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let default = self.default.as_deref().map(|text| if self.no_echo { "****" } else { text });
        f.debug_struct("ParameterDeclaration")
            .field("name", &self.name)
            .field("default", &default)
            .field("no_echo", &self.no_echo)
            .field("ssm", &self.ssm)
            .finish()
    }
}

/// Needs no values, so it works before a release is complete.
pub fn declared_parameters(
    template: &TemplateFile,
) -> Result<Vec<ParameterDeclaration>, PlanError> {
    Ok(declarations(&parse(template)?))
}

impl Model {
    /// Those of the root template.
    pub fn parameters(&self) -> Vec<ParameterDeclaration> {
        self.unpinned.stacks.get("").map(|root| declarations(&root.node)).unwrap_or_default()
    }
}

fn declarations(template: &Node) -> Vec<ParameterDeclaration> {
    let parameters = template.get("Parameters").into_iter().flat_map(Node::entries);
    parameters
        .map(|(name, parameter)| {
            let text = |key| parameter.get(key).and_then(Node::scalar_text);
            ParameterDeclaration {
                name: name.to_owned(),
                default: text("Default").map(str::to_owned),
                no_echo: text("NoEcho").is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
                ssm: text("Type").is_some_and(|t| t.starts_with("AWS::SSM::Parameter::Value<")),
            }
        })
        .collect()
}
