//! The stack name in a SAM project's `samconfig.toml`.
//!
//! Only the plain lines that `sam init` and `sam deploy --guided` write are understood.

use std::{fs, path::Path};

use hotdrop_protocol::Target;

use crate::{Error, Inputs, layout::SAM_BUILD, source::folder_of};

/// In order of precedence.
const SECTIONS: [&str; 2] = ["[default.deploy.parameters]", "[default.global.parameters]"];

pub(crate) fn target(
    template: &Path,
    inputs: &mut Inputs,
    warnings: &mut Vec<String>,
) -> Result<Target, Error> {
    let no_target = || Error::NoTarget(template.to_owned());
    let folder = folder_of(template).canonicalize().map_err(Error::read(template))?;
    let project = folder
        .ancestors()
        .nth(if folder.ends_with(SAM_BUILD) { 2 } else { 0 })
        .ok_or_else(no_target)?;
    let path = project.join("samconfig.toml");
    let text = fs::read(&path)
        .ok()
        .and_then(|bytes| hotdrop_template::decode(&bytes).ok())
        .ok_or_else(no_target)?;
    inputs.add(&path);

    let name = setting(&text, "stack_name").and_then(unquote).ok_or_else(no_target)?;
    for unused in ["parameter_overrides", "tags", "region", "profile"] {
        if setting(&text, unused).is_some() {
            warnings.push(format!(
                "`{unused}` in {} is not applied: only `stack_name` is read",
                path.display()
            ));
        }
    }
    Target::stack(name).map_err(|cause| Error::StackName { path, cause })
}

fn setting<'text>(text: &'text str, key: &str) -> Option<&'text str> {
    SECTIONS.iter().find_map(|section| {
        let from_header = text.lines().map(str::trim).skip_while(|line| !line.starts_with(section));
        let mut lines = from_header.skip(1).take_while(|line| !line.starts_with('['));
        lines.find_map(|line| {
            Some(line.strip_prefix(key)?.trim_start().strip_prefix('=')?.trim_start())
        })
    })
}

fn unquote(value: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0))
}
