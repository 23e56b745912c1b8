//! Paths that `Fn::ForEach` or another function of `AWS::LanguageExtensions` works out.
//!
//! The loop stays in the template. Each item's location goes into a new mapping, and the property
//! looks it up there, as in the templates that `sam package` writes.

use std::collections::BTreeSet;

use hotdrop_template::{Map, Node};

use super::{
    PackagingError,
    document::Edit,
    references::{Found, is_local},
    scope::{Iteration, Scope},
};

/// The text of a value in each pass through its loops. Empty if the value names nothing local.
pub(super) fn paths<'tree>(
    value: &Found<'tree>,
    scope: &Scope,
    exists: impl Fn(&str) -> bool,
) -> Result<Vec<(Iteration<'tree>, String)>, PackagingError> {
    let expression = match value.node.as_str() {
        Some(text) => Node::map([("Fn::Sub", Node::string(text))]),
        None => value.node.clone(),
    };
    let is_in_loop = !value.loops.is_empty();
    if !expression.is_intrinsic() || !(is_in_loop || scope.has_language_extensions()) {
        return Ok(Vec::new());
    }
    let is_on_disk = |text: &str| !text.is_empty() && is_local(text) && exists(text);
    let iterations =
        if value.uses_loop() { scope.iterations(&value.loops) } else { Some(vec![Vec::new()]) };
    let certain: Option<Vec<_>> = iterations.as_ref().and_then(|iterations| {
        let path = |it: &Iteration<'tree>| Some((it.clone(), scope.certain_text(&expression, it)?));
        iterations.iter().map(path).collect()
    });
    let is_meant_as_path = value.node.as_str().is_some_and(is_local)
        || fixed_folder(&expression).is_some_and(is_on_disk);
    if let Some(paths) = certain {
        let is_path = |text: &str| is_on_disk(text) || (is_meant_as_path && is_local(text));
        return Ok(if paths.iter().any(|(_, text)| is_path(text)) { paths } else { Vec::new() });
    }
    let mut likely =
        iterations.iter().flatten().filter_map(|it| scope.likely_text(&expression, it));
    if is_meant_as_path || likely.any(|text| is_on_disk(&text)) {
        return Err(PackagingError::UnknownPath);
    }
    Ok(Vec::new())
}

/// The folder before the first variable of an `Fn::Sub`, such as `src` in `src/${Name}`.
fn fixed_folder(expression: &Node) -> Option<&str> {
    let argument = expression.get("Fn::Sub")?;
    let pattern = argument.as_list().and_then(<[_]>::first).unwrap_or(argument).as_str()?;
    let fixed = pattern.split(['$', '&']).next().filter(|_| is_local(pattern))?;
    Some(fixed.rsplit_once('/')?.0)
}

/// Adds a mapping of the locations to `edits`, and makes the value read from it.
pub(super) fn map_locations(
    value: &Found,
    locations: &[(Iteration, Node)],
    template: &Node,
    edits: &mut Vec<Edit>,
) -> Result<(), PackagingError> {
    let Some((_, first)) = locations.first() else { return Ok(()) };
    let row_of = |location: &Node| match location.as_map() {
        Some(_) => location.clone(),
        None => Node::map([(value.key(), location.clone())]),
    };
    let columns =
        |location| row_of(location).entries().map(|it| it.0.to_owned()).collect::<Vec<_>>();
    let mut rows = Map::new();
    for (iteration, location) in locations {
        let items: Vec<_> =
            iteration.iter().map(|(_, item)| item.replace(is_refused_in_key, "-")).collect();
        let former = rows.insert(items.join("-"), row_of(location));
        if former.is_some_and(|row| row != row_of(location)) || columns(location) != columns(first)
        {
            return Err(PackagingError::UnmappableLoop);
        }
    }
    let name = free_name(value, template, edits);
    let look_up = |column: &str| {
        let arguments = [Node::string(&name), row_key(locations), Node::string(column)];
        Node::map([("Fn::FindInMap", Node::list(arguments))])
    };
    let replacement = match first.as_map() {
        Some(parts) => Node::map(parts.keys().map(|column| (column, look_up(column)))),
        None => look_up(value.key()),
    };
    edits.push((value.address.clone(), replacement));
    edits.push((vec!["Mappings".to_owned(), name], Node::map(rows)));
    Ok(())
}

/// The expression that gives each pass its row's name: the items, with `-` between them and in
/// place of each character that a mapping's key cannot hold.
fn row_key(locations: &[(Iteration, Node)]) -> Node {
    let call = |name: &str, argument| Node::map([(name, argument)]);
    let items_joined = match locations.first().map_or(&[][..], |(iteration, _)| iteration) {
        [(identifier, _)] => call("Ref", Node::string(*identifier)),
        loops => {
            let variables: Vec<_> = loops.iter().map(|(name, _)| format!("${{{name}}}")).collect();
            call("Fn::Sub", Node::string(variables.join("-")))
        }
    };
    let items = locations.iter().flat_map(|(iteration, _)| iteration);
    let characters = items.flat_map(|(_, item)| item.chars());
    let refused: BTreeSet<_> = characters.filter(|it| is_refused_in_key(*it)).collect();
    // `&{Name}` would be shorter, but CloudFormation is reported to leave it as it is in `Fn::Sub`.
    refused.into_iter().fold(items_joined, |text, character| {
        let pieces = call("Fn::Split", Node::list([Node::string(character), text]));
        call("Fn::Join", Node::list([Node::string("-"), pieces]))
    })
}

fn is_refused_in_key(character: char) -> bool {
    !character.is_ascii_alphanumeric() && !matches!(character, '-' | '.')
}

fn free_name(value: &Found, template: &Node, edits: &[Edit]) -> String {
    let loops: String = value.loops.iter().map(|it| it.name).collect();
    let mut stem = format!("Hotdrop{}{loops}", value.key());
    stem.retain(|character| character.is_ascii_alphanumeric());
    let is_taken = |name: &str| {
        template.get_path(&["Mappings", name]).is_some()
            || edits.iter().any(|(address, _)| *address == ["Mappings", name])
    };
    let (mut name, mut count) = (stem.clone(), 1);
    while is_taken(&name) {
        count += 1;
        name = format!("{stem}{count}");
    }
    name
}
