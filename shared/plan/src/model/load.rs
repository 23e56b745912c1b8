//! Evaluates a template and those nested in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use hotdrop_evaluate::{
    Context, Enabled, Function, Lookup, Reference, Resource, Stack, Symbol, Value, Wanted,
    evaluate, resolve,
};
use hotdrop_protocol::{
    ResourcePath, Secret,
    release::{Release, TemplateFile},
};
use hotdrop_template::Node;
use indexmap::IndexMap;

use super::{LoadedStack, Tree, property};
use crate::{
    Input, PlanError, path,
    resources::{NESTED_STACK, state_machine::definition},
};

const MAX_NESTING: usize = 16;
const MAX_STACKS: usize = 500;
const MAX_RESOURCES: usize = 20_000;
const MAX_OUTPUT_BYTES: usize = 8 * 1024;

pub fn parse(file: &TemplateFile) -> Result<Node, PlanError> {
    hotdrop_template::parse(file.text.expose())
        .map_err(|error| PlanError::Syntax { file: file.name.clone(), error })
}

type Source = (Arc<TemplateFile>, Arc<Node>);

pub struct Loader<'a> {
    release: &'a Release,
    root: Context,
    /// By `TemplateURL`, or none for the root. Each file is parsed once, however often it is used.
    sources: BTreeMap<Option<String>, Source>,
}

/// One pass over all stacks.
struct Pass<'a> {
    edited: &'a BTreeMap<ResourcePath, Arc<Node>>,
    tree: Tree,
    outputs: NestedOutputs,
    stacks_begun: usize,
}

impl<'a> Loader<'a> {
    pub fn new(release: &'a Release, mut root: Context) -> Self {
        let hidden = release.hidden_parameters.iter();
        root.parameters
            .extend(hidden.map(|name| (name.clone(), Value::hidden_parameter(name.as_str()))));
        let given = release.parameters.iter();
        root.parameters.extend(given.map(|(name, value)| (name.clone(), value.expose().into())));
        root.ssm = found_values(&release.inputs.ssm);
        root.stack_outputs = found_values(&release.inputs.stack_outputs);
        Self { release, root, sources: BTreeMap::new() }
    }

    /// `edited` stands in for the templates of those stacks.
    pub fn load(&mut self, edited: &BTreeMap<ResourcePath, Arc<Node>>) -> Result<Tree, PlanError> {
        let mut pass = Pass {
            edited,
            tree: Tree::default(),
            outputs: NestedOutputs::default(),
            stacks_begun: 0,
        };
        let source = self.source(None, &self.release.template)?;
        self.load_stack(&mut pass, source, self.root.clone(), &Enabled::Yes)?;
        pass.tree.index_members();
        Ok(pass.tree)
    }

    fn source(&mut self, url: Option<&str>, file: &TemplateFile) -> Result<Source, PlanError> {
        let key = url.map(str::to_owned);
        if let Some(source) = self.sources.get(&key) {
            return Ok(source.clone());
        }
        let source = (Arc::new(file.clone()), Arc::new(parse(file)?));
        self.sources.insert(key, source.clone());
        Ok(source)
    }

    fn load_stack(
        &mut self,
        pass: &mut Pass<'_>,
        (file, node): Source,
        context: Context,
        enabled: &Enabled,
    ) -> Result<(), PlanError> {
        pass.stacks_begun += 1;
        let edited = pass.edited.get(&context.path);
        let node = edited.cloned().unwrap_or(node);
        let Stack {
            mut resources,
            mut outputs,
            parameters,
            unknown_macros,
            wanted,
            undecided_rules,
            ..
        } = evaluate(&node, &context)
            .map_err(|error| PlanError::Evaluation { file: file.name.clone(), error })?;
        pass.tree.wanted.extend(wanted.into_iter().map(|wanted| match wanted {
            Wanted::Ssm(name) => Input::Ssm(name),
            Wanted::StackOutput { stack, output } => Input::StackOutput { stack, output },
        }));

        resources.retain(|_, resource| resource.enabled != Enabled::No);
        for resource in resources.values_mut() {
            resource.enabled = both(enabled, &resource.enabled);
        }
        for logical_id in nested_stacks_in_order(&resources, &context) {
            if let Some(nested) = resources.get_mut(&logical_id) {
                pass.outputs.substitute_in(nested);
                self.load_nested(pass, &file, &context.path_of(&logical_id), nested)?;
            }
        }
        for (logical_id, mut resource) in resources {
            pass.outputs.substitute_in(&mut resource);
            let path = context.path_of(&logical_id);
            let file = definition::attach_file(&path, &mut resource, &self.release.inputs);
            pass.tree.wanted.extend(file);
            pass.tree.resources.insert(path, resource);
        }

        outputs.retain(|_, output| output.enabled != Enabled::No);
        for (name, output) in &mut outputs {
            pass.outputs.substitute(&mut output.value);
            // A macro may have changed the output, so its readers keep the symbol.
            if output.enabled == Enabled::Yes && unknown_macros.is_empty() {
                pass.outputs.record(&context.path, name, &output.value);
            }
        }
        let edited = edited.is_some();
        let stack = LoadedStack {
            file,
            node,
            edited,
            context,
            parameters,
            outputs,
            unknown_macros,
            undecided_rules,
        };
        pass.tree.stacks.insert(stack.context.path.clone(), stack);
        Ok(())
    }

