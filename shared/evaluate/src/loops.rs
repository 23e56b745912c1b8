//! `Fn::ForEach`, written out from tree to tree.

use hotdrop_template::{Kind, Map, Node, Position};

use crate::{
    Error, Problem,
    error::malformed,
    evaluator::Evaluator,
    limits::{MAP_BYTES, MAX_TEXT_BYTES, SCALAR_BYTES, TOO_LONG},
    syntax::{arguments, intrinsic, malformed_argument},
};

pub const LOOP_PREFIX: &str = "Fn::ForEach::";
const SECTIONS: [&str; 3] = ["Conditions", "Resources", "Outputs"];

impl Evaluator<'_> {
    /// `None` if there is no loop to write out.
    pub(crate) fn expand_loops(&mut self, template: &Node) -> Result<Option<Node>, Error> {
        let wanted = self.transforms.language_extensions && has_loop(template);
        let Some(sections) = template.as_map().filter(|_| wanted) else { return Ok(None) };
        let mut expansion = Expansion { evaluator: self, bindings: Vec::new() };
        let mut expanded = Map::new();
        for (name, section) in sections {
            let may_loop = SECTIONS.contains(&name.as_str());
            let section = if may_loop { expansion.node(section)? } else { section.clone() };
            expanded.insert(name.clone(), section);
        }
        Ok(Some(Node::new(Kind::Map(expanded), template.at)))
    }

    /// Refuses an `Fn::ForEach` key in a template that does not declare LanguageExtensions.
    pub(crate) fn refuse_loop(&self, key: &str, node: &Node) -> Result<(), Error> {
        if key.starts_with(LOOP_PREFIX) {
            self.require_language_extensions("Fn::ForEach", node.at)?;
        }
        Ok(())
    }
}

fn has_loop(node: &Node) -> bool {
    match &node.kind {
        Kind::List(members) => members.iter().any(has_loop),
        Kind::Map(entries) => {
            entries.iter().any(|(key, member)| key.starts_with(LOOP_PREFIX) || has_loop(member))
        }
        _ => false,
    }
}

struct Expansion<'e, 'c> {
    evaluator: &'e mut Evaluator<'c>,
    /// Each enclosing loop's identifier and current item, outermost first.
    bindings: Vec<(String, String)>,
}

impl Expansion<'_, '_> {
    fn node(&mut self, node: &Node) -> Result<Node, Error> {
        let at = node.at;
        self.evaluator.budget.spend(size_of::<Node>(), at)?;
        if let Some(replaced) = self.use_of_identifier(node)? {
            return Ok(replaced);
        }
        let kind = match &node.kind {
            Kind::List(members) => Kind::List(
                members.iter().map(|member| self.node(member)).collect::<Result<_, _>>()?,
            ),
            Kind::Map(entries) => {
                self.evaluator.budget.spend(MAP_BYTES, at)?;
                let mut expanded = Map::with_capacity(entries.len());
                self.write(entries, &mut expanded)?;
                Kind::Map(expanded)
            }
            Kind::String(text) | Kind::Number(text) => {
                // AWS's guide says that plain text is filled in too; its examples and its linter
                // use `Fn::Sub` for that.
                if self.fill(text, at)? != *text {
                    self.evaluator.lose_sight("Fn::ForEach", at);
                }
                return Ok(node.clone());
            }
            Kind::Null | Kind::Bool(_) => return Ok(node.clone()),
        };
        Ok(node.with_kind(kind))
    }

    fn write(&mut self, entries: &Map, into: &mut Map) -> Result<(), Error> {
        for (key, node) in entries {
            if key.starts_with(LOOP_PREFIX) && self.write_loop(node, into)? {
                continue;
            }
            let key = self.fill(key, node.at)?;
            if into.contains_key(&key) && !key.starts_with(LOOP_PREFIX) {
                let name = "a key that `Fn::ForEach` writes";
                let expected = "different for each item, and from its neighbours";
                return Err(malformed(name, expected, node.at));
            }
            let node = self.node(node)?;
            into.insert(key, node);
        }
        Ok(())
    }

