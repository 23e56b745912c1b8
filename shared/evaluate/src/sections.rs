//! A whole template, section by section.

use std::borrow::Cow;

use hotdrop_template::Node;

use crate::{
    Context, Error, INCLUDE, Output, Problem, Stack, Value,
    conditions::Condition,
    error::malformed,
    evaluator::Evaluator,
    syntax::{field, section},
    transforms,
};

/// Evaluates a whole template, after applying the LanguageExtensions and Serverless transforms.
///
/// A template with an unknown macro need not be valid until that has run. It is evaluated as far as
/// it can be, and only its parameters and the limits can make it fail.
pub fn evaluate(template: &Node, context: &Context) -> Result<Stack, Error> {
    let mut evaluator = Evaluator::start(template, context)?;
    match evaluator.run(template) {
        Err(error @ Error { problem: Problem::TooLarge(_), .. }) => Err(error),
        Err(error) if evaluator.stack.unknown_macros.is_empty() => {
            let is_about_parameters = matches!(error.problem, Problem::Rule { .. });
            if evaluator.stack.includes.is_empty() || is_about_parameters {
                return Err(error);
            }
            evaluate_despite(&error, template, context)
        }
        _ => Ok(evaluator.stack),
    }
}

/// A template is not whole until its included files are read, so an error is not final before that.
/// The includes then count as an unknown macro, and the error as a likely refusal.
fn evaluate_despite(error: &Error, template: &Node, context: &Context) -> Result<Stack, Error> {
    let mut evaluator = Evaluator::start(template, context)?;
    let at = evaluator.stack.includes.first().map_or(error.at, |include| include.written.at);
    evaluator.refuse(error.at, error.problem.to_string());
    evaluator.lose_sight(INCLUDE, at);
    evaluator.forgiving = true;
    match evaluator.run(template) {
        Err(error @ Error { problem: Problem::TooLarge(_), .. }) => Err(error),
        _ => Ok(evaluator.stack),
    }
}

/// The template with every `Fn::ForEach` written out. Fails where it is not certain what
/// CloudFormation would write, as for a collection that is unknown or secret.
pub fn expand_loops(template: &Node, context: &Context) -> Result<Node, Error> {
    let mut evaluator = Evaluator::start(template, context)?;
    let macros_before = evaluator.stack.unknown_macros.len();
    let expanded = evaluator.expanded(template)?.into_owned();
    match evaluator.stack.unknown_macros.get(macros_before) {
        Some(unclear) => {
            let reason =
                "cannot be expanded, because its result is not known before the deployment";
            Err(Problem::Call { function: "Fn::ForEach", reason }.at(unclear.at))
        }
        None => Ok(expanded),
    }
}

impl<'c> Evaluator<'c> {
    fn start(template: &Node, context: &'c Context) -> Result<Self, Error> {
        if template.as_map().is_none() {
            return Err(malformed("a template", "a map", template.at));
        }
        let mut stack = Stack::default();
        let transforms = transforms::read(template, &mut stack)?;
        let mut evaluator = Self::new(context, transforms, stack);
        evaluator.read_parameters(template)?;
        Ok(evaluator)
    }

    fn run(&mut self, template: &Node) -> Result<(), Error> {
        let expanded = self.expanded(template);
        // An included file may supply what the template lacks, so it is wanted even after an error.
        self.locate_includes()?;
        let template = &*expanded?;
        self.forgiving = !self.stack.unknown_macros.is_empty();
        self.check_sections(template);
        for (name, definition) in section(template, "Conditions")? {
            self.condition(name, definition.at)?;
        }
        self.check_rules(template)?;
        self.read_resources(template)?;
        for (name, definition) in section(template, "Outputs")? {
            if !self.is_left_to_a_macro(name) {
                let output = self.output(name, definition)?;
                self.stack.outputs.insert(name.clone(), output);
            }
        }
        Ok(())
    }

    /// Loops may read mappings and conditions, and may add conditions and resources.
    fn expanded<'t>(&mut self, template: &'t Node) -> Result<Cow<'t, Node>, Error> {
        self.read_mappings(template)?;
        self.declare(template)?;
        let Some(expanded) = self.expand_loops(template)? else {
            return Ok(Cow::Borrowed(template));
        };
        self.declare(&expanded)?;
        Ok(Cow::Owned(expanded))
    }

    fn read_mappings(&mut self, template: &Node) -> Result<(), Error> {
        for (name, mapping) in section(template, "Mappings")? {
            let rows = mapping.as_map().map(|rows| rows.values());
            if !self.forgiving && !rows.is_some_and(|mut rows| rows.all(|r| r.as_map().is_some())) {
                return Err(malformed(format!("mapping `{name}`"), "a map of maps", mapping.at));
            }
        }
        if let Some(mappings) = field(template, "Mappings") {
            self.mappings = self.literal(mappings)?;
        }
        Ok(())
    }

    fn declare(&mut self, template: &Node) -> Result<(), Error> {
        if field(template, "Resources").is_none() {
            return Err(malformed("a template", "a map with `Resources`", template.at));
        }
        self.names.declared = section(template, "Resources")?.keys().cloned().collect();
        self.conditions = section(template, "Conditions")?
            .iter()
            .map(|(name, definition)| (name.clone(), Condition::Waiting(definition.clone())))
            .collect();
        Ok(())
    }

    /// An `Fn::Transform`, or a loop that could not be written out, among a section's entries.
    pub(crate) fn is_left_to_a_macro(&self, key: &str) -> bool {
        self.forgiving && key.starts_with("Fn::")
    }

    fn output(&mut self, name: &str, definition: &Node) -> Result<Output, Error> {
        self.refuse_loop(name, definition)?;
        let value = field(definition, "Value").ok_or_else(|| {
            malformed(format!("output `{name}`"), "a map with a `Value`", definition.at)
        })?;
        let enabled = self.enabled(definition)?;
        self.within(enabled.reach(), |this| {
            let value = this.value(value)?;
            let mut optional =
                |key| field(definition, key).map_or(Ok(Value::Absent), |node| this.value(node));
            let (export, description) = (optional("Export")?, optional("Description")?);
            let export_name = export.get("Name").cloned().unwrap_or(export);
            Ok(Output { enabled, value, export_name, description, at: definition.at })
        })
    }
}
