//! Evaluates a template and those nested in it.

use std::{collections::BTreeMap, sync::Arc};

use hotdrop_evaluate::{
    Context, Enabled, Function, Include, Place, Refusal, Resource, Stack, Symbol, Value, Wanted,
    evaluate,
};
use hotdrop_protocol::{
    ResourcePath, Secret,
    release::{Release, TemplateFile},
};
use hotdrop_template::{DuplicateKey, Node};

use super::{
    LoadedStack, LocalFiles, Model, Tree,
    includes::{Snippet, Snippets, splice_all},
    nested_outputs::{NestedOutputs, nested_stacks_in_order},
    property,
};
use crate::{
    Input, PlanError,
    locations::{files_of, snippet_url},
    path,
    resources::{code_identity, code_of, state_machine::definition},
};

const MAX_NESTING: usize = 16;
const MAX_STACKS: usize = 500;
const MAX_RESOURCES: usize = 20_000;

pub fn parse(file: &TemplateFile) -> Result<Node, PlanError> {
    Source::new(file).map(|source| Arc::unwrap_or_clone(source.node))
}

/// A template as its file has it.
#[derive(Clone)]
pub struct Source {
    pub file: Arc<TemplateFile>,
    pub node: Arc<Node>,
    pub duplicate_keys: Arc<[DuplicateKey]>,
}

impl Source {
    fn new(file: &TemplateFile) -> Result<Self, PlanError> {
        let document = hotdrop_template::parse_leniently(file.text.expose())
            .map_err(|error| PlanError::Syntax { file: file.name.clone(), error })?;
        Ok(Self {
            file: Arc::new(file.clone()),
            node: Arc::new(document.root),
            duplicate_keys: document.duplicate_keys.into(),
        })
    }
}

pub struct Loader<'a> {
    pub release: &'a Release,
    root: Context,
    /// The model of an earlier release. Whatever it shares with this release is reused.
    earlier: Option<&'a Model>,
    files: Option<LocalFiles<'a>>,
    /// By `TemplateURL` or local path, or none for the root. Each file is parsed once, however often it is used.
    sources: BTreeMap<Option<String>, Source>,
    snippets: Snippets,
}

/// One pass over all stacks.
struct Pass<'a> {
    edited: &'a BTreeMap<ResourcePath, Arc<Node>>,
    tree: Tree,
    outputs: NestedOutputs,
    stacks_begun: usize,
}

