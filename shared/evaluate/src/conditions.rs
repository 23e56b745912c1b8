//! `Conditions`, `Rules`, and the functions that only they may use.

use std::collections::BTreeSet;

use hotdrop_template::{Node, Position};

use crate::{
    Enabled, Error, Function, Problem, Value,
    error::malformed,
    evaluator::{Evaluator, Reach},
    names::showable,
    syntax::{arguments, field, malformed_argument, section},
};

pub(crate) enum Condition {
    Waiting(Node),
    Open,
    Done(Value),
}

impl Enabled {
    pub(crate) fn reach(&self) -> Reach {
        match self {
            Self::Yes => Reach::Certain,
            Self::Unknown(_) => Reach::Possible,
            Self::No => Reach::Never,
        }
    }
}

impl Evaluator<'_> {
    /// Evaluates the `Condition` of a resource or an output.
    pub(crate) fn enabled(&mut self, definition: &Node) -> Result<Enabled, Error> {
        let Some(name) = field(definition, "Condition") else { return Ok(Enabled::Yes) };
        let condition = self.descend(name, Self::condition_named_by)?;
        Ok(match condition.as_bool() {
            Some(true) => Enabled::Yes,
            Some(false) => Enabled::No,
            None => Enabled::Unknown(condition),
        })
    }

    /// `Fn::If`, with `branch` to evaluate either side.
    pub(crate) fn choose(
        &mut self,
        argument: &Node,
        branch: fn(&mut Self, &Node) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        let [name, yes, no] =
            arguments("Fn::If", "a list of a condition and two values", argument)?;
        let condition = self.condition_named_by(name)?;
        if let Some(truth) = condition.as_bool() {
            let (taken, other) = if truth { (yes, no) } else { (no, yes) };
            self.within(Reach::Never, |this| this.value(other))?;
            return branch(self, taken);
        }
        let yes = self.within(Reach::Possible, |this| branch(this, yes))?;
        let no = self.within(Reach::Possible, |this| branch(this, no))?;
        self.call(Function::If, vec![condition, yes, no], argument.at)
    }

    pub(crate) fn condition_named_by(&mut self, source: &Node) -> Result<Value, Error> {
        let name = self.value(source)?;
        match &name {
            // In a rule, `Fn::If` takes the test itself.
            _ if self.in_condition && source.as_map().is_some() && name.as_bool().is_some() => {
                Ok(name)
            }
            Value::Text(text) if self.conditions.contains_key(text.as_str()) => {
                self.condition(text.as_str(), source.at)
            }
            Value::Text(text) => {
                Err(Problem::UnknownCondition(showable(text.as_str(), source)).at(source.at))
            }
            Value::Unknown(_) if source.as_map().is_some() => {
                if !self.in_condition {
                    self.lose_sight("Condition", source.at);
                }
                Ok(Value::opaque("Condition", name))
            }
            _ => Err(malformed("a condition's name", "text", source.at)),
        }
    }

    pub(crate) fn condition(&mut self, name: &str, at: Position) -> Result<Value, Error> {
        let Some(state) = self.conditions.get_mut(name) else {
            return Err(Problem::UnknownCondition(name.to_owned()).at(at));
        };
        if let Condition::Done(value) = state {
            return self.budget.copy(value, at);
        }
        let Condition::Waiting(definition) = std::mem::replace(state, Condition::Open) else {
            self.budget.spend(self.open_conditions.iter().map(String::len).sum(), at)?;
            let circle = self.open_conditions.iter().skip_while(|open| *open != name);
            return Err(Problem::Cycle(circle.cloned().chain([name.to_owned()]).collect()).at(at));
        };
        self.open_conditions.push(name.to_owned());
        let result = self.test(&definition);
        self.open_conditions.pop();
        let state = match &result {
            Ok(value) => Condition::Done(self.budget.copy(value, at)?),
            Err(_) => Condition::Waiting(definition),
        };
        self.conditions.insert(name.to_owned(), state);
        result
    }

    /// A condition comes to the same wherever it is first used.
    fn test(&mut self, definition: &Node) -> Result<Value, Error> {
        let outer = (self.reach, self.in_condition);
        (self.reach, self.in_condition) = (Reach::Possible, true);
        let result = self.descend(definition, Self::truth);
        (self.reach, self.in_condition) = outer;
        result
    }

    fn truth(&mut self, node: &Node) -> Result<Value, Error> {
        let value = self.value(node)?;
        if value.as_bool().is_some() || value.as_symbol().is_some() {
            return Ok(value);
        }
        Err(malformed("a condition", "true or false", node.at))
    }

    pub(crate) fn condition_function(
        &mut self,
        name: &str,
        argument: &Node,
    ) -> Result<Value, Error> {
        let (function, count, expected) = match name {
            "Fn::And" => (Function::And, 1..=usize::MAX, "a list of conditions"),
            "Fn::Or" => (Function::Or, 1..=usize::MAX, "a list of conditions"),
            "Fn::Not" => (Function::Not, 1..=1, "a list of one condition"),
            "Fn::Equals" => {
                return self.fixed::<2>(Function::Equals, name, "a list of two values", argument);
            }
            "Fn::Contains" | "Fn::EachMemberEquals" | "Fn::EachMemberIn" => {
                return self.membership(name, argument);
            }
            // `Fn::RefAll`, `Fn::ValueOf` and `Fn::ValueOfAll` read the account.
            _ => return self.unknown_function(name, argument),
        };
        let terms = argument.as_list().filter(|terms| count.contains(&terms.len()));
        let terms = terms.ok_or_else(|| malformed_argument(name, expected, argument))?;
        let terms = terms.iter().map(|term| self.truth(term)).collect::<Result<_, _>>()?;
        self.call(function, terms, argument.at)
    }

    fn membership(&mut self, name: &str, argument: &Node) -> Result<Value, Error> {
        let [list, other] = arguments(name, "a list of two values", argument)?;
        let (list, other) = (self.value(list)?, self.value(other)?);
        let decided = texts(&list).and_then(|members| match name {
            "Fn::Contains" => Some(members.contains(other.as_str()?)),
            "Fn::EachMemberEquals" => {
                other.as_str().map(|other| members.iter().all(|member| *member == other))
            }
            _ => Some(members.is_subset(&texts(&other)?)),
        });
        Ok(decided.map_or_else(|| Value::opaque(name, Value::list([list, other])), Value::from))
    }

    pub(crate) fn check_rules(&mut self, template: &Node) -> Result<(), Error> {
        for (name, rule) in section(template, "Rules")? {
            let assertions =
                field(rule, "Assertions").and_then(Node::as_list).ok_or_else(|| {
                    malformed(
                        format!("rule `{name}`"),
                        "a map with a list of `Assertions`",
                        rule.at,
                    )
                })?;
            let applies = match field(rule, "RuleCondition") {
                Some(condition) => self.test(condition)?.as_bool(),
                None => Some(true),
            };
            let mut undecided = false;
            for assertion in assertions {
                let test = field(assertion, "Assert").ok_or_else(|| {
                    malformed("an assertion", "a map with `Assert`", assertion.at)
                })?;
                match (applies, self.test(test)?.as_bool()) {
                    (Some(false), _) | (_, Some(true)) => {}
                    (Some(true), Some(false)) => {
                        let description = field(assertion, "AssertDescription")
                            .and_then(Node::as_str)
                            .map(Into::into);
                        return Err(Problem::Rule { rule: name.clone(), description }.at(test.at));
                    }
                    _ => undecided = true,
                }
            }
            if undecided {
                self.stack.undecided_rules.push(name.clone());
            }
        }
        Ok(())
    }
}

fn texts(list: &Value) -> Option<BTreeSet<&str>> {
    list.as_list()?.iter().map(Value::as_str).collect()
}
