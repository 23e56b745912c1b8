//! Hashes of evaluated values. Pins store them, so the encoding must not change.

use hotdrop_evaluate::{Symbol, Value};
use sha2::{Digest, Sha256};

/// A hash in hex. Two values have the same hash exactly if they are equal.
pub fn of_value(value: &Value) -> String {
    let mut hasher = Sha256::new();
    feed(&mut hasher, value);
    hex::encode(hasher.finalize())
}

pub fn of_text(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn feed(hasher: &mut Sha256, value: &Value) {
    match value {
        Value::Absent => feed_words(hasher, &["absent"]),
        Value::Text(text) => feed_words(hasher, &["text", text.as_str()]),
        Value::List(members) => feed_list(hasher, members),
        Value::Map(entries) => {
            feed_words(hasher, &["map", &entries.len().to_string()]);
            for (key, member) in entries {
                feed_words(hasher, &[key]);
                feed(hasher, member);
            }
        }
        Value::Unknown(unknown) => match unknown.symbol() {
            Symbol::Resource(reference) => {
                let attribute = reference.attribute.as_deref().unwrap_or_default();
                feed_words(hasher, &["resource", &reference.path, attribute]);
            }
            Symbol::Parameter(path) => feed_words(hasher, &["parameter", path]),
            Symbol::Pseudo { stack, name } => feed_words(hasher, &["pseudo", stack, name]),
            Symbol::Call(function, arguments) => {
                feed_words(hasher, &["call", &format!("{function:?}")]);
                feed_list(hasher, arguments);
            }
        },
    }
}

fn feed_list(hasher: &mut Sha256, members: &[Value]) {
    feed_words(hasher, &["list", &members.len().to_string()]);
    members.iter().for_each(|member| feed(hasher, member));
}

fn feed_words(hasher: &mut Sha256, words: &[&str]) {
    for word in words {
        hasher.update((word.len() as u64).to_be_bytes());
        hasher.update(word);
    }
}

#[cfg(test)]
mod tests {
    use hotdrop_evaluate::Function::*;

    #[test]
    fn the_names_that_pins_have_hashed_stay() {
        let functions = [
            Concat,
            Join,
            Select,
            Split,
            ParameterList,
            Base64,
            Cidr,
            GetAzs,
            ImportValue,
            GetStackOutput,
            Ssm,
            Find,
            Length,
            Json,
            If,
            Equals,
            And,
            Or,
            Not,
            Opaque,
        ];
        assert_eq!(
            functions.map(|function| format!("{function:?}")).join(" "),
            "Concat Join Select Split ParameterList Base64 Cidr GetAzs ImportValue GetStackOutput Ssm \
             Find Length Json If Equals And Or Not Opaque"
        );
    }
}
