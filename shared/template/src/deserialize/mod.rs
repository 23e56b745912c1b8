//! From the tree to typed values.

mod mismatch;

use std::{iter::Enumerate, slice};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer,
    Unexpected, Visitor, value::MapAccessDeserializer,
};

use self::mismatch::Mismatch;
use crate::{Error, Kind, Node};

/// Reads a typed value. An error names the field and its line.
///
/// A string field takes any scalar as it was written, so `256` and `yes` need no quotes. A struct,
/// map or list takes null, and so an empty file, as empty.
pub fn from_node<T: DeserializeOwned>(node: &Node) -> Result<T, Error> {
    T::deserialize(Source(node)).map_err(|mismatch| mismatch.into_error(node))
}

struct Source<'tree>(&'tree Node);

impl<'de> Deserializer<'de> for Source<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match &self.0.kind {
            Kind::Null => visitor.visit_unit(),
            Kind::Bool(value) => visitor.visit_bool(*value),
            Kind::Number(text) if !self.0.is_ambiguous_number() => visit_number(text, visitor),
            Kind::Number(text) | Kind::String(text) => visitor.visit_str(text),
            Kind::List(items) => visit_list(items, visitor),
            Kind::Map(_) => visitor.visit_map(entries(self.0)),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0.written_text() {
            Some(text) => visitor.visit_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visit_list(&[], visitor) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0.kind {
            Kind::Null => visitor.visit_map(entries(self.0)),
            // A derived struct would take a list as its fields in order.
            Kind::List(_) => Err(Mismatch::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match (self.0.written_text(), self.0.only_entry()) {
            (Some(name), _) => visitor.visit_enum(name.into_deserializer()),
            (_, Some(_)) => visitor.visit_enum(MapAccessDeserializer::new(entries(self.0))),
            _ => Err(Mismatch::unknown_variant("", variants)),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct
        tuple tuple_struct identifier ignored_any
    }
}

fn visit_number<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value, Mismatch> {
    match (text.parse(), text.parse(), text.parse::<f64>()) {
        (Ok(unsigned), _, _) => visitor.visit_u64(unsigned),
        (_, Ok(signed), _) => visitor.visit_i64(signed),
        (_, _, Ok(float)) if float.is_finite() && text.contains(['.', 'e', 'E']) => {
            visitor.visit_f64(float)
        }
        // As a float it would lose digits.
        _ => visitor.visit_str(text),
    }
}

fn visit_list<'de, V: Visitor<'de>>(items: &[Node], visitor: V) -> Result<V::Value, Mismatch> {
    let mut items = Items(items.iter().enumerate());
    let value = visitor.visit_seq(&mut items)?;
    match items.0.next() {
        None => Ok(value),
        Some((wanted, _)) => {
            Err(Mismatch::new(format!("the list is too long; write {wanted} items")))
        }
    }
}

struct Items<'tree>(Enumerate<slice::Iter<'tree, Node>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Source(item))
            .map(Some)
            .map_err(|mismatch| mismatch.under_index(index, item))
    }
}

fn entries(node: &Node) -> Entries<'_, impl Iterator<Item = (&str, &Node)>> {
    Entries { remaining: node.entries(), current: None }
}

struct Entries<'tree, I> {
    remaining: I,
    current: Option<(&'tree str, &'tree Node)>,
}

impl<'de, 'tree, I: Iterator<Item = (&'tree str, &'tree Node)>> de::MapAccess<'de>
    for Entries<'tree, I>
{
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        self.current = self.remaining.next();
        let Some((key, value)) = self.current else { return Ok(None) };
        let key_node = Node::string(key);
        seed.deserialize(Source(&key_node))
            .map(Some)
            .map_err(|mismatch| mismatch.under_key(key, value))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        let (key, value) =
            self.current.take().ok_or_else(|| Mismatch::custom("a value has no key"))?;
        seed.deserialize(Source(value)).map_err(|mismatch| mismatch.under_key(key, value))
    }
}