    fn load_nested(
        &mut self,
        pass: &mut Pass<'_>,
        parent: &TemplateFile,
        stack: &str,
        resource: &Resource,
    ) -> Result<(), PlanError> {
        let url = property(resource, "TemplateURL");
        let url = url.as_str().filter(|_| !url.has_dynamic_reference());
        let input = url.map(|url| Input::Template { url: url.to_owned(), stack: stack.to_owned() });
        pass.tree.wanted.extend(input);
        let file = url.and_then(|url| self.release.inputs.templates.get(url)?.as_ref());
        let parameters = match property(resource, "Parameters") {
            Value::Absent => Some(BTreeMap::new()),
            given => given.as_map().cloned(),
        };
        let (Some(file), Some(parameters)) = (file, parameters) else {
            pass.tree.unread.insert(stack.to_owned());
            return Ok(());
        };

        if let Some(limit) = exceeded_limit(pass, stack) {
            let file = parent.name.clone();
            return Err(PlanError::TooManyStacks { file, line: resource.at.line, limit });
        }
        let context = Context {
            path: stack.to_owned(),
            parameters,
            stack_name: None,
            stack_id: None,
            notification_arns: None,
            ..self.root.clone()
        };
        let source = self.source(url, file)?;
        self.load_stack(pass, source, context, &resource.enabled)?;

        match pass.tree.stacks.get(stack).and_then(undeclared_parameter) {
            Some(parameter) => Err(PlanError::UndeclaredParameter {
                file: parent.name.clone(),
                line: resource.position_of("Parameters").line,
                stack: stack.to_owned(),
                parameter: parameter.clone(),
            }),
            None => Ok(()),
        }
    }
}

fn both(stack: &Enabled, resource: &Enabled) -> Enabled {
    match (stack, resource) {
        (Enabled::Yes, other) | (other, Enabled::Yes) => other.clone(),
        (Enabled::Unknown(first), Enabled::Unknown(second)) => Enabled::Unknown(
            Symbol::Call(Function::And, vec![first.clone(), second.clone()]).into(),
        ),
        _ => Enabled::No,
    }
}

fn found_values(recorded: &BTreeMap<String, Option<Secret>>) -> BTreeMap<String, Value> {
    let found = recorded.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    found.map(|(name, value)| (name.clone(), value.expose().into())).collect()
}

fn exceeded_limit(pass: &Pass<'_>, stack: &str) -> Option<String> {
    [
        (path::stacks_above(stack).count(), MAX_NESTING, "levels"),
        (pass.stacks_begun, MAX_STACKS, "stacks"),
        (pass.tree.resources.len(), MAX_RESOURCES, "resources"),
    ]
    .into_iter()
    .find(|(count, limit, _)| count > limit)
    .map(|(_, limit, unit)| format!("{limit} {unit}"))
}

/// CloudFormation refuses one, so a hotswap that let it pass could never settle.
fn undeclared_parameter(stack: &LoadedStack) -> Option<&String> {
    let mut passed = stack.context.parameters.keys();
    passed.find(|name| stack.unknown_macros.is_empty() && !stack.parameters.contains_key(*name))
}

/// The logical ids of nested stacks, each after those whose outputs it reads.
fn nested_stacks_in_order(
    resources: &IndexMap<String, Resource>,
    context: &Context,
) -> Vec<String> {
    let mut ordered = Vec::new();
    let mut seen = BTreeSet::new();
    let mut to_visit: Vec<(&str, bool)> =
        resources.keys().rev().map(|id| (id.as_str(), false)).collect();
    while let Some((logical_id, siblings_done)) = to_visit.pop() {
        let nested = resources.get(logical_id).filter(|r| r.resource_type == NESTED_STACK);
        let Some(nested) = nested else { continue };
        if siblings_done {
            ordered.push(logical_id.to_owned());
        } else if seen.insert(logical_id) {
            to_visit.push((logical_id, true));
            let read = nested.properties.values().flat_map(Value::references);
            let siblings = read.filter(|to| path::stack_of(&to.path) == context.path);
            to_visit.extend(siblings.map(|to| (path::logical_id(&to.path), false)));
        }
    }
    ordered
}

/// The outputs of the nested stacks that are loaded so far.
#[derive(Default)]
struct NestedOutputs(BTreeMap<Reference, Value>);

impl NestedOutputs {
    fn record(&mut self, stack: &str, name: &str, value: &Value) {
        // One that is too large stays a symbol, so that its readers cannot multiply it.
        let mut size = 0;
        if value.any(&mut |part| {
            size += part.as_str().map_or(16, str::len);
            size > MAX_OUTPUT_BYTES
        }) {
            return;
        }
        let attribute = Some(format!("Outputs.{name}"));
        self.0.insert(Reference { path: stack.to_owned(), attribute }, value.clone());
    }

    fn substitute(&mut self, value: &mut Value) {
        if value.any(&mut |part| part.as_reference().is_some_and(|to| self.0.contains_key(to))) {
            *value = resolve(value, self);
        }
    }

    fn substitute_in(&mut self, resource: &mut Resource) {
        for section in [&mut resource.properties, &mut resource.attributes, &mut resource.unmapped]
        {
            section.values_mut().for_each(|value| self.substitute(value));
        }
    }
}

impl Lookup for NestedOutputs {
    fn resource(&mut self, reference: &Reference) -> Option<Value> {
        self.0.get(reference).cloned()
    }

    fn export(&mut self, _name: &str) -> Option<Value> {
        None
    }
}
