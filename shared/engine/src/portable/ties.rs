//! Finds where a template spells out the account or a registry of its source.

use std::sync::LazyLock;

use hotdrop_protocol::{
    build::{Scope, Tie},
    release::TemplateFile,
};
use hotdrop_template::Node;
use regex::Regex;

use super::packer::pattern;
use crate::installation::Installation;

/// A template that serves several accounts lists them in these.
const SECTIONS_OF_CHOICE: [&str; 5] = ["Parameters", "Mappings", "Conditions", "Rules", "Metadata"];

static REGISTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\.dkr\.ecr\.([a-z]+(?:-[a-z]+)+-[0-9]+)\."));

/// The first place for each kind of tie. No reason quotes the template, which may hold secrets.
pub fn in_file(installation: &Installation, file: &TemplateFile) -> Vec<Tie> {
    let root = hotdrop_template::parse(file.text.expose())
        .unwrap_or_else(|_| Node::string(file.text.expose()));
    let sections = root.entries().filter(|(name, _)| !SECTIONS_OF_CHOICE.contains(name));
    let mut texts = Vec::new();
    match root.get("Resources") {
        Some(_) => sections.for_each(|(_, section)| collect_texts(section, &mut texts)),
        None => collect_texts(&root, &mut texts),
    }
    let mut ties: Vec<Tie> = Vec::new();
    for (text, line) in texts {
        let account = &installation.account;
        let has_account = text.replace(&installation.drop_bucket, "").contains(account);
        let in_account = has_account.then(|| {
            (
                Scope::Account,
                format!("the account {account}; write `${{AWS::AccountId}}`, or use a parameter"),
            )
        });
        let in_region = REGISTRY.captures(text).map(|found| {
            let region = &found[1];
            (Scope::Region(region.to_owned()), format!("an image in the registry of {region}; write `${{AWS::Region}}`, and replicate the image"))
        });
        for (to, what) in in_region.into_iter().chain(in_account) {
            if ties.iter().all(|known| known.to != to) {
                ties.push(Tie { to, reason: format!("{}:{line} names {what}", file.name) });
            }
        }
    }
    ties
}

fn collect_texts<'n>(node: &'n Node, texts: &mut Vec<(&'n str, u32)>) {
    texts.extend(node.scalar_text().map(|text| (text, node.at.line)));
    let members = node.as_list().into_iter().flatten();
    for inner in members.chain(node.entries().map(|(_, value)| value)) {
        collect_texts(inner, texts);
    }
}
