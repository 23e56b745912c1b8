//! Paths of resources in nested stacks. The root stack's path is empty.

use hotdrop_protocol::ResourcePath;

pub fn join(stack: &str, logical_id: &str) -> ResourcePath {
    if stack.is_empty() { logical_id.into() } else { format!("{stack}/{logical_id}").into() }
}

pub fn stack_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(stack, _)| stack)
}

pub fn logical_id(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, logical_id)| logical_id)
}

/// The stacks that hold a resource, from its own out to the root.
pub fn stacks_above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(stack_of(path)), |stack| {
        (!stack.is_empty()).then(|| stack_of(stack))
    })
}
