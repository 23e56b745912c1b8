//! What a key in the drop bucket means.

use crate::{ResourcePath, Target};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DropKind {
    Template,
    Release,
    /// The path is as the uploader wrote it, and may name nothing.
    Code(ResourcePath),
    /// To be built, and then deployed as code.
    Source(ResourcePath),
    /// A standalone function's `function.yaml`.
    Definition,
    Artifact,
    /// The deployer's own Lambda package.
    Build,
    /// An app's `app.yaml`.
    App,
}

pub const DEPLOYER_BUILD: &str = "self/bootstrap.zip";

/// The deployer uploads here itself, to see whether a new build hears of it.
pub const PROOFS: &str = "self/proof/";

/// The logical id under which a standalone function is planned and reported.
pub const FUNCTION: &str = "Function";

impl DropKind {
    /// Within one second of S3 time, definitions apply before code.
    pub fn is_definition(&self) -> bool {
        matches!(self, Self::Template | Self::Release | Self::Definition)
    }
}

/// The target and meaning of a decoded key; `None` for a stray one.
pub fn classify(key: &str) -> Option<(Target, DropKind)> {
    match key.splitn(3, '/').collect::<Vec<_>>()[..] {
        ["stacks", name, rest] => Some((Target::stack(name).ok()?, in_stack(rest)?)),
        ["functions", name, rest] => Some((Target::function(name).ok()?, in_function(rest)?)),
        ["apps", name, "app.yaml" | "app.yml" | "app.json"] => {
            Some((Target::app(name).ok()?, DropKind::App))
        }
        _ if key == DEPLOYER_BUILD => Some((Target::Deployer, DropKind::Build)),
        ["self", rest] if in_stack(rest)? == DropKind::Template => {
            Some((Target::Deployer, DropKind::Template))
        }
        _ => None,
    }
}

/// The key that a stray one was probably meant to be: it differs in case, or in its archive's ending.
pub fn probably_meant(key: &str) -> Option<String> {
    let prefix_length = if key.starts_with("self/") { 2 } else { 3 };
    let rest = key.splitn(prefix_length, '/').last()?;
    let as_zip = |name: &str| {
        let lower = name.to_ascii_lowercase();
        let ending = [".zip", ".tar.gz", ".tgz", ".tar", ".jar"]
            .into_iter()
            .find(|end| lower.ends_with(end));
        ending
            .map_or(name.to_owned(), |ending| format!("{}.zip", &name[..name.len() - ending.len()]))
    };
    // A logical id keeps its case.
    let fixed = match rest.split_once('/') {
        Some((folder, name)) => format!("{}/{}", folder.to_lowercase(), as_zip(name)),
        None => as_zip(&rest.to_lowercase()),
    };
    let meant = format!("{}{fixed}", key.strip_suffix(rest)?);
    let (_, kind) = classify(&meant)?;
    (meant != key && kind != DropKind::Artifact).then_some(meant)
}

pub const DEFINITION_NAMES: [&str; 3] = ["function.yaml", "function.yml", "function.json"];
pub const TEMPLATE_NAMES: [&str; 3] = ["template.yaml", "template.yml", "template.json"];

fn in_function(rest: &str) -> Option<DropKind> {
    match rest {
        _ if DEFINITION_NAMES.contains(&rest) => Some(DropKind::Definition),
        "code.zip" => Some(DropKind::Code(FUNCTION.into())),
        "source.zip" => Some(DropKind::Source(FUNCTION.into())),
        _ => in_stack(rest).filter(|kind| *kind == DropKind::Artifact),
    }
}

fn in_stack(rest: &str) -> Option<DropKind> {
    let kind = match rest {
        _ if TEMPLATE_NAMES.contains(&rest) => DropKind::Template,
        "release.yaml" | "release.yml" | "release.json" => DropKind::Release,
        _ if rest.starts_with("artifacts/") && !rest.ends_with('/') => DropKind::Artifact,
        _ => match rest.strip_suffix(".zip")?.split_once('/')? {
            ("code", path) => DropKind::Code(path.into()),
            ("source", path) => DropKind::Source(path.into()),
            _ => return None,
        },
    };
    Some(kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_is_taken_for_a_misspelt_drop() {
        for (key, expected) in [
            ("stacks/a/Template.YAML", Some("stacks/a/template.yaml")),
            ("stacks/a/Code/Child/Api.ZIP", Some("stacks/a/code/Child/Api.zip")),
            ("functions/a/code.tar.gz", Some("functions/a/code.zip")),
            ("self/Bootstrap.zip", Some("self/bootstrap.zip")),
            ("stacks/a/template.yaml", None),
            ("stacks/a/code/Api.zip.sha256", None),
            ("stacks/a/Artifacts/é.zip", None),
            ("stacks/a/README.md", None),
        ] {
            assert_eq!(probably_meant(key).as_deref(), expected, "{key}");
        }
    }

    #[test]
    fn keys_have_their_documented_meaning() {
        for (key, expected) in [
            ("stacks/a/template.yml", Some(DropKind::Template)),
            ("stacks/a/release.json", Some(DropKind::Release)),
            ("stacks/a/code/Child/Api.zip", Some(DropKind::Code("Child/Api".into()))),
            ("stacks/a/artifacts/template.yaml", Some(DropKind::Artifact)),
            ("stacks/a/source/Api.zip", Some(DropKind::Source("Api".into()))),
            ("functions/a_b/function.yml", Some(DropKind::Definition)),
            ("functions/a/template.yaml", None),
            ("stacks/a/artifacts/", None),
            ("stacks/a/code/Api.tar", None),
            ("stacks/a b/template.yaml", None),
            ("status/stacks/a.json", None),
            ("self/bootstrap.zip", Some(DropKind::Build)),
            ("self/template.yaml", Some(DropKind::Template)),
            ("self/release.yaml", None),
            ("self/code/WakeFunction.zip", None),
        ] {
            assert_eq!(classify(key).map(|(_, kind)| kind), expected, "{key}");
        }
    }
}
