//! A zip as a project: a code drop for a function of a stack, or for a standalone function.

use hotdrop_bundle::Bundle;
use hotdrop_protocol::{ErrorCode, Target, command::Command, report::Status};

use super::{Code, Project};
use crate::{Client, Error, Result, ask};

/// Checks the flags of a code drop, and answers its target.
pub(super) fn target_of(project: &Project) -> Result<Target> {
    let usage = |message: &str| Error::new(ErrorCode::Usage, message);
    if project.has_values() {
        return Err(usage("a code drop takes no parameters and no tags")
            .with_hint("push the template to change those"));
    }
    match (&project.target, &project.function) {
        (None, _) => Err(usage(&format!(
            "cannot tell which function the code in {} is for; give --target",
            project.path.display()
        ))
        .with_hint("write `--target <stack> --function <id>`, or `--target functions/<name>`")),
        (Some(Target::Function(_)), Some(_)) => Err(usage(
            "--function chooses a function of a stack; for `functions/<name>`, leave it out",
        )),
        (_, Some(id)) if id.split('/').any(|part| ["", ".", ".."].contains(&part)) => {
            Err(usage(&format!("--function {id:?} is neither a logical id nor a construct path"))
                .with_hint("write it as `Api`, `Child/Api` or `Shop/Api/Resource`"))
        }
        (Some(target), _) => Ok(target.clone()),
    }
}

pub(super) async fn bundle(client: &Client, project: &Project, target: Target) -> Result<Bundle> {
    let code = Code::package(Some(&project.path))?;
    let key = match &project.function {
        _ if target.is_function() => "code.zip".to_owned(),
        Some(id) => format!("code/{id}.zip"),
        None => format!("code/{}.zip", only_function(client, &target).await?),
    };
    Ok(code.into_drop(client, target, key, &project.path))
}

async fn only_function(client: &Client, target: &Target) -> Result<String> {
    let status = ask::<Status>(client, &Command::Status { target: Some(target.clone()) }).await;
    let status = status.map_err(|error| match error.failure.code {
        ErrorCode::AccessDenied => {
            error.with_hint("give `--function <id>`; an uploader may not list a stack's functions")
        }
        _ => error,
    })?;
    let functions: Vec<String> = (status.resources.into_iter().flatten())
        .filter(|one| {
            one.resource_type == "AWS::Lambda::Function" && one.status != "DELETE_COMPLETE"
        })
        .map(|function| function.logical_id.into())
        .collect();
    let message = match &functions[..] {
        [only] => return Ok(only.clone()),
        [] => format!("{target} has no function; for a layer, give its id as --function"),
        _ => format!(
            "{target} has several functions; give --function one of {}",
            functions.join(", ")
        ),
    };
    Err(Error::new(ErrorCode::Usage, message))
}
