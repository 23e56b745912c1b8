//! `Fn::ToJsonString`. It reads the tree, since values keep neither key order nor scalar types.

use hotdrop_template::{Kind, Node};

use crate::{
    Error, Function, Value,
    calls::{Attempt, attempt},
    evaluator::Evaluator,
    syntax::intrinsic,
};

impl Evaluator<'_> {
    pub(crate) fn json(&mut self, node: &Node) -> Result<Value, Error> {
        self.descend(node, Self::json_unguarded)
    }

    fn json_unguarded(&mut self, node: &Node) -> Result<Value, Error> {
        let (open, members, close) = match (&node.kind, intrinsic(node)) {
            (_, Some(("Fn::If", argument))) => return self.choose(argument, Self::json),
            (_, Some(_)) => {
                let result = self.value(node)?;
                return self.call(Function::Json, vec![result], node.at);
            }
            (Kind::String(text), _) => return Ok(quoted(text)),
            (Kind::List(members), _) => {
                let members = members.iter().map(|member| self.json(member));
                ("[", members.collect::<Result<_, _>>()?, "]")
            }
            (Kind::Map(entries), _) => {
                let mut members = Vec::new();
                for (key, member) in entries {
                    let json = self.json(member)?;
                    if !json.is_absent() {
                        let parts = vec![quoted(key), ":".into(), json];
                        members.push(self.call(Function::Concat, parts, member.at)?);
                    }
                }
                ("{", members, "}")
            }
            _ => return self.value(node),
        };
        let inside = self.call(Function::Join, vec![",".into(), Value::list(members)], node.at)?;
        self.call(Function::Concat, vec![open.into(), inside, close.into()], node.at)
    }
}

/// JSON writers differ in how they escape anything beyond ASCII and the common control characters.
fn quoted(text: &str) -> Value {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t')) {
        serde_json::Value::from(text).to_string().into()
    } else {
        Value::opaque("Fn::ToJsonString", text.into())
    }
}

/// What another function gave. The transform runs before some results exist, so it is not certain
/// that it escapes them, or that a number stays one.
pub(crate) fn of_result(value: &Value) -> Attempt {
    let is_plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
    match value {
        Value::Absent => Ok(Some(Value::Absent)),
        Value::Text(text) if !text.bare && text.as_str().bytes().all(is_plain) => {
            attempt(Function::Concat, &["\"".into(), value.clone(), "\"".into()])
        }
        Value::List(members) => {
            let members: Result<Option<_>, _> = members.iter().map(of_result).collect();
            let Some(members) = members? else { return Ok(None) };
            match attempt(Function::Join, &[",".into(), Value::List(members)])? {
                Some(inside) => attempt(Function::Concat, &["[".into(), inside, "]".into()]),
                None => Ok(None),
            }
        }
        _ => Ok(None),
    }
}
