//! Environment variables. Only those that change are looked up.

use std::collections::BTreeMap;

use hotdrop_evaluate::{Properties, Value};

use crate::{
    Variable,
    compare::{Draft, Modified},
    resolver::{Gap, Resolver, plain_text},
    resources::shape,
};

/// The variables by name, with their values still symbolic.
pub fn variables(environment: &Value, resolver: &mut Resolver<'_>) -> Result<Properties, Gap> {
    let environment = resolver.outline(environment)?;
    let [variables] = shape::members(&environment, ["Variables"])?;
    match resolver.outline(variables)? {
        Value::Absent => Ok(Properties::new()),
        Value::Map(variables) => Ok(variables),
        _ => Err(Gap::invalid("a map of `Variables`")),
    }
}

pub fn changed(change: &Modified<'_>, draft: &mut Draft<'_>) -> Option<BTreeMap<String, Variable>> {
    let before = change.before("Environment").get("Variables");
    let after = variables(change.after("Environment"), &mut draft.resolver);
    let mut environment = BTreeMap::new();
    for (name, value) in draft.accept("Environment", after)? {
        let is_unchanged = before.and_then(|before| before.get(&name)) == Some(&value)
            && draft.resolver.check_current(&value).is_ok();
        let variable = if is_unchanged {
            let fallback = plain_text(&value).filter(|_| !draft.resolver.model.doubts(&value));
            Some(Variable::Keep { fallback: fallback.map(Into::into) })
        } else {
            let text = draft.resolver.text(&value);
            match draft.accept(&format!("Environment.Variables.{name}"), text) {
                Some(text) => text.map(|text| Variable::Set(text.into())),
                None => Some(Variable::Keep { fallback: None }),
            }
        };
        environment.extend(variable.map(|variable| (name, variable)));
    }
    Some(environment)
}
