//! A map that keeps the order of the file.

use std::{collections::HashMap, fmt, iter, slice, vec};

use crate::Node;

/// Nearly all maps in a template are smaller, and searching those is cheaper than hashing.
const MOST_UNINDEXED: usize = 16;

type Entry = (String, Node);

/// Entries in the order of the file. Equality ignores that order.
#[derive(Clone, Default)]
pub struct Map {
    entries: Vec<Entry>,
    index: Option<Box<Index>>,
}

/// Where each key of a large map is.
#[derive(Clone)]
struct Index(HashMap<String, usize>);

impl Map {
    pub const fn new() -> Self {
        Self { entries: Vec::new(), index: None }
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), index: None }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|position| &mut self.entries[position].1)
    }

    /// The value of a key, which is added as null if it is missing.
    pub fn get_or_add(&mut self, key: &str) -> &mut Node {
        let position = self.position(key).unwrap_or_else(|| {
            self.push(key.to_owned(), Node::null());
            self.len() - 1
        });
        &mut self.entries[position].1
    }

    /// A key that is there already keeps its place, and its former value is returned.
    pub fn insert(&mut self, key: String, value: Node) -> Option<Node> {
        if let Some(former) = self.get_mut(&key) {
            return Some(std::mem::replace(former, value));
        }
        self.push(key, value);
        None
    }

    /// The entries that follow move up, so this takes time in proportion to the map.
    pub fn shift_remove(&mut self, key: &str) -> Option<Node> {
        let (_, value) = self.entries.remove(self.position(key)?);
        self.reindex();
        Some(value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&String, &mut Node) -> bool) {
        self.entries.retain_mut(|(key, value)| keep(key, value));
        self.reindex();
    }

    #[inline]
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.entries.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Node> {
        self.entries.iter().map(|(_, value)| value)
    }

    /// Appends an entry without looking for its key, which must be new.
    pub(crate) fn push(&mut self, key: String, value: Node) {
        if let Some(index) = &mut self.index {
            index.0.insert(key.clone(), self.entries.len());
        }
        self.entries.push((key, value));
        if self.index.is_none() {
            self.reindex();
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }

    /// Moves the entries to a map of just their size. This one keeps its room, to be filled again.
    pub(crate) fn take_fitted(&mut self) -> Self {
        let mut entries = Vec::with_capacity(self.len());
        entries.append(&mut self.entries);
        Self { entries, index: self.index.take() }
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[Entry] {
        &self.entries
    }

    fn position(&self, key: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.0.get(key).copied(),
            None => self.entries.iter().position(|(name, _)| name == key),
        }
    }

    fn reindex(&mut self) {
        self.index = (self.len() > MOST_UNINDEXED)
            .then(|| Box::new(Index(self.keys().cloned().zip(0..).collect())));
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl Extend<Entry> for Map {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl FromIterator<Entry> for Map {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<const N: usize> From<[Entry; N]> for Map {
    fn from(entries: [Entry; N]) -> Self {
        Self::from_iter(entries)
    }
}

impl IntoIterator for Map {
    type Item = Entry;
    type IntoIter = vec::IntoIter<Entry>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a String, &'a Node);
    type IntoIter = iter::Map<slice::Iter<'a, Entry>, fn(&'a Entry) -> Self::Item>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.entries.iter().map(|(key, value)| (key, value))
    }
}

impl<'a> IntoIterator for &'a mut Map {
    type Item = (&'a String, &'a mut Node);
    type IntoIter = iter::Map<slice::IterMut<'a, Entry>, fn(&'a mut Entry) -> Self::Item>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_on_both_sides_of_the_size_that_gets_an_index() {
        let entry = |number: usize| (number.to_string(), Node::number(number));
        for size in 2..2 * MOST_UNINDEXED {
            let mut map: Map = (0..size).map(entry).collect();
            assert_eq!(map, (0..size).rev().map(entry).collect());
            assert_eq!(map.shift_remove("0"), Some(Node::number(0)));
            map.retain(|key, _| key != "1");
            *map.get_or_add("0") = Node::number(0);
            assert_eq!(map.insert("0".into(), Node::number(0)), Some(Node::number(0)));

            let left: Vec<_> = (2..size).chain([0]).map(entry).collect();
            assert!(left.iter().all(|(key, value)| map.get(key) == Some(value)));
            assert!(!map.contains_key("1"));
            assert_eq!(Vec::from_iter(map), left);
        }
    }
}
