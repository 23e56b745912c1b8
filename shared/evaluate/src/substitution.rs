//! `Fn::Sub`.

use std::collections::HashMap;

use hotdrop_template::Node;

use crate::{
    Error, Function, Value,
    evaluator::Evaluator,
    limits::SCALAR_BYTES,
    syntax::{intrinsic, malformed_argument},
};

enum Piece<'t> {
    Text(&'t str),
    Variable(&'t str),
    /// A `${` that is neither a variable nor an escape.
    Odd(&'t str),
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (piece, after) = if let Some(after) = rest.strip_prefix("${!") {
            (Piece::Text("${"), after)
        } else if let Some(opened) = rest.strip_prefix("${") {
            match opened.split_once('}').map(|(name, after)| (name, name.trim(), after)) {
                Some((name, trimmed, after)) if trimmed.is_empty() || trimmed.starts_with('!') => {
                    (Piece::Odd(name), after)
                }
                Some((_, name, after)) => (Piece::Variable(name), after),
                None => (Piece::Odd(rest), ""),
            }
        } else if rest.is_empty() {
            return None;
        } else {
            let (text, after) = rest.split_at(rest.find("${").unwrap_or(rest.len()));
            (Piece::Text(text), after)
        };
        rest = after;
        Some(piece)
    })
}

impl Evaluator<'_> {
    pub(crate) fn substitute(&mut self, argument: &Node) -> Result<Value, Error> {
        let expected = "text, or a list of text and a map of variables";
        let malformed = || malformed_argument("Fn::Sub", expected, argument);
        let (source, variables) = match argument.as_list() {
            None => (argument, None),
            Some([source]) => (source, None),
            Some([source, variables]) => (source, Some(variables)),
            Some(_) => return Err(malformed()),
        };
        let pattern = self.value(source)?;
        let mut bound = HashMap::new();
        if let Some(variables) = variables {
            if intrinsic(variables).is_some() {
                return self.unseen_substitution(pattern, Some(variables), argument);
            }
            for (name, node) in variables.as_map().ok_or_else(malformed)? {
                bound.insert(name.as_str(), self.value(node)?);
            }
        }
        // Only LanguageExtensions is known to take a function in place of the text.
        let is_taken = intrinsic(source).is_none() || self.transforms.language_extensions;
        let text = match &pattern {
            Value::Text(text) if is_taken && !pattern.is_secret() => text.as_str(),
            Value::Text(_) | Value::Unknown(_) if intrinsic(source).is_some() => {
                return self.unseen_substitution(pattern, None, argument);
            }
            _ => return Err(malformed()),
        };
        let mut parts = Vec::new();
        for piece in pieces(text) {
            self.budget.spend(SCALAR_BYTES, source.at)?;
            parts.push(match piece {
                Piece::Text(text) => Value::text(text),
                Piece::Odd(text) => Value::opaque("Fn::Sub", text.into()),
                Piece::Variable(name) => match bound.get(name) {
                    Some(value) => self.budget.copy(value, source.at)?,
                    None => self.dotted(name, source)?,
                },
            });
        }
        self.call(Function::Concat, parts, argument.at)
    }

    /// The value of an `Fn::Sub` whose text or variables are not known, and which may therefore
    /// refer to anything.
    fn unseen_substitution(
        &mut self,
        pattern: Value,
        variables: Option<&Node>,
        argument: &Node,
    ) -> Result<Value, Error> {
        self.lose_sight("Fn::Sub", argument.at);
        let variables = variables.map(|node| self.value(node)).transpose()?.unwrap_or_default();
        Ok(Value::opaque("Fn::Sub", Value::list([pattern, variables])))
    }
}