    /// False if the loop has to stay as it is.
    fn write_loop(&mut self, argument: &Node, into: &mut Map) -> Result<bool, Error> {
        let expected = "a list of an identifier, a collection and a map";
        let malformed = || malformed_argument("Fn::ForEach", expected, argument);
        let [identifier, collection, fragment] = arguments("Fn::ForEach", expected, argument)?;
        let identifier = identifier.as_str().ok_or_else(malformed)?;
        let fragment = fragment.as_map().ok_or_else(malformed)?;
        let Some(items) = self.items(collection)? else {
            self.evaluator.lose_sight("Fn::ForEach", argument.at);
            return Ok(false);
        };
        for item in items {
            self.evaluator.budget.spend(SCALAR_BYTES + identifier.len(), argument.at)?;
            self.bindings.push((identifier.to_owned(), item));
            self.write(fragment, into)?;
            self.bindings.pop();
        }
        Ok(true)
    }

    /// A secret's members would show in logical ids, so they count as unknown.
    fn items(&mut self, collection: &Node) -> Result<Option<Vec<String>>, Error> {
        let collection = self.node(collection)?;
        let value = match self.evaluator.value(&collection) {
            // Another loop may define it.
            Err(Error { problem: Problem::UnknownCondition(_), .. }) => return Ok(None),
            result => result?,
        };
        let members = value.as_list().filter(|_| !value.is_secret());
        Ok(members.and_then(|members| {
            let texts = members.iter().map(|member| member.as_str().filter(|t| !t.contains("${")));
            texts.map(|text| text.map(str::to_owned)).collect()
        }))
    }

    fn item(&self, identifier: &str) -> Option<&str> {
        let binding = self.bindings.iter().rev().find(|(name, _)| name == identifier);
        binding.map(|(_, item)| item.as_str())
    }

    /// A `Ref` or an `Fn::Sub` inside a loop, with the identifiers filled in.
    fn use_of_identifier(&mut self, node: &Node) -> Result<Option<Node>, Error> {
        let at = node.at;
        let text_node = |text| Node::new(Kind::String(text), at);
        let call = |name: &str, argument| {
            Some(Node::new(Kind::Map(Map::from([(name.to_owned(), argument)])), at))
        };
        match intrinsic(node).filter(|_| !self.bindings.is_empty()) {
            Some(("Ref", argument)) => {
                let argument = self.node(argument)?;
                let item = argument.as_str().and_then(|name| self.item(name)).map(str::to_owned);
                self.evaluator.budget.spend(item.as_ref().map_or(MAP_BYTES, String::len), at)?;
                Ok(item.map(text_node).or_else(|| call("Ref", argument)))
            }
            Some(("Fn::Sub", argument)) => {
                let (pattern, variables) = match argument.as_list() {
                    Some([pattern, variables]) => (pattern, Some(variables)),
                    _ => (argument, None),
                };
                let Some(pattern) = pattern.as_str() else { return Ok(None) };
                let filled = self.fill(pattern, at)?;
                self.evaluator.budget.spend(MAP_BYTES, at)?;
                let Some(variables) = variables else {
                    // Plain text also serves where no function may stand, as in `DependsOn`.
                    let is_plain = !filled.contains("${");
                    let filled = text_node(filled);
                    return Ok(if is_plain { Some(filled) } else { call("Fn::Sub", filled) });
                };
                if variables.as_map().is_some_and(|map| map.keys().any(|k| self.item(k).is_some()))
                {
                    self.evaluator.lose_sight("Fn::ForEach", at);
                }
                let arguments = vec![text_node(filled), self.node(variables)?];
                Ok(call("Fn::Sub", Node::new(Kind::List(arguments), at)))
            }
            _ => Ok(None),
        }
    }

    /// Replaces `${Identifier}` by the item, and `&{Identifier}` by its letters and digits.
    fn fill(&mut self, text: &str, at: Position) -> Result<String, Error> {
        let mut filled = String::new();
        let mut read = text.len();
        for piece in text.split_inclusive('}') {
            let placeholder = piece.strip_suffix('}').and_then(|open| open.rsplit_once('{'));
            let known = placeholder.and_then(|(before, name)| Some((before, self.item(name)?)));
            match known {
                Some((before, item)) if before.ends_with(['$', '&']) => {
                    let (before, sigil) = before.split_at(before.len() - 1);
                    filled.push_str(before);
                    filled
                        .extend(item.chars().filter(|c| sigil == "$" || c.is_ascii_alphanumeric()));
                    read += item.len();
                }
                _ => filled.push_str(piece),
            }
            if read > MAX_TEXT_BYTES + text.len() {
                return Err(TOO_LONG.at(at));
            }
        }
        self.evaluator.budget.spend(SCALAR_BYTES + read, at)?;
        Ok(filled)
    }
}
