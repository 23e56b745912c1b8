//! A function's own tags. Those that its stack or AWS gives it are left alone.

use hotdrop_evaluate::{Properties, Value};

use crate::{
    FunctionChange, Reason,
    compare::{Draft, Modified},
    model::property,
    path,
    resolver::{Gap, Resolver},
    resources::shape,
};

/// The tags by key, with their values still symbolic.
pub fn by_key(tags: &Value, resolver: &mut Resolver<'_>) -> Result<Properties, Gap> {
    let mut by_key = Properties::new();
    for tag in shape::items(&resolver.outline(tags)?)? {
        let tag = resolver.outline(tag)?;
        if tag.is_absent() {
            continue;
        }
        let [key, value] = shape::members(&tag, ["Key", "Value"])?;
        let key = shape::text(&resolver.known(key)?)?;
        let value = if value.is_absent() { Value::text("") } else { value.clone() };
        if by_key.insert(key, value).is_some() {
            return Err(Gap::invalid("a list in which no key comes twice"));
        }
    }
    Ok(by_key)
}

/// Whether AWS, or a stack above the function at `path`, sets this key.
pub fn is_reserved(key: &str, path: &str, resolver: &mut Resolver<'_>) -> Result<bool, Gap> {
    let model = resolver.model;
    if key.to_ascii_lowercase().starts_with("aws:") || model.tags.contains_key(key) {
        return Ok(true);
    }
    for stack in path::stacks_above(path).filter_map(|stack| model.effective.resources.get(stack)) {
        if by_key(property(stack, "Tags"), resolver)?.contains_key(key) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn apply_change(change: &Modified<'_>, draft: &mut Draft<'_>, update: &mut FunctionChange) {
    let [before, after] = [change.before("Tags"), change.after("Tags")].map(|tags| {
        let tags = by_key(tags, &mut draft.resolver);
        draft.accept("Tags", tags)
    });
    let (Some(before), Some(after)) = (before, after) else { return };

    for key in before.keys().filter(|key| !after.contains_key(*key)) {
        refuse_reserved(key, change.path, draft);
        update.remove_tags.insert(key.clone());
    }
    for (key, value) in after {
        if before.get(&key) == Some(&value) && draft.resolver.check_current(&value).is_ok() {
            continue;
        }
        refuse_reserved(&key, change.path, draft);
        let text = draft.resolver.text(&value);
        let text = draft.accept("Tags", text);
        update.set_tags.extend(text.map(|text| (key, text.unwrap_or_default())));
    }
}

fn refuse_reserved(key: &str, path: &str, draft: &mut Draft<'_>) {
    let reserved = is_reserved(key, path, &mut draft.resolver);
    if draft.accept("Tags", reserved) == Some(true) {
        draft.block(
            Reason::ReservedTag,
            "Tags",
            "a changed tag is also set by the stack or by AWS",
        );
    }
}
