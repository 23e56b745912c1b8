//! The deployer as a project: its Lambda package or its template, dropped as they are.

use hotdrop_bundle::{Bundle, StackBundle};
use hotdrop_protocol::{ErrorCode, Target, release::TemplateFile};

use super::{function::package, read_text};
use crate::{
    args::Project,
    error::{Error, Result},
};

pub fn is_build(project: &Project) -> bool {
    project.target == Some(Target::Own) && project.path.extension().is_some_and(|end| end == "zip")
}

/// A build is the one artifact of a bundle that has no template.
pub fn bundle(project: &Project) -> Result<Bundle> {
    if project.has_values() {
        return Err(Error::new(
            ErrorCode::Usage,
            "a drop for `self` takes no parameters and no tags",
        )
        .with_hint("`hotdrop install` changes what the deployer may do"));
    }
    let (build, directory) = package(is_build(project).then_some(&project.path))?;
    let template = match build {
        Some(_) => TemplateFile::default(),
        None => read_text(&project.path, ErrorCode::InvalidTemplate)?,
    };
    let (artifacts, (release, nested)) = (Vec::from_iter(build), Default::default());
    let stack = StackBundle { target: Target::Own, template, artifacts, release, nested };
    Ok(Bundle { stacks: vec![stack], warnings: Vec::new(), directory })
}
