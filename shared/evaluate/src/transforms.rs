//! Which transforms a template names, and which of them we do not know.

use hotdrop_template::{Kind, Node};

use crate::{
    Error, Include, Macro, Scope, Stack,
    error::malformed,
    evaluator::Evaluator,
    includes::{Step, TRANSFORM_CALL},
    syntax::field,
};

pub const INCLUDE: &str = "AWS::Include";
pub const LANGUAGE_EXTENSIONS: &str = "AWS::LanguageExtensions";
pub const SERVERLESS: &str = "AWS::Serverless-2016-10-31";

#[derive(Clone, Copy, Default)]
pub(crate) struct Transforms {
    pub language_extensions: bool,
    pub serverless: bool,
    /// LanguageExtensions runs first and replaces what it can, so SAM sees values, not calls.
    pub serverless_sees_values: bool,
}

/// Notes the unknown ones, and each `AWS::Include`, in `stack`.
pub(crate) fn read(template: &Node, stack: &mut Stack) -> Result<Transforms, Error> {
    let mut known = Transforms::default();
    let listed = field(template, "Transform").map_or(&[][..], Node::one_or_many);
    for node in listed {
        let name = name_of(node)
            .ok_or_else(|| malformed("`Transform`", "a name or a list of names", node.at))?;
        match name {
            LANGUAGE_EXTENSIONS => known.language_extensions = true,
            SERVERLESS => {
                known.serverless = true;
                known.serverless_sees_values = known.language_extensions;
            }
            _ => stack.unknown_macros.push(Macro { name: name.to_owned(), at: node.at }),
        }
    }
    find_calls(template, &mut Vec::new(), stack);
    Ok(known)
}

fn name_of(node: &Node) -> Option<&str> {
    field(node, "Name").unwrap_or(node).as_str()
}

/// The `Location`, if this is the `Name` and `Parameters` of an `AWS::Include`.
fn included_by(call: &Node) -> Option<&Node> {
    call.get("Name").filter(|name| name.as_str() == Some(INCLUDE))?;
    call.get_path(&["Parameters", "Location"])
}

fn find_calls<'t>(node: &'t Node, steps: &mut Vec<Step<&'t str>>, stack: &mut Stack) {
    match &node.kind {
        Kind::List(members) => {
            for (index, member) in members.iter().enumerate() {
                steps.push(Step::Index(index));
                find_calls(member, steps, stack);
                steps.pop();
            }
        }
        Kind::Map(entries) => {
            for (key, member) in entries {
                if key == "Name" {
                    stack.includes.extend(included_by(node).map(|at| Include::new(at, steps)));
                } else if key == TRANSFORM_CALL
                    && (included_by(member).is_none() || Scope::of(steps) == Scope::Template)
                {
                    let name = name_of(member).unwrap_or(key).to_owned();
                    stack.unknown_macros.push(Macro { name, at: member.at });
                }
                steps.push(Step::Key(key));
                find_calls(member, steps, stack);
                steps.pop();
            }
        }
        _ => {}
    }
}

impl Evaluator<'_> {
    pub(crate) fn locate_includes(&mut self) -> Result<(), Error> {
        let mut includes = std::mem::take(&mut self.stack.includes);
        for include in &mut includes {
            include.location = self.forgivingly(|this| this.value(&include.written))?;
        }
        self.stack.includes = includes;
        Ok(())
    }

    /// Whether a file that is not at hand fills a part of this resource.
    pub(crate) fn has_include(&self, id: &str) -> bool {
        let mut scopes = self.stack.includes.iter().map(|include| &include.scope);
        scopes.any(|scope| matches!(scope, Scope::Resource(owner) if owner == id))
    }
}
