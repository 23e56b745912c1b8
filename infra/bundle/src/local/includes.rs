//! Finds each `AWS::Include` of a template, and puts a snippet in its place.

use hotdrop_evaluate::INCLUDE;
use hotdrop_template::{Kind, Node};

use super::address::{self, Address};

#[derive(Clone)]
pub(super) struct Include {
    /// The map that the snippet goes into.
    pub holder: Address,
    /// `Fn::Transform`, or the template's own `Transform`.
    key: String,
    pub location: Node,
    pub location_address: Address,
}

pub(super) fn find(root: &Node) -> Vec<Include> {
    let mut found = Vec::new();
    visit(root, &mut Vec::new(), &mut found);
    found
}

fn visit(node: &Node, at: &mut Address, found: &mut Vec<Include>) {
    let items = node.as_list().unwrap_or_default().iter().enumerate();
    let items = items.map(|(index, item)| (index.to_string(), item));
    for (step, member) in items.chain(node.entries().map(|(key, value)| (key.to_owned(), value))) {
        if step != "Fn::Transform" && !(step == "Transform" && at.is_empty()) {
            at.push(step);
            visit(member, at, found);
            at.pop();
            continue;
        }
        for (index, call) in member.one_or_many().iter().enumerate() {
            let Some(location) = location_of(call) else { continue };
            let mut location_address = address::below(at, &step);
            location_address.extend(member.as_list().map(|_| index.to_string()));
            location_address.extend(["Parameters", "Location"].map(String::from));
            let (holder, key, location) = (at.clone(), step.clone(), location.clone());
            found.push(Include { holder, key, location, location_address });
        }
    }
}

fn location_of(call: &Node) -> Option<&Node> {
    let is_include = call.get("Name").and_then(Node::as_str) == Some(INCLUDE);
    call.get_path(&["Parameters", "Location"]).filter(|_| is_include)
}

impl Include {
    /// Replaces the call by the snippet. A key that both sides set keeps the template's value, and
    /// is the error, since AWS does not say which side wins.
    pub(super) fn insert(&self, root: &mut Node, snippet: &Node) -> Result<(), String> {
        let Some(holder) = address::get_or_add(root, &self.holder) else { return Ok(()) };
        self.remove_call(holder);
        if holder.entries().next().is_none() {
            holder.kind = snippet.kind.clone();
            return Ok(());
        }
        merge(holder, snippet, self.holder.is_empty())
    }

    fn remove_call(&self, holder: &mut Node) {
        let Some(entries) = holder.as_map_mut() else { return };
        if let Some(calls) = entries.get_mut(&self.key).and_then(Node::as_list_mut) {
            calls.retain(|call| location_of(call) != Some(&self.location));
            if !calls.is_empty() {
                return;
            }
        }
        entries.shift_remove(&self.key);
    }
}

/// At the top of a template, a snippet adds to the sections that are there.
fn merge(into: &mut Node, snippet: &Node, is_top: bool) -> Result<(), String> {
    let Kind::Map(entries) = &mut into.kind else { return Ok(()) };
    let mut outcome = Ok(());
    for (key, value) in snippet.entries() {
        match entries.get_mut(key) {
            None => entries.extend([(key.to_owned(), value.clone())]),
            Some(present) if present == value => {}
            Some(section) if is_top && section.as_map().is_some() => {
                outcome = outcome.and(merge(section, value, false));
            }
            Some(_) => outcome = outcome.and(Err(key.to_owned())),
        }
    }
    outcome
}
