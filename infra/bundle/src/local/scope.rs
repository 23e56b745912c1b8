//! Works out the value of an expression before the deployment, where that can be done.

use std::collections::BTreeMap;

use hotdrop_evaluate::{Context, LANGUAGE_EXTENSIONS, LOOP_PREFIX, Place, Value};
use hotdrop_template::Node;

use super::references::Loop;
use crate::Options;

/// More than a stack can have resources, so that loops in loops cannot run away.
const MOST_ITERATIONS: usize = 2000;

/// The identifier and the item of each loop, for one pass through all of them.
pub(super) type Iteration<'tree> = Vec<(&'tree str, String)>;

/// The values that a template's parameters get.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Arguments {
    values: BTreeMap<String, Value>,
    /// Whether a parameter without a value takes its default. It does in a nested stack, but a root
    /// stack keeps the value that it has, which only the deployer knows.
    is_complete: bool,
}

impl Arguments {
    pub(super) fn of_root(options: &Options) -> Self {
        let values = options.parameters.iter();
        let values = values.map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        Self { values, is_complete: false }
    }

    /// From the `Parameters` property of a nested stack.
    pub(super) fn of_child(passed: Option<&Value>) -> Self {
        match passed {
            None => Self { values: BTreeMap::new(), is_complete: true },
            Some(Value::Map(passed)) => {
                let known_or_hidden = |(name, value): (&String, &Value)| {
                    let is_known = value.is_known() && !value.has_dynamic_reference();
                    let value =
                        if is_known { value.clone() } else { Value::hidden_parameter(name) };
                    (name.clone(), value)
                };
                Self { values: passed.iter().map(known_or_hidden).collect(), is_complete: true }
            }
            Some(_) => Self::default(),
        }
    }

    /// A context in which whatever is known is certain.
    pub(super) fn context(&self, template: &Node, options: &Options) -> Context {
        let mut parameters = self.values.clone();
        let declared = template.get("Parameters").into_iter().flat_map(Node::entries);
        for (name, _) in declared.filter(|_| !self.is_complete) {
            parameters.entry(name.to_owned()).or_insert_with(|| Value::hidden_parameter(name));
        }
        let place = Place {
            partition: Some(options.partition.clone()),
            region: Some(options.region.clone()),
            account: Some(options.account.clone()),
        };
        Context { place, parameters, allow_missing_parameters: true, ..Context::default() }
    }
}

/// A template's arguments, twice: as far as they are certain, and with defaults for the rest.
#[derive(Clone, PartialEq)]
pub(super) struct Knowledge {
    certain: Arguments,
    likely: Arguments,
}

impl Knowledge {
    pub(super) fn of_root(options: &Options) -> Self {
        let certain = Arguments::of_root(options);
        Self { likely: Arguments { is_complete: true, ..certain.clone() }, certain }
    }
}

pub(super) struct Scope<'tree> {
    template: &'tree Node,
    certain: Context,
    likely: Context,
}

impl<'tree> Scope<'tree> {
    pub(super) fn new(template: &'tree Node, knowledge: &Knowledge, options: &Options) -> Self {
        let certain = knowledge.certain.context(template, options);
        Self { template, certain, likely: knowledge.likely.context(template, options) }
    }

    pub(super) fn has_language_extensions(&self) -> bool {
        transforms(self.template).iter().any(|name| name.as_str() == Some(LANGUAGE_EXTENSIONS))
    }

    pub(super) fn certain_text(&self, expression: &Node, iteration: &Iteration) -> Option<String> {
        text_of(&self.evaluate(expression, iteration, &self.certain)?)
    }

    pub(super) fn likely_text(&self, expression: &Node, iteration: &Iteration) -> Option<String> {
        text_of(&self.evaluate(expression, iteration, &self.likely)?)
    }

    /// A collection may rest on a parameter's default. Should the stack have other items, they are
    /// missing from the mapping and the deployment fails, so no function gets the wrong code.
    pub(super) fn iterations<'a>(&self, loops: &[Loop<'a>]) -> Option<Vec<Iteration<'a>>> {
        loops.iter().try_fold(vec![Iteration::new()], |outer, inner| {
            let mut iterations = Vec::new();
            for iteration in outer {
                let collection = self.evaluate(inner.collection, &iteration, &self.likely)?;
                for item in collection.as_list()? {
                    iterations
                        .push([&iteration[..], &[(inner.identifier, text_of(item)?)]].concat());
                }
            }
            (iterations.len() <= MOST_ITERATIONS).then_some(iterations)
        })
    }

    /// What a nested stack's template is given.
    pub(super) fn for_child(&self, stack: Option<&Node>, iteration: &Iteration) -> Knowledge {
        let passed = stack.and_then(|stack| stack.get_path(&["Properties", "Parameters"]));
        let arguments = |context| {
            let Some(passed) = passed else { return Arguments::of_child(None) };
            let is_call = |key: &str| key == "Ref" || key.starts_with("Fn::");
            if passed.as_map().is_none() || passed.entries().any(|(key, _)| is_call(key)) {
                return Arguments::default();
            }
            let values = passed.entries().map(|(name, expression)| {
                let value = self.evaluate(expression, iteration, context);
                (name, value.unwrap_or_else(|| Value::hidden_parameter(name)))
            });
            Arguments::of_child(Some(&Value::map(values)))
        };
        Knowledge { certain: arguments(&self.certain), likely: arguments(&self.likely) }
    }

    /// Evaluates a small template whose only resource holds the expression, so that the planner's
    /// own rules apply, and nothing else in the user's template can get in the way.
    fn evaluate(
        &self,
        expression: &Node,
        iteration: &Iteration,
        context: &Context,
    ) -> Option<Value> {
        let json = expression.to_json();
        let has_condition = json.contains("Fn::If");
        let sections = [
            ("Parameters", true),
            ("Conditions", has_condition),
            ("Mappings", has_condition || json.contains("Fn::FindInMap")),
        ];
        let sections = sections.into_iter().filter(|(_, is_needed)| *is_needed);
        let sections =
            sections.filter_map(|(name, _)| Some((name, self.template.get(name)?.clone())));

        let properties = Node::map([("Value", expression.clone())]);
        let resource = [("Type", Node::string("Custom::Value")), ("Properties", properties)];
        let mut resources = Node::map([("HotdropValue", Node::map(resource))]);
        for (depth, (identifier, item)) in iteration.iter().enumerate().rev() {
            let arguments =
                [Node::string(*identifier), Node::list([Node::string(item)]), resources];
            resources = Node::map([(format!("{LOOP_PREFIX}Loop{depth}"), Node::list(arguments))]);
        }
        let own = [("Transform", Node::string(LANGUAGE_EXTENSIONS)), ("Resources", resources)];
        let stack = hotdrop_evaluate::evaluate(&Node::map(sections.chain(own)), context).ok()?;
        let resource =
            stack.resources.get("HotdropValue").filter(|_| stack.unknown_macros.is_empty());
        Some(resource?.properties.get("Value").cloned().unwrap_or_default())
    }
}

/// The entries of a template's `Transform`.
pub(super) fn transforms(template: &Node) -> &[Node] {
    template.get("Transform").map_or(&[], Node::one_or_many)
}

/// Text that is final, and that a message may show.
pub(super) fn text_of(value: &Value) -> Option<String> {
    let is_usable = !value.is_secret() && !value.has_dynamic_reference();
    value.as_str().filter(|_| is_usable).map(str::to_owned)
}
