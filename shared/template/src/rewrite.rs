//! Writes a changed tree back into the text that it came from.

use std::ops::Range;

use crate::{
    Error, Kind, Node, Position, parse,
    write::{write_inline, write_string},
};

/// A text that parses as `edited`.
///
/// If `edited` only replaces strings that `text` spells out on one line each, the rest of the text
/// stays as it is, comments and line numbers included. Otherwise the result is [`Node::to_text`].
pub fn rewrite(text: &str, edited: &Node) -> Result<String, Error> {
    splice(text, edited)
        // Aliases and unusual quoting can defeat the splice, so its result is checked, never
        // trusted.
        .filter(|spliced| parse(spliced).is_ok_and(|tree| tree == *edited))
        .map_or_else(|| edited.to_text(), Ok)
}

/// A string of the original, and what takes its place.
struct Edit<'tree> {
    at: Position,
    key: Option<&'tree str>,
    old: &'tree str,
    new: &'tree Node,
}

fn splice(text: &str, edited: &Node) -> Option<String> {
    let original = parse(text).ok()?;
    let mut edits = Vec::new();
    find_edits(None, &original, edited, &mut edits)?;
    edits.sort_by_key(|edit| edit.at);
    // Each alias of an edited anchor reports the same edit.
    edits.dedup_by_key(|edit| edit.at);

    let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
    let line_starts: Vec<usize> = [0].into_iter().chain(breaks).collect();
    let mut spliced = String::with_capacity(text.len());
    let mut copied = 0;
    for edit in edits {
        let range = locate(text, &line_starts, &edit)?;
        spliced.push_str(text.get(copied..range.start)?);
        write_inline(edit.new, &mut spliced);
        copied = range.end;
    }
    Some(spliced + &text[copied..])
}

/// `None` if the trees differ in more than strings of `old`.
fn find_edits<'tree>(
    key: Option<&'tree str>,
    old: &'tree Node,
    new: &'tree Node,
    edits: &mut Vec<Edit<'tree>>,
) -> Option<()> {
    match (&old.kind, &new.kind) {
        (Kind::Map(olds), Kind::Map(news)) if olds.len() == news.len() => {
            olds.iter().try_for_each(|(key, old)| find_edits(Some(key), old, news.get(key)?, edits))
        }
        (Kind::List(olds), Kind::List(news)) if olds.len() == news.len() => {
            olds.iter().zip(news).try_for_each(|(old, new)| find_edits(None, old, new, edits))
        }
        _ if old == new => Some(()),
        _ => {
            edits.push(Edit { at: old.at, key, old: old.as_str()?, new });
            Some(())
        }
    }
}

fn locate(text: &str, line_starts: &[usize], edit: &Edit<'_>) -> Option<Range<usize>> {
    let line = &text[*line_starts.get((edit.at.line as usize).checked_sub(1)?)?..];
    let (column, _) = line.char_indices().nth((edit.at.column as usize).checked_sub(1)?)?;
    let mut value = &line[column..];
    if let Some(key) = edit.key {
        value = after_scalar(value, key)?.trim_start().strip_prefix(':')?.trim_start();
    }
    let after = after_scalar(value, edit.old)?;
    Some(text.len() - value.len()..text.len() - after.len())
}

/// What follows `scalar`, if `text` starts with one of its usual spellings.
fn after_scalar<'text>(text: &'text str, scalar: &str) -> Option<&'text str> {
    let mut double_quoted = String::new();
    write_string(scalar, &mut double_quoted);
    let single_quoted = format!("'{}'", scalar.replace('\'', "''"));
    [&double_quoted, &single_quoted, scalar]
        .into_iter()
        .find_map(|spelling| text.strip_prefix(spelling))
}
