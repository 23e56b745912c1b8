//! The deployer as a project: its Lambda package or its template, dropped as they are.

use hotdrop_bundle::Bundle;
use hotdrop_protocol::{ErrorCode, Target, release::TemplateFile};

use super::{Code, Project, read_text};
use crate::{Error, Result};

pub(super) fn bundle(project: &Project) -> Result<Bundle> {
    if project.has_values() {
        let message = "a drop for `self` takes no parameters and no tags";
        return Err(Error::new(ErrorCode::Usage, message)
            .with_hint("`hotdrop install` changes what the deployer may do"));
    }
    let path = &project.path;
    let (code, template) = if project.is_deployer_build() {
        (Code::package(Some(path))?, TemplateFile::default())
    } else {
        (Code::package(None)?, read_text(path, ErrorCode::InvalidTemplate)?)
    };
    Ok(code.into_bundle(Target::Deployer, template, path))
}
