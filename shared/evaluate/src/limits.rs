//! Bounds on the work that a template can cause. All lie above what CloudFormation takes.

use hotdrop_template::Position;

use crate::{Error, Problem, Symbol, Value};

/// How deeply values may nest, and conditions refer to conditions. It keeps recursion within a
/// thread's stack.
pub(crate) const MAX_DEPTH: usize = 256;
pub(crate) const MAX_TEXT_BYTES: usize = 2 << 20;
/// The most members of a list that is split from text.
pub(crate) const MAX_MEMBERS: usize = 100_000;
pub(crate) const MAX_RESOURCES: usize = 5_000;
const MAX_WORK_BYTES: usize = 64 << 20;

/// Roughly what a scalar and a map take in memory, beside their contents.
pub(crate) const SCALAR_BYTES: usize = 64;
pub(crate) const MAP_BYTES: usize = 512;

pub(crate) const TOO_DEEP: Problem = Problem::TooLarge("nesting (256 levels)");
pub(crate) const TOO_LONG: Problem = Problem::TooLarge("the length of a value (2 MiB)");
pub(crate) const TOO_MANY: Problem = Problem::TooLarge("the members of a list (100,000)");
pub(crate) const TOO_MANY_RESOURCES: Problem = Problem::TooLarge("resources (5,000)");
const TOO_MUCH: Problem = Problem::TooLarge("what it expands to (64 MiB)");

/// Counts the bytes that evaluation makes or reads, which bounds both its time and its memory.
#[derive(Default)]
pub(crate) struct Budget {
    spent: usize,
}

impl Budget {
    pub fn spend(&mut self, bytes: usize, at: Position) -> Result<(), Error> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > MAX_WORK_BYTES { Err(TOO_MUCH.at(at)) } else { Ok(()) }
    }

    /// Shared parts count each time, since whoever compares the value will visit them each time.
    pub fn weigh(&mut self, value: &Value, at: Position) -> Result<(), Error> {
        self.weigh_at_depth(value, 0, at)
    }

    pub fn copy(&mut self, value: &Value, at: Position) -> Result<Value, Error> {
        self.weigh(value, at)?;
        Ok(value.clone())
    }

    fn weigh_at_depth(&mut self, value: &Value, depth: usize, at: Position) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            return Err(TOO_DEEP.at(at));
        }
        self.spend(SCALAR_BYTES, at)?;
        let members = match value {
            Value::Absent => return Ok(()),
            Value::Text(text) => return self.spend(text.as_str().len(), at),
            Value::Map(entries) => {
                self.spend(MAP_BYTES, at)?;
                return entries.iter().try_for_each(|(key, member)| {
                    self.spend(key.len(), at)?;
                    self.weigh_at_depth(member, depth + 1, at)
                });
            }
            Value::List(members) => members,
            Value::Unknown(unknown) => match unknown.symbol() {
                Symbol::Call(_, arguments) => arguments,
                Symbol::Parameter(name) | Symbol::Pseudo { name, .. } => {
                    return self.spend(name.len(), at);
                }
                Symbol::Resource(reference) => {
                    let attribute = reference.attribute.as_ref().map_or(0, String::len);
                    return self.spend(reference.path.len() + attribute, at);
                }
            },
        };
        members.iter().try_for_each(|member| self.weigh_at_depth(member, depth + 1, at))
    }
}
