//! A `cdk.out`. Its templates are never changed, so a later `cdk deploy` finds what it would have
//! sent.

mod assembly;
mod assets;
mod schema;
mod select;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use hotdrop_protocol::{
    Target,
    release::{ReleaseFile, TemplateFile},
};
use hotdrop_template::Node;

use self::{assembly::Stack, schema::Metadata};
use crate::{
    Choice, Error, Inputs, Options, Place, StackBundle,
    artifacts::Artifacts,
    local,
    source::{Source, file_name},
};

/// The stacks that the user has chosen, each after those that it depends on.
pub(crate) struct App {
    stacks: Vec<(Stack, Source)>,
    /// `--target` has matched several stacks of one name, and means the one where the caller is.
    are_namesakes: bool,
}

impl App {
    pub(crate) fn open(
        folder: &Path,
        choice: &Choice,
        inputs: &mut Inputs,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let all = assembly::stacks(folder, inputs)?;
        if all.is_empty() {
            return Err(Error::NothingToDeploy(folder.to_owned()));
        }
        let mut chosen = select::by_patterns(all, &choice.stacks)?;
        if let Some(target) = &choice.target {
            chosen = select::by_target(chosen, target, warnings)?;
        }
        let are_namesakes = choice.target.is_some() && chosen.len() > 1;
        let mut stacks = Vec::new();
        for stack in chosen {
            let source = Source::read(&stack.template)?;
            inputs.add(&stack.template);
            if has_no_resources(&source.root) {
                check_metadata(&stack, inputs)?;
                warnings.push(format!(
                    "{} has no resources, and is skipped; if the stack already exists, it is left unchanged",
                    stack.path
                ));
            } else {
                stacks.push((stack, source));
            }
        }
        Ok(Self { stacks, are_namesakes })
    }

    pub(crate) fn regions(&self) -> Vec<Option<String>> {
        let regions: BTreeSet<_> =
            self.stacks.iter().map(|(stack, _)| self.destination(stack)).collect();
        regions.into_iter().map(|region| region.map(str::to_owned)).collect()
    }

    /// The region whose deployer gets this stack. `None` is the caller's own.
    fn destination<'stack>(&self, stack: &'stack Stack) -> Option<&'stack str> {
        stack.region().filter(|_| !self.are_namesakes)
    }

    pub(crate) fn bundle<'given>(
        &self,
        options_in: impl Fn(Option<&str>) -> Result<&'given Options, Error>,
        artifacts: &mut Artifacts,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<(StackBundle, Place, &'given Options)>, Error> {
        let mut placed = Vec::new();
        for (stack, source) in &self.stacks {
            placed.push((stack, source, options_in(self.destination(stack))?));
        }
        let is_here = |&(stack, _, options): &(_, _, _)| check_environment(stack, options).is_ok();
        if self.are_namesakes && placed.iter().any(is_here) {
            placed.retain(is_here);
        }
        let mut names = BTreeSet::new();
        for (stack, _, options) in &placed {
            check_environment(stack, options)?;
            check_metadata(stack, &mut artifacts.inputs)?;
            if !names.insert((&stack.name, &options.region)) {
                return Err(Error::DuplicateStack(stack.name.clone()));
            }
        }
        let bundle = |(stack, source, options): (&Stack, &Source, &'given Options)| {
            let needed = placed.iter().filter(|(other, ..)| stack.needs(other));
            let place = Place {
                region: options.region.clone(),
                construct_path: Some(stack.path.clone()),
                stage: stack.stage.clone(),
                after: needed.filter_map(|(other, ..)| Target::stack(&other.name).ok()).collect(),
            };
            Ok((bundle_stack(stack, source, options, artifacts, warnings)?, place, options))
        };
        placed.iter().copied().map(bundle).collect()
    }
}

/// A template of any other shape is left for the deployer to refuse.
fn has_no_resources(template: &Node) -> bool {
    let is_empty_map = |node: &Node| node.as_map().is_some() && node.entries().next().is_none();
    template.as_map().is_some() && template.get("Resources").is_none_or(is_empty_map)
}

fn check_environment(stack: &Stack, options: &Options) -> Result<(), Error> {
    let Some(wanted) = &stack.artifact.environment else { return Ok(()) };
    let Options { account, region, .. } = options;
    let actual = format!("aws://{account}/{region}");
    if wanted.replace("unknown-account", account).replace("unknown-region", region) == actual {
        return Ok(());
    }
    Err(Error::WrongEnvironment { stack: stack.path.clone(), wanted: wanted.clone(), actual })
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

fn bundle_stack(
    stack: &Stack,
    Source { text, root, .. }: &Source,
    options: &Options,
    artifacts: &mut Artifacts,
    warnings: &mut Vec<String>,
) -> Result<StackBundle, Error> {
    let target = match &options.target {
        Some(target) => target.clone(),
        None => Target::stack(&stack.name)
            .map_err(|cause| Error::StackName { path: stack.folder.clone(), cause })?,
    };
    let properties = &stack.artifact.properties;
    let mut parameters = properties.parameters.clone();
    parameters.extend(options.parameters_declared_by(root));
    // Given even when empty, or a tag that the app has lost would stay on the stack.
    let mut tags = properties.tags.clone();
    tags.extend(options.tags.clone().unwrap_or_default());

    let mut bundle = StackBundle {
        target,
        template: TemplateFile { name: file_name(&stack.template), text: text.as_str().into() },
        artifacts: Vec::new(),
        release: ReleaseFile {
            parameters,
            tags: Some(tags),
            termination_protection: properties.termination_protection,
            notification_arns: properties.notification_arns.clone(),
            ..ReleaseFile::default()
        },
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
    local::check_packages(&bundle, options)?;
    Ok(bundle)
}
