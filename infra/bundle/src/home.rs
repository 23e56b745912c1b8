//! Where a project's sources are, given the path that is pushed. That path may be a tool's output.

use std::path::{Path, PathBuf};

use crate::{
    layout::{SAM_BUILD, template_in},
    serverless,
    source::folder_of,
};

pub struct Home {
    /// The project's own folder, as an absolute path.
    pub folder: PathBuf,
    /// Synthesizing the app in `folder` writes what is pushed.
    pub is_cdk_app: bool,
    /// The command whose output is pushed, for SAM and Serverless Framework.
    pub built_by: Option<&'static str>,
    /// The template that `sam build` has written, if that is what is pushed.
    pub sam_build: Option<PathBuf>,
}

impl Home {
    /// `path` need not exist yet.
    pub fn of(path: &Path) -> Self {
        let path = real_path(path);
        let is_file = !path.is_dir() && !path.ends_with("cdk.out") && path.extension().is_some();
        let named = if is_file { folder_of(&path) } else { &path };
        let depth = ["cdk.out", ".serverless", SAM_BUILD].iter().find(|it| named.ends_with(it));
        let depth = depth.map_or(0, |output| output.split('/').count());
        let folder = named.ancestors().nth(depth).unwrap_or(named).to_owned();

        let is_whole = !is_file && named == folder;
        let is_cdk_app =
            folder.join("cdk.json").is_file() && (is_whole || path.ends_with("cdk.out"));
        let sam_build = template_in(&folder.join(SAM_BUILD))
            .filter(|_| !is_cdk_app && (is_whole || named.ends_with(SAM_BUILD)));
        let is_service = !is_file && !is_cdk_app && serverless::find(&path).is_some();
        let built_by =
            sam_build.as_ref().map(|_| "sam build").or(is_service.then_some("serverless package"));
        Self { folder, is_cdk_app, built_by, sam_build }
    }
}

/// The absolute path without links, as far as the path exists.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = path.ancestors().find_map(|existing| {
        let rest = path.strip_prefix(existing).ok()?;
        Some(existing.canonicalize().ok()?.components().chain(rest.components()).collect())
    });
    real.unwrap_or(path)
}
