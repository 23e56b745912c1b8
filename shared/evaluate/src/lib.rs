//! Parameters, conditions and intrinsic functions, with unknown as a value.
//!
//! [`evaluate`] needs no facts about a deployed stack. What it cannot know stays a [`Symbol`], in a
//! form that does not depend on spelling, so two templates can be compared as they are. Only a value
//! that must be written goes through [`resolve`]. A value is right or unknown, never a guess.

mod context;
mod error;
mod stack;
mod value;

pub use context::{Context, Place, Wanted};
pub use error::{Error, Problem};
use hotdrop_template::Node;
pub use stack::{Enabled, Macro, Output, Parameter, Properties, Resource, SamOrigin, Stack};
pub use value::{Function, Reference, Symbol, Text, Unknown, Value};

/// Evaluates a whole template, after applying the LanguageExtensions and Serverless transforms.
pub fn evaluate(_template: &Node, _context: &Context) -> Result<Stack, Error> {
    unimplemented!()
}

/// The template with every `Fn::ForEach` written out, and nothing else changed.
pub fn expand_loops(_template: &Node, _context: &Context) -> Result<Node, Error> {
    unimplemented!()
}

/// What [`resolve`] may ask. `None` leaves the symbol unknown. Answers are taken as they are.
pub trait Lookup {
    /// A resource's `Ref` or attribute: see [`attribute`]. A nested stack's is `Outputs.<Name>`.
    fn resource(&mut self, reference: &Reference) -> Option<Value>;
    fn export(&mut self, name: &str) -> Option<Value>;
    /// A pseudo parameter, such as `AWS::StackName`, that the context of the stack at `stack` lacked.
    fn pseudo(&mut self, _stack: &str, _name: &str) -> Option<Value> {
        None
    }
}

/// Substitutes what `lookup` knows and finishes the calls that waited for it.
///
/// It asks about every symbol, also after one had no answer, so one pass collects all questions.
pub fn resolve(_value: &Value, _lookup: &mut impl Lookup) -> Value {
    unimplemented!()
}

/// A resource's `Ref` (for no `name`) or attribute, where it follows from the physical id.
pub fn attribute(
    _resource_type: &str,
    _physical_id: &str,
    _name: Option<&str>,
    _properties: &Properties,
    _place: &Place,
) -> Option<String> {
    unimplemented!()
}
