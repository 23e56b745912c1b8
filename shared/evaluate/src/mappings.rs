//! `Fn::FindInMap`.

use hotdrop_template::Node;

use crate::{
    Error, Function, Problem, Value,
    evaluator::{Evaluator, Reach},
    limits::SCALAR_BYTES,
    syntax::{field, malformed_argument},
};

impl Evaluator<'_> {
    pub(crate) fn find_in_map(&mut self, argument: &Node) -> Result<Value, Error> {
        let malformed = || {
            let expected = "a list of a mapping, two keys and perhaps a `DefaultValue`";
            malformed_argument("Fn::FindInMap", expected, argument)
        };
        let (path, default) = match argument.as_list() {
            Some(path @ [_, _, _]) => (path, None),
            Some([path @ .., last]) if path.len() == 3 => {
                self.require_language_extensions("DefaultValue", last.at)?;
                (path, Some(field(last, "DefaultValue").ok_or_else(malformed)?))
            }
            _ => return Err(malformed()),
        };
        if let Some(name) = path.first().and_then(Node::as_str)
            && self.mappings.get(name).is_none()
        {
            return Err(Problem::UnknownMapping(name.to_owned()).at(argument.at));
        }
        let keys = self.values(path)?;
        // The default is not always used, so a call in it that fails is not always an error.
        let default = default
            .map(|node| self.within(Reach::Possible, |this| this.value(node)))
            .transpose()?;
        self.budget.spend(breadth(&self.mappings, &keys) * SCALAR_BYTES, argument.at)?;
        let found = match find(&self.mappings, &keys, default.as_ref()) {
            Ok(found) => found,
            Err(problem) if self.is_certain() => return Err(problem.at(argument.at)),
            Err(_) => Value::opaque("Fn::FindInMap", Value::List(keys)),
        };
        self.budget.weigh(&found, argument.at)?;
        Ok(found)
    }
}

/// With unknown keys, the result holds just the entries that they may select, so that a change to
/// one of those is a change, and a change to another is not.
pub(crate) fn find(
    table: &Value,
    keys: &[Value],
    default: Option<&Value>,
) -> Result<Value, Problem> {
    let open: Vec<_> = keys.iter().filter(|key| key.as_str().is_none()).cloned().collect();
    let found = match (narrow(table, keys), default) {
        (Some(found), _) if open.is_empty() => found,
        (Some(candidates), _) => {
            let arguments = [candidates, Value::List(open)].into_iter().chain(default.cloned());
            Value::pending(Function::Find, arguments.collect())
        }
        (None, Some(default)) => default.clone(),
        (None, None) => {
            let reason = "finds no entry for its keys";
            return Err(Problem::Call { function: "Fn::FindInMap", reason });
        }
    };
    Ok(found.secret_if(keys.iter().any(Value::is_secret)))
}

fn narrow(table: &Value, keys: &[Value]) -> Option<Value> {
    let Some((key, rest)) = keys.split_first() else { return Some(table.clone()) };
    if let Some(key) = key.as_str() {
        return narrow(table.get(key)?, rest);
    }
    let rows = table.as_map()?.iter();
    Some(Value::map(rows.filter_map(|(key, row)| Some((key, narrow(row, rest)?)))))
}

/// How many entries `narrow` visits.
fn breadth(table: &Value, keys: &[Value]) -> usize {
    let (Some((key, rest)), Some(rows)) = (keys.split_first(), table.as_map()) else { return 1 };
    1 + match key.as_str() {
        Some(key) => rows.get(key).map_or(0, |row| breadth(row, rest)),
        None => rows.values().map(|row| breadth(row, rest)).sum(),
    }
}
