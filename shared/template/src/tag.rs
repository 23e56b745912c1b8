//! What a YAML tag means.

use crate::{Error, Kind, Node, Position};

/// Those whose long form is `Fn::<name>`.
const FUNCTIONS: [&str; 25] = [
    "And",
    "Base64",
    "Cidr",
    "Contains",
    "EachMemberEquals",
    "EachMemberIn",
    "Equals",
    "FindInMap",
    "GetAtt",
    "GetAZs",
    "GetStackOutput",
    "If",
    "ImportValue",
    "Join",
    "Length",
    "Not",
    "Or",
    "RefAll",
    "Select",
    "Split",
    "Sub",
    "ToJsonString",
    "Transform",
    "ValueOf",
    "ValueOfAll",
];

pub(crate) enum Tag {
    /// A short form, with the key of its long form.
    Intrinsic(String),
    /// A scalar is a string, whatever it looks like.
    Text,
    /// A scalar is what it looks like, even in quotes.
    Typed,
    /// Valid YAML that CloudFormation refuses. The value is read as if it had no tag.
    Refused,
}

impl Tag {
    pub(crate) fn read(tag: &saphyr_parser::Tag, at: Position) -> Result<Self, Error> {
        match (tag.is_yaml_core_schema(), tag.handle.as_str(), tag.suffix.as_str()) {
            (true, _, "str") | (_, "", "!") => Ok(Self::Text),
            (true, _, "int" | "float" | "bool" | "null" | "map" | "seq") => Ok(Self::Typed),
            (true, _, "binary" | "omap" | "pairs" | "set" | "timestamp") => Ok(Self::Refused),
            (_, "!", name @ ("Ref" | "Condition")) => Ok(Self::Intrinsic(name.to_owned())),
            (_, "!", name) if FUNCTIONS.contains(&name) => {
                Ok(Self::Intrinsic(format!("Fn::{name}")))
            }
            // The message leaves out the tag, which may be a password that starts with `!`.
            _ => Err(Error::syntax(
                at,
                "CloudFormation has no such tag; check its spelling, or quote a value that starts with `!`",
            )),
        }
    }
}

pub(crate) fn long_form(key: String, mut argument: Node) -> Node {
    let at = argument.at;
    // An attribute may have dots of its own: `Child.Outputs.Url`.
    if key == "Fn::GetAtt"
        && let Some((resource, attribute)) = argument.as_str().and_then(|text| text.split_once('.'))
    {
        argument.kind =
            Kind::List([resource, attribute].map(|part| Node::string(part).placed(at)).into());
    }
    Node::map([(key, argument)]).placed(at)
}
