//! Which transforms a template names, and which of them we do not know.

use hotdrop_template::{Kind, Node};

use crate::{Error, Include, Macro, Stack, error::malformed, evaluator::Evaluator, syntax::field};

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

/// Notes the unknown ones in `stack`.
pub(crate) fn read(template: &Node, stack: &mut Stack) -> Result<Transforms, Error> {
    let mut known = Transforms::default();
    let listed = field(template, "Transform")
        .map_or(&[][..], |section| section.as_list().unwrap_or(std::slice::from_ref(section)));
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
    find_inline_macros(template, &mut stack.unknown_macros);
    Ok(known)
}

fn name_of(node: &Node) -> Option<&str> {
    field(node, "Name").unwrap_or(node).as_str()
}

fn find_inline_macros(node: &Node, found: &mut Vec<Macro>) {
    match &node.kind {
        Kind::List(members) => members.iter().for_each(|member| find_inline_macros(member, found)),
        Kind::Map(entries) => {
            for (key, member) in entries {
                if key == "Fn::Transform" {
                    let name = name_of(member).unwrap_or(key).to_owned();
                    found.push(Macro { name, at: member.at });
                }
                find_inline_macros(member, found);
            }
        }
        _ => {}
    }
}

impl Evaluator<'_> {
    pub(crate) fn read_includes(&mut self, node: &Node) -> Result<(), Error> {
        if field(node, "Name").and_then(Node::as_str) == Some(INCLUDE)
            && let Some(written) = node.get_path(&["Parameters", "Location"])
        {
            let location = self.value(written)?;
            self.stack.includes.push(Include { written: written.clone(), location });
        }
        let items = node.as_list().unwrap_or_default();
        let mut members = items.iter().chain(node.entries().map(|(_, member)| member));
        members.try_for_each(|member| self.read_includes(member))
    }
}
