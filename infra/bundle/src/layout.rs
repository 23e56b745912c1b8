//! What the user pointed at.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use hotdrop_protocol::drop_key::TEMPLATE_NAMES;

use crate::{
    Error,
    source::{file_name, folder_of},
};

pub(crate) const SAM_BUILD: &str = ".aws-sam/build";

pub(crate) enum Layout {
    Templates(Templates),
    /// The folder of a CDK cloud assembly.
    Assembly(PathBuf),
    /// The folder that `serverless package` has written.
    Serverless(PathBuf),
}

/// A CloudFormation or SAM project.
pub(crate) struct Templates {
    /// Where a `samconfig` file would be.
    pub project: PathBuf,
    /// `None` for a folder that has no template under a usual name.
    pub template: Option<PathBuf>,
    /// The user has named the project's folder, so its `samconfig` file may choose the template.
    pub is_whole_project: bool,
}

pub(crate) fn find(path: &Path, warnings: &mut Vec<String>) -> Result<Layout, Error> {
    if !fs::metadata(path).map_err(Error::read(path))?.is_dir() {
        refuse_archive(path)?;
        if file_name(path).ends_with(".template.json") && is_assembly(folder_of(path)) {
            warnings.push(format!(
                "{} is pushed without its assets; push its folder to include them",
                path.display()
            ));
        }
        let folder = folder_of(path);
        return Ok(Layout::Templates(Templates {
            project: project_of_build(folder).unwrap_or_else(|| folder.to_owned()),
            template: Some(path.to_owned()),
            is_whole_project: false,
        }));
    }
    if let Some(packaged) = crate::serverless::find(path) {
        return Ok(Layout::Serverless(packaged));
    }
    let templates = |template| {
        let above = project_of_build(path);
        let is_whole_project = above.is_none();
        let project = above.unwrap_or_else(|| path.to_owned());
        Layout::Templates(Templates { project, template, is_whole_project })
    };
    if let Some(built) = template_in(&path.join(SAM_BUILD)) {
        return Ok(templates(Some(built)));
    }
    // A web project may have a `manifest.json` of its own, so that name comes last.
    let synthesised = path.join("cdk.out");
    Ok(match template_in(path) {
        _ if is_assembly(&synthesised) => Layout::Assembly(synthesised),
        None if is_assembly(path) => Layout::Assembly(path.to_owned()),
        written => templates(written),
    })
}

/// Refuses a zip or a gzip file where text is expected, which no other encoding would help.
pub fn refuse_archive(path: &Path) -> Result<(), Error> {
    let mut start = [0; 4];
    // Reading from a pipe would take these bytes away from its real reader.
    let is_read =
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    match start {
        [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6] | [0x1f, 0x8b, ..] if is_read => {
            Err(Error::ArchiveForText(path.to_owned()))
        }
        _ => Ok(()),
    }
}

/// The template that `sam build` has made this one from.
pub(crate) fn source_of_build(template: &Path) -> Option<PathBuf> {
    template_in(&project_of_build(folder_of(template))?)
}

/// The project that `folder` is the `sam build` folder of.
fn project_of_build(folder: &Path) -> Option<PathBuf> {
    let two_above = |folder: &Path| {
        folder.ends_with(SAM_BUILD).then(|| folder_of(folder_of(folder)).to_owned())
    };
    two_above(folder).or_else(|| two_above(&folder.canonicalize().ok()?))
}

pub(crate) fn template_in(folder: &Path) -> Option<PathBuf> {
    TEMPLATE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

fn is_assembly(folder: &Path) -> bool {
    folder.join("manifest.json").is_file()
}
