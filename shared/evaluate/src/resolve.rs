//! Turning a symbolic value into the one that CloudFormation would use.

use crate::{Function, Reference, Symbol, Value, calls::attempt};

/// What [`resolve`] may ask. `None` leaves the symbol unknown. Answers are taken as they are.
pub trait Lookup {
    /// A resource's `Ref` or attribute: see [`crate::attribute`]. A nested stack's attributes are
    /// named `Outputs.<Name>`.
    fn resource(&mut self, reference: &Reference) -> Option<Value>;

    fn export(&mut self, name: &str) -> Option<Value>;

    /// A pseudo parameter, such as `AWS::StackName`, that the context of the stack at `stack` lacked.
    fn pseudo(&mut self, _stack: &str, _name: &str) -> Option<Value> {
        None
    }
}

/// Substitutes what `lookup` knows and finishes the calls that waited for it. A call that fails
/// stays unknown.
///
/// It goes on after a question that has no answer, so one pass collects all that can be asked.
pub fn resolve(value: &Value, lookup: &mut impl Lookup) -> Value {
    let unknown = match value {
        Value::Absent | Value::Text(_) => return value.clone(),
        Value::List(members) => {
            return Value::list(members.iter().map(|member| resolve(member, lookup)));
        }
        Value::Map(entries) => {
            return Value::map(entries.iter().map(|(key, member)| (key, resolve(member, lookup))));
        }
        Value::Unknown(unknown) => unknown,
    };
    let answer = match unknown.symbol() {
        Symbol::Resource(reference) => lookup.resource(reference),
        Symbol::Pseudo { stack, name } => lookup.pseudo(stack, name),
        Symbol::Parameter(_) => None,
        Symbol::Call(function, arguments) => finish(*function, arguments, lookup),
    };
    answer.map_or_else(|| value.clone(), |answer| answer.secret_if(unknown.is_marked()))
}

fn finish(function: Function, arguments: &[Value], lookup: &mut impl Lookup) -> Option<Value> {
    let arguments: Vec<_> = match (function, arguments) {
        // No answer could finish it.
        (Function::Opaque, _) => return None,
        (Function::If, [condition, yes, no]) => {
            let condition = resolve(condition, lookup);
            match condition.as_bool() {
                Some(truth) => return Some(resolve(if truth { yes } else { no }, lookup)),
                None => vec![condition, resolve(yes, lookup), resolve(no, lookup)],
            }
        }
        (Function::Select | Function::Length, _) => {
            arguments.iter().map(|argument| resolve_keeping_gaps(argument, lookup)).collect()
        }
        _ => arguments.iter().map(|argument| resolve(argument, lookup)).collect(),
    };
    let finished = match (function, arguments.as_slice()) {
        (Function::ImportValue, [name]) => {
            let export = name.as_str().and_then(|name| lookup.export(name));
            export.map(|export| export.secret_if(name.is_secret()))
        }
        _ => attempt(function, &arguments).ok().flatten(),
    };
    Some(finished.unwrap_or_else(|| Value::pending(function, arguments)))
}

fn resolve_keeping_gaps(value: &Value, lookup: &mut impl Lookup) -> Value {
    match value {
        Value::List(members) => {
            Value::List(members.iter().map(|member| resolve(member, lookup)).collect())
        }
        _ => resolve(value, lookup),
    }
}
