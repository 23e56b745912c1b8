use std::path::PathBuf;

/// Why a template's local files cannot be packaged.
#[derive(Debug, thiserror::Error)]
pub enum PackagingError {
    /// Lambda could not run the package. `place` names the template, and the line or the resource.
    #[error("{place}: {cause}")]
    InvalidPackage { place: String, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error(
        "this path depends on a value that is not known before the deployment; give each \
         parameter that the path or its `Fn::ForEach` uses with --parameter, or write the path out"
    )]
    UnknownPath,
    #[error(
        "the items of this `Fn::ForEach` cannot share one mapping of locations; give them names \
         that differ in a letter or a digit, and make all of their paths local"
    )]
    UnmappableLoop,
    #[error(
        "this path may mean {} or {}; rename one, or write a path that matches only one of them",
        beside_snippet.display(),
        beside_template.display()
    )]
    AmbiguousPath { beside_snippet: PathBuf, beside_template: PathBuf },
    #[error("{} sets {key:?}, which is also set where it is included; remove one", snippet.display())]
    KeySetTwice { snippet: PathBuf, key: String },
}

impl PackagingError {
    /// Whether the code is at fault, and not the template.
    pub fn is_invalid_package(&self) -> bool {
        matches!(self, Self::InvalidPackage { .. })
    }
}
