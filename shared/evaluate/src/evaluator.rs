//! The state of one evaluation, and the walk from a tree to a value.

use std::collections::{BTreeMap, HashMap};

use hotdrop_template::{Map, Node, Position};

use crate::{
    Context, Error, Function, Macro, Problem, Stack, Value, Wanted,
    calls::attempt,
    conditions::Condition,
    limits::{Budget, MAP_BYTES, MAX_DEPTH, SCALAR_BYTES, TOO_DEEP},
    names::Names,
    resources::set,
    syntax::{intrinsic, literal},
    transforms::Transforms,
};

/// Whether CloudFormation will evaluate the expression at hand. Only if it certainly will is a call
/// that fails an error, and a reference part of a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Certain,
    Possible,
    /// Switched off: only the names in it are checked.
    Never,
}

pub(crate) struct Evaluator<'c> {
    pub context: &'c Context,
    pub transforms: Transforms,
    /// The result so far.
    pub stack: Stack,
    pub budget: Budget,
    pub mappings: Value,
    pub conditions: HashMap<String, Condition>,
    /// The conditions being evaluated, outermost first.
    pub open_conditions: Vec<String>,
    pub names: Names,
    /// The resources that the one at hand certainly refers to.
    pub dependencies: Vec<(String, Position)>,
    pub reach: Reach,
    /// In `Conditions` or `Rules`.
    pub in_condition: bool,
    /// While this is set, only an exceeded limit is an error. Any other fault gives an unknown
    /// value.
    pub forgiving: bool,
    depth: usize,
}

impl<'c> Evaluator<'c> {
    pub fn new(context: &'c Context, transforms: Transforms, stack: Stack) -> Self {
        Self {
            context,
            transforms,
            forgiving: !stack.unknown_macros.is_empty(),
            stack,
            budget: Budget::default(),
            mappings: Value::Absent,
            conditions: HashMap::new(),
            open_conditions: Vec::new(),
            names: Names::default(),
            dependencies: Vec::new(),
            reach: Reach::Certain,
            in_condition: false,
            depth: 0,
        }
    }

    pub fn value(&mut self, node: &Node) -> Result<Value, Error> {
        self.descend(node, Self::value_unguarded)
    }

    pub fn values(&mut self, nodes: &[Node]) -> Result<Vec<Value>, Error> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            values.push(self.value(node)?);
        }
        Ok(values)
    }

    pub fn map(&mut self, entries: &Map) -> Result<Value, Error> {
        let mut evaluated = BTreeMap::new();
        for (key, node) in entries {
            self.budget.spend(key.len(), node.at)?;
            set(&mut evaluated, key, self.value(node)?);
        }
        Ok(Value::Map(evaluated))
    }

    /// Takes one step down the tree, within the limits, and turns a tolerable error into an unknown.
    pub fn descend(
        &mut self,
        node: &Node,
        step: fn(&mut Self, &Node) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        if self.depth >= MAX_DEPTH {
            return Err(TOO_DEEP.at(node.at));
        }
        self.depth += 1;
        let result = step(self, node);
        self.depth -= 1;
        match result {
            Err(error) if self.tolerates(&error.problem) => {
                Ok(Value::opaque("invalid", self.literal(node)?))
            }
            result => result,
        }
    }

    fn tolerates(&self, problem: &Problem) -> bool {
        match problem {
            Problem::TooLarge(_) => false,
            _ if self.forgiving => true,
            _ if self.reach != Reach::Never => false,
            // The transform may drop what is switched off before CloudFormation checks its names.
            Problem::UnknownReference(_)
            | Problem::UnknownResource(_)
            | Problem::UnknownCondition(_) => self.transforms.language_extensions,
            _ => true,
        }
    }

    fn value_unguarded(&mut self, node: &Node) -> Result<Value, Error> {
        if node.as_map().is_none() && node.as_list().is_none() {
            return self.literal(node);
        }
        self.budget.spend(SCALAR_BYTES, node.at)?;
        let Some(entries) = node.as_map() else {
            let mut members = self.values(node.as_list().unwrap_or_default())?;
            members.retain(|member| !member.is_absent());
            return Ok(Value::List(members));
        };
        if let Some((name, argument)) = intrinsic(node) {
            return self.intrinsic(name, argument);
        }
        if self.in_condition
            && entries.len() == 1
            && let Some(name) = entries.get("Condition")
        {
            return self.condition_named_by(name);
        }
        self.budget.spend(MAP_BYTES, node.at)?;
        let map = self.map(entries)?;
        let hides_a_call = entries.keys().any(|key| key.starts_with("Fn::"));
        Ok(if hides_a_call { Value::opaque("a function among other keys", map) } else { map })
    }

    pub fn literal(&mut self, node: &Node) -> Result<Value, Error> {
        let value = literal(node);
        self.budget.weigh(&value, node.at)?;
        Ok(value)
    }

    /// Finishes a call if it can, and else leaves it pending.
    pub fn call(
        &mut self,
        function: Function,
        arguments: Vec<Value>,
        at: Position,
    ) -> Result<Value, Error> {
        let result = match attempt(function, &arguments) {
            Ok(Some(result)) => result,
            Err(problem) if self.is_certain() || matches!(problem, Problem::TooLarge(_)) => {
                return Err(problem.at(at));
            }
            Ok(None) | Err(_) => Value::pending(function, arguments),
        };
        self.budget.weigh(&result, at)?;
        Ok(result)
    }

    pub fn is_certain(&self) -> bool {
        self.reach == Reach::Certain && !self.forgiving
    }

    pub fn within<T>(&mut self, reach: Reach, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.reach;
        self.reach = outer.max(reach);
        let result = work(self);
        self.reach = outer;
        result
    }

    pub fn forgivingly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.forgiving, true);
        let result = work(self);
        self.forgiving = outer;
        result
    }

    pub fn require_language_extensions(&self, feature: &str, at: Position) -> Result<(), Error> {
        if self.transforms.language_extensions {
            return Ok(());
        }
        Err(Problem::NeedsLanguageExtensions(feature.to_owned()).at(at))
    }

    /// Records that a transform will do something here that we cannot foresee.
    pub fn lose_sight(&mut self, name: &str, at: Position) {
        self.stack.unknown_macros.push(Macro { name: name.to_owned(), at });
    }

    /// Reads from the context, and notes that the template wanted it.
    pub fn input(&mut self, wanted: Wanted) -> Option<&'c Value> {
        let context = self.context;
        let value = match &wanted {
            Wanted::Ssm(name) => context.ssm.get(name),
            Wanted::StackOutput { stack, output } => {
                context.stack_outputs.get(&format!("{stack}/{output}"))
            }
        };
        if self.reach != Reach::Never {
            self.stack.wanted.insert(wanted);
        }
        value
    }
}
