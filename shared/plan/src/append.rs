//! The `append-only` strategy: a stack gains what a template has and it lacks, and keeps the rest.

use std::collections::BTreeSet;

use hotdrop_evaluate::{LANGUAGE_EXTENSIONS, LOOP_PREFIX, SERVERLESS};
use hotdrop_protocol::release::TemplateFile;
use hotdrop_template::{Kind, Map, Node};

use crate::{PlanError, model::parse, references};

const ALWAYS_ADDED: [&str; 3] = ["Mappings", "Resources", "Outputs"];
const ADDED_IF_NEEDED: [&str; 2] = ["Parameters", "Conditions"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Appended {
    /// `None` if there is nothing to add.
    pub template: Option<TemplateFile>,
    /// Such as `Resources.Subnet`.
    pub added: Vec<String>,
    /// What the new template writes differently or lacks, such as `Resources.Vpc` or `Globals`.
    pub left: Vec<String>,
}

/// One entry of a section.
struct Addition<'a> {
    section: &'static str,
    name: &'a str,
    node: &'a Node,
}

pub fn append_only(current: &TemplateFile, new: &TemplateFile) -> Result<Appended, PlanError> {
    let (mut template, wanted) = (parse_sections(current)?, parse_sections(new)?);
    let left = left_as_it_is(&template, &wanted);
    let additions = additions(&template, &wanted);
    let mut added = Vec::new();
    for Addition { section, name, node } in additions {
        let entry = format!("{section}.{name}");
        if let Some(transform) = lacking_transform(&template, name, node) {
            return Err(PlanError::NeedsTransform {
                file: new.name.clone(),
                line: node.at.line,
                entry,
                transform,
            });
        }
        insert(&mut template, section, name, node);
        added.push(entry);
    }
    let name = current.name.clone();
    let template = match (!added.is_empty()).then(|| template.to_text()).transpose() {
        Ok(text) => text.map(|text| TemplateFile { name, text: text.into() }),
        Err(error) => return Err(PlanError::Syntax { file: name, error }),
    };
    Ok(Appended { template, added, left })
}

fn parse_sections(file: &TemplateFile) -> Result<Node, PlanError> {
    let template = parse(file)?;
    let misshapen = |what: String, node: &Node| {
        Err(PlanError::Shape { file: file.name.clone(), line: node.at.line.max(1), what })
    };
    if template.get("Resources").and_then(Node::as_map).is_none() {
        return misshapen("`Resources`".to_owned(), template.get("Resources").unwrap_or(&template));
    }
    for section in ALWAYS_ADDED.into_iter().chain(ADDED_IF_NEEDED) {
        if let Some(node) =
            template.get(section).filter(|node| node.as_map().is_none() && !node.is_null())
        {
            return misshapen(format!("`{section}`"), node);
        }
    }
    Ok(template)
}

fn entries<'a>(
    template: &'a Node,
    section: &str,
) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
    template.get(section).into_iter().flat_map(Node::entries)
}

fn additions<'a>(current: &Node, wanted: &'a Node) -> Vec<Addition<'a>> {
    let lacking = |section: &'static str| {
        let entries = entries(wanted, section)
            .filter(move |(name, _)| current.get_path(&[section, name]).is_none());
        entries.map(move |(name, node)| Addition { section, name, node })
    };
    let main: Vec<_> = ALWAYS_ADDED.into_iter().flat_map(lacking).collect();

    let mut needed = BTreeSet::new();
    let mut unread: Vec<&Node> = main.iter().map(|addition| addition.node).collect();
    while let Some(node) = unread.pop() {
        needed.extend(references::names(node).into_iter().map(|name| ("Parameters", name)));
        for name in references::conditions(node) {
            let is_lacking = current.get_path(&["Conditions", &name]).is_none();
            let condition = wanted.get_path(&["Conditions", &name]).filter(|_| is_lacking);
            if needed.insert(("Conditions", name)) {
                unread.extend(condition);
            }
        }
    }
    let supporting = ADDED_IF_NEEDED.into_iter().flat_map(lacking);
    let supporting = supporting
        .filter(|addition| needed.contains(&(addition.section, addition.name.to_owned())));
    supporting.chain(main).collect()
}

fn left_as_it_is(current: &Node, wanted: &Node) -> Vec<String> {
    let has_entries =
        |section: &str| ALWAYS_ADDED.contains(&section) || ADDED_IF_NEEDED.contains(&section);
    let mut left = Vec::new();
    for (section, node) in current.entries() {
        if has_entries(section) {
            let differing = node
                .entries()
                .filter(|(name, node)| wanted.get_path(&[section, name]) != Some(node));
            left.extend(differing.map(|(name, _)| format!("{section}.{name}")));
        } else if wanted.get(section) != Some(node) {
            left.push(section.to_owned());
        }
    }
    let not_added = wanted
        .entries()
        .filter(|(section, _)| !has_entries(section) && current.get(section).is_none());
    left.extend(not_added.map(|(section, _)| section.to_owned()));
    left
}

/// Adding a transform could change what is there already, so an entry that needs one is refused.
fn lacking_transform(current: &Node, name: &str, node: &Node) -> Option<&'static str> {
    let is_extension = |key: &str| {
        key.starts_with(LOOP_PREFIX) || matches!(key, "Fn::Length" | "Fn::ToJsonString")
    };
    let mut uses_extensions = is_extension(name);
    references::for_each_entry(node, &mut |key, _| uses_extensions |= is_extension(key));
    let is_serverless =
        node.get("Type").and_then(Node::as_str).is_some_and(|t| t.starts_with("AWS::Serverless::"));

    let declared = current.get("Transform").map_or(&[][..], Node::one_or_many);
    let needed = [(is_serverless, SERVERLESS), (uses_extensions, LANGUAGE_EXTENSIONS)];
    let lacks = |transform| declared.iter().all(|declared| declared.as_str() != Some(transform));
    needed
        .into_iter()
        .find(|(is_needed, transform)| *is_needed && lacks(*transform))
        .map(|(_, transform)| transform)
}

fn insert(template: &mut Node, section: &str, name: &str, node: &Node) {
    let Some(sections) = template.as_map_mut() else { return };
    let section = sections.get_or_add(section);
    if section.is_null() {
        section.kind = Kind::Map(Map::new());
    }
    if let Some(entries) = section.as_map_mut() {
        entries.insert(name.to_owned(), node.clone());
    }
}
