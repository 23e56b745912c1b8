//! Functions with no stack.
//!
//! A definition is turned into the template that means the same, so releases, probes, rollback and
//! drift are those of stacks. Only the making of releases and the choice of steps differ.

mod drops;
mod import;
mod outputs;
mod steps;

use hotdrop_definition::{Definition, NamedCode};
use hotdrop_protocol::{
    ErrorCode,
    function::CodeSource,
    release::{ObjectRef, PinnedCode, Release, Standalone, TemplateFile},
};

pub use self::outputs::outputs;
use crate::{Error, Result, pass::Pass, releases::Loaded};

/// What is shown for the value of a variable.
const MASK: &str = "****";

fn parts(release: &Release) -> Result<(&Standalone, Definition)> {
    let standalone =
        release.function.as_ref().ok_or(Error::Inconsistent("the release is no function's"))?;
    let definition = serde_json::from_str(standalone.definition.expose());
    Ok((
        standalone,
        definition.map_err(|_| Error::Inconsistent("the release's definition cannot be read"))?,
    ))
}

/// Whether the definition names this key without a version, and runs another version of it.
pub fn names_outdated(release: &Release, object: &ObjectRef) -> bool {
    parts(release).is_ok_and(|(standalone, definition)| {
        definition.named_code()
            == Some(NamedCode::Object(ObjectRef { version: None, ..object.clone() }))
            && !matches!(&standalone.code, PinnedCode::Object(running) if running.object == *object)
    })
}

pub fn is_code_only(release: &Loaded) -> bool {
    release.release.function.as_ref().is_some_and(|standalone| standalone.code_only)
}

/// The definition, without the values of its variables.
pub fn masked_definition(release: &Release) -> Option<serde_json::Value> {
    let mut definition: serde_json::Value =
        serde_json::from_str(release.function.as_ref()?.definition.expose()).ok()?;
    let variables = definition
        .pointer_mut("/environment/variables")
        .and_then(|variables| variables.as_object_mut());
    variables
        .into_iter()
        .flat_map(|variables| variables.values_mut())
        .for_each(|value| *value = MASK.into());
    Some(definition)
}

impl Pass<'_> {
    fn function_release(
        &self,
        definition: &Definition,
        code: PinnedCode,
        code_only: bool,
    ) -> Result<Loaded> {
        let mut release = Release::default();
        let (source, hash) = match &code {
            PinnedCode::Object(artifact) => {
                release.inputs.objects.insert(artifact.object.to_string(), Some(artifact.clone()));
                (CodeSource::Object(artifact.object.clone()), &artifact.sha256)
            }
            PinnedCode::Image(uri) => {
                release
                    .inputs
                    .images
                    .insert(uri.clone(), uri.split_once('@').map(|(_, digest)| digest.to_owned()));
                (CodeSource::Image(uri.clone()), uri)
            }
        };
        release.template = definition.template(self.cx.target.name(), &source, hash);
        release.function =
            Some(Standalone { definition: definition.to_json().into(), code, code_only });
        self.evaluate(release)
    }

    fn parse_definition(&self, file: &TemplateFile) -> Result<Definition> {
        let definition = Definition::parse(file, self.cx.target.name())
            .map_err(|error| Error::refused(ErrorCode::InvalidDefinition, error.to_string()))?;
        // By its name too, since IAM takes a role's ARN with any path.
        let own_prefix = format!("{}-", self.cx.installation.name);
        let self_role = format!("self-{}", self.cx.installation.region);
        let is_own_name =
            definition.role.rsplit('/').next().and_then(|name| name.strip_prefix(&own_prefix));
        if definition.role.contains(":role/hotdrop/")
            || is_own_name.is_some_and(|rest| rest.contains("Role-") || rest == self_role)
        {
            let message = format!(
                "{}: `role` is one of a deployer's own; give the function a role of its own",
                file.name
            );
            return Err(Error::refused(ErrorCode::ForbiddenReference, message));
        }
        Ok(definition)
    }
}
