//! A `cdk.out`. Its templates are never changed, so a later `cdk deploy` finds what it would have
//! sent.

mod assembly;
mod assets;
mod schema;

use std::{collections::BTreeMap, path::Path};

use hotdrop_protocol::{
    Target,
    release::{ReleaseFile, TemplateFile},
};

use self::{assembly::Stack, schema::Metadata};
use crate::{
    Error, Inputs, Options, StackBundle,
    artifacts::Artifacts,
    source::{Source, file_name},
};

pub(crate) fn bundle(
    folder: &Path,
    options: &Options,
    artifacts: &mut Artifacts,
    warnings: &mut Vec<String>,
) -> Result<Vec<StackBundle>, Error> {
    let mut stacks = assembly::stacks(folder, &mut artifacts.inputs)?;
    if stacks.is_empty() {
        return Err(Error::NothingToDeploy(folder.to_owned()));
    }
    if let Some(target) = &options.target {
        stacks = select(stacks, target, options)?;
    }
    for (index, stack) in stacks.iter().enumerate() {
        check_environment(stack, options)?;
        check_metadata(stack, &mut artifacts.inputs)?;
        if stacks[..index].iter().any(|earlier| earlier.name == stack.name) {
            return Err(Error::DuplicateStack(stack.name.clone()));
        }
        warn_of_what_is_left_out(stack, options, warnings);
    }
    stacks.iter().map(|stack| bundle_stack(stack, options, artifacts, warnings)).collect()
}

fn select(mut stacks: Vec<Stack>, target: &Target, options: &Options) -> Result<Vec<Stack>, Error> {
    if stacks.len() == 1 {
        return Ok(stacks);
    }
    let known = stacks.iter().map(|stack| stack.name.clone()).collect();
    stacks.retain(|stack| stack.name == target.name());
    if stacks.is_empty() {
        return Err(Error::NoSuchStack { name: target.name().to_owned(), known });
    }
    // An app may use one name in each of several accounts or regions.
    let is_here = |stack: &Stack| check_environment(stack, options).is_ok();
    if stacks.iter().any(is_here) {
        stacks.retain(is_here);
    }
    Ok(stacks)
}

fn check_environment(stack: &Stack, options: &Options) -> Result<(), Error> {
    let Some(wanted) = &stack.artifact.environment else { return Ok(()) };
    let Options { account, region, .. } = options;
    let actual = format!("aws://{account}/{region}");
    if wanted.replace("unknown-account", account).replace("unknown-region", region) == actual {
        return Ok(());
    }
    Err(Error::WrongEnvironment { stack: stack.name.clone(), wanted: wanted.clone(), actual })
}

fn check_metadata(stack: &Stack, inputs: &mut Inputs) -> Result<(), Error> {
    let file = stack.artifact.additional_metadata_file.as_ref().map(|name| stack.folder.join(name));
    // Pipelines often pass on a `cdk.out` without the files that deploying does not need.
    let additional: Metadata = file
        .filter(|file| file.is_file())
        .map(|file| schema::read(&file, inputs))
        .transpose()?
        .unwrap_or_default();
    for (construct, entries) in stack.artifact.metadata.iter().chain(&additional) {
        for entry in entries {
            match entry.kind.as_str() {
                "aws:cdk:error" => return Err(Error::SynthesisFailed(construct.clone())),
                "aws:cdk:asset" => return Err(Error::LegacyAssets(stack.name.clone())),
                _ => {}
            }
        }
    }
    Ok(())
}

fn warn_of_what_is_left_out(stack: &Stack, options: &Options, warnings: &mut Vec<String>) {
    let Stack { name, needs, artifact, .. } = stack;
    if options.target.is_some() && !needs.is_empty() {
        warnings.push(format!("{name} depends on {}, which --target leaves out", needs.join(", ")));
    }
    if artifact.properties.termination_protection {
        warnings
            .push(format!("hotdrop does not set the termination protection that {name} asks for"));
    }
    if !artifact.properties.notification_arns.is_empty() {
        warnings.push(format!("hotdrop does not set the notification topics that {name} asks for"));
    }
}

fn bundle_stack(
    stack: &Stack,
    options: &Options,
    artifacts: &mut Artifacts,
    warnings: &mut Vec<String>,
) -> Result<StackBundle, Error> {
    let target = match &options.target {
        Some(target) => target.clone(),
        None => Target::stack(&stack.name)
            .map_err(|cause| Error::StackName { path: stack.folder.clone(), cause })?,
    };
    let Source { text, root } = Source::read(&stack.template)?;
    artifacts.inputs.add(&stack.template);
    let mut parameters = stack.artifact.properties.parameters.clone();
    parameters.extend(options.parameters_declared_by(&root));
    // Given even when empty, or a tag that the app has lost would stay on the stack.
    let mut tags = stack.artifact.properties.tags.clone();
    tags.extend(options.tags.clone().unwrap_or_default());

    let mut bundle = StackBundle {
        target,
        template: TemplateFile { name: file_name(&stack.template), text: text.into() },
        artifacts: Vec::new(),
        release: ReleaseFile { parameters, tags: Some(tags), ..ReleaseFile::default() },
        nested: BTreeMap::new(),
    };
    let mut collector = assets::Collector {
        options,
        artifacts,
        warnings,
        template: &stack.template,
        stack: &mut bundle,
    };
    stack.asset_manifests.iter().try_for_each(|path| collector.add_manifest(path))?;
    assets::find_nested(root, &mut bundle)?;
    Ok(bundle)
}
