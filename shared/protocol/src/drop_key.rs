//! What a key in the drop bucket means.

use crate::{ResourcePath, Target};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DropKind {
    Template,
    Release,
    /// The path is as the uploader wrote it, and may name nothing.
    Code(ResourcePath),
    Artifact,
}

impl DropKind {
    /// Within one second of S3 time, definitions apply before code.
    pub fn is_definition(&self) -> bool {
        matches!(self, Self::Template | Self::Release)
    }
}

/// The target and meaning of a decoded key; `None` for a stray one.
pub fn classify(key: &str) -> Option<(Target, DropKind)> {
    let (name, rest) = key.strip_prefix("stacks/")?.split_once('/')?;
    let kind = match rest {
        "template.yaml" | "template.yml" | "template.json" => DropKind::Template,
        "release.yaml" | "release.yml" | "release.json" => DropKind::Release,
        _ if rest.starts_with("artifacts/") && !rest.ends_with('/') => DropKind::Artifact,
        _ => DropKind::Code(rest.strip_prefix("code/")?.strip_suffix(".zip")?.to_owned()),
    };
    Some((Target::stack(name).ok()?, kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_have_their_documented_meaning() {
        for (key, expected) in [
            ("stacks/a/template.yml", Some(DropKind::Template)),
            ("stacks/a/release.json", Some(DropKind::Release)),
            ("stacks/a/code/Child/Api.zip", Some(DropKind::Code("Child/Api".into()))),
            ("stacks/a/artifacts/template.yaml", Some(DropKind::Artifact)),
            ("stacks/a/artifacts/", None),
            ("stacks/a/code/Api.tar", None),
            ("stacks/a b/template.yaml", None),
            ("status/stacks/a.json", None),
        ] {
            assert_eq!(classify(key).map(|(_, kind)| kind), expected, "{key}");
        }
    }
}