impl Pass<'_> {
    fn substitute_outputs(&mut self, path: &str, resource: &mut Resource) {
        let stacks = self.outputs.substitute_in(resource);
        if !stacks.is_empty() {
            self.tree.outputs_read.entry(path.into()).or_default().extend(stacks);
        }
    }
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
        Self {
            release,
            root,
            earlier: None,
            files: None,
            sources: BTreeMap::new(),
            snippets: Snippets::default(),
        }
    }

    pub fn after(self, earlier: Option<&'a Model>) -> Self {
        Self { earlier, ..self }
    }

    pub fn with_files(self, files: LocalFiles<'a>) -> Self {
        Self { files: Some(files), ..self }
    }

    pub fn place(&self) -> &Place {
        &self.root.place
    }

    /// The templates as their files have them.
    pub fn unpinned(&mut self) -> Result<Arc<Tree>, PlanError> {
        // `load` reads only the root template, its context and the recorded templates. If those are
        // the same, so is the tree.
        let alike = self.earlier.filter(|earlier| {
            earlier.recorded.templates == self.release.inputs.templates
                && earlier.unpinned.stacks.get("").is_some_and(|root| {
                    root.context == self.root && *root.file == self.release.template
                })
        });
        match alike {
            Some(earlier) => Ok(Arc::clone(&earlier.unpinned)),
            None => self.load(&BTreeMap::new()).map(Arc::new),
        }
    }

    /// Evaluates all stacks. A stack that `edited` lists gets that template in place of its file's.
    pub fn load(&mut self, edited: &BTreeMap<ResourcePath, Arc<Node>>) -> Result<Tree, PlanError> {
        let mut pass = Pass {
            edited,
            tree: Tree::default(),
            outputs: NestedOutputs::default(),
            stacks_begun: 0,
        };
        let source = self.source(None, "", &self.release.template)?;
        self.load_stack(&mut pass, source, self.root.clone(), &Enabled::Yes)?;
        pass.tree.index_members();
        Ok(pass.tree)
    }

    fn source(
        &mut self,
        url: Option<&str>,
        stack: &str,
        file: &TemplateFile,
    ) -> Result<Source, PlanError> {
        let key = url.map(str::to_owned);
        if let Some(source) = self.sources.get(&key) {
            return Ok(source.clone());
        }
        let earlier = self.earlier.and_then(|earlier| earlier.unpinned.stacks.get(stack));
        let source = match earlier.filter(|earlier| *earlier.file == *file) {
            Some(earlier) => earlier.source.clone(),
            None => Source::new(file)?,
        };
        self.sources.insert(key, source.clone());
        Ok(source)
    }

    fn local_source(
        &mut self,
        parent: &TemplateFile,
        stack: &str,
        resource: &Resource,
    ) -> Result<Option<Source>, PlanError> {
        let Some(files) = self.files else { return Ok(None) };
        let Some(path) = files.path(parent, stack, resource) else { return Ok(None) };
        let name = path.display().to_string();
        if let Some(source) = self.sources.get(&Some(name.clone())) {
            return Ok(Some(source.clone()));
        }
        files.file(&path)?.map(|file| self.source(Some(&name), stack, &file)).transpose()
    }

    /// The file that an include names, from the release or from beside `template`.
    fn snippet(
        &mut self,
        template: &TemplateFile,
        stack: &str,
        include: &Include,
    ) -> Result<Option<Arc<Snippet>>, PlanError> {
        if let Some(url) = snippet_url(include) {
            let recorded = &self.release.inputs.templates;
            return self.snippets.get_or_read(url, |url| Ok(recorded.get(url).cloned().flatten()));
        }
        let Some(files) = self.files else { return Ok(None) };
        let Some(path) = files.included_path(template, stack, include) else { return Ok(None) };
        self.snippets.get_or_read(path.display().to_string(), |_| files.file(&path))
    }

    fn load_stack(
        &mut self,
        pass: &mut Pass<'_>,
        source: Source,
        context: Context,
        enabled: &Enabled,
    ) -> Result<(), PlanError> {
        pass.stacks_begun += 1;
        let edited = pass.edited.get(context.path.as_str());
        let file = Arc::clone(&source.file);
        let mut node = Arc::clone(edited.unwrap_or(&source.node));
        let mut evaluated = evaluate(&node, &context)
            .map_err(|error| PlanError::Evaluation { file: file.name.clone(), error })?;

        let mut snippets = Vec::new();
        for include in std::mem::take(&mut evaluated.includes) {
            pass.tree.wanted.extend(snippet_url(&include).map(Input::Snippet));
            let snippet = self.snippet(&file, &context.path, &include)?;
            snippets.push((include, snippet));
        }
        let (spliced, mut includes) = splice_all(&node, snippets);
        match spliced.map(|spliced| (evaluate(&spliced, &context), spliced)) {
            Some((Ok(whole), spliced)) => {
                let written = std::mem::replace(&mut evaluated, whole);
                pass.tree.code_as_written.extend(written.resources.iter().filter_map(
                    |(id, it)| Some((context.path_of(id).into(), code_identity(code_of(it)?))),
                ));
                evaluated.wanted.extend(written.wanted);
                node = Arc::new(spliced);
            }
            // A stack may have been deployed with a file that has been overwritten since, so
            // CloudFormation has the last word.
            Some((Err(error), _)) => {
                includes.iter_mut().for_each(|one| (one.splice, one.is_certain) = (None, false));
                let message = format!("with the included files in place, {}", error.problem);
                evaluated.refusals = vec![Refusal { at: error.at, message }];
            }
            None => {}
        }
        let Stack {
            mut resources,
            mut outputs,
            parameters,
            unknown_macros,
            refusals,
            wanted,
            undecided_rules,
            ..
        } = evaluated;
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
                let path = context.path_of(&logical_id);
                pass.substitute_outputs(&path, nested);
                self.load_nested(pass, &file, &path, nested)?;
            }
        }
        pass.tree.resources.reserve(resources.len());
        for (logical_id, mut resource) in resources {
            let path = ResourcePath::from(context.path_of(&logical_id));
            pass.substitute_outputs(&path, &mut resource);
            let file = definition::attach_file(&path, &mut resource, &self.release.inputs);
            let others = files_of(&resource).into_iter().map(|file| Input::File(file.object));
            pass.tree.wanted.extend(file.into_iter().chain(others));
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
            source,
            node,
            edited,
            context,
            parameters,
            outputs,
            unknown_macros,
            includes,
            refusals,
            undecided_rules,
        };
        pass.tree.stacks.insert(stack.context.path.as_str().into(), stack);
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
        let input = url.map(|url| Input::Template { url: url.to_owned(), stack: stack.into() });
        pass.tree.wanted.extend(input);
        let file = url.and_then(|url| self.release.inputs.templates.get(url)?.as_ref());
        let parameters = match property(resource, "Parameters") {
            // Some of its properties are not known, and they may hold parameters.
            _ if resource.properties.contains_key("Properties") => None,
            Value::Absent => Some(BTreeMap::new()),
            given => given.as_map().cloned(),
        };
        let source = match file {
            _ if parameters.is_none() => None,
            Some(file) => Some(self.source(url, stack, file)?),
            None => self.local_source(parent, stack, resource)?,
        };
        let (Some(source), Some(parameters)) = (source, parameters) else {
            pass.tree.unread.insert(stack.into());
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
        self.load_stack(pass, source, context, &resource.enabled)?;

        match pass.tree.stacks.get(stack).and_then(undeclared_parameter) {
            Some(parameter) => Err(PlanError::UndeclaredParameter {
                file: parent.name.clone(),
                line: resource.position_of("Parameters").line,
                stack: stack.into(),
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

/// A parameter that the stack is given but does not declare. CloudFormation refuses that, so a
/// hotswap that allowed it could never be settled.
fn undeclared_parameter(stack: &LoadedStack) -> Option<&String> {
    let mut passed = stack.context.parameters.keys();
    passed.find(|name| stack.unknown_macros.is_empty() && !stack.parameters.contains_key(*name))
}
