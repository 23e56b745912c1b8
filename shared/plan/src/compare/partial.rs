//! As much of a release as direct calls can bring about, where the rest needs a change set.

use super::{Differences, Draft, Sides, order};
use crate::{
    Facts, LayerRef, Model, Outcome, Swap, VersionRef, Wanted,
    resources::{function::code, kind_of, provider},
};

/// The hotswap of `new`'s functions, layers and state machines, without what blocks it.
///
/// It is for going back to a release whose change set has to wait. A function is in it only with
/// its code, so that no version of `new` is published with the code of `old`.
pub fn partial_swap(old: &Model, new: &Model, facts: &Facts) -> Outcome<Swap> {
    let sides = Sides { old, new };
    let differences = Differences::between(sides);
    let is_under_macro =
        |path: &str| [old, new].iter().any(|model| model.effective.macro_over(path).is_some());
    let is_in_place = |path: &str| !differences.is_created(path) && !is_under_macro(path);

    let mut draft = Draft::new(sides, &differences, Some(facts));
    for change in differences.modified.values() {
        if !change.has_new_type()
            && !is_under_macro(change.path)
            && !provider::has_provider(change.new)
        {
            kind_of(change.new).swap(change, &mut draft);
        }
    }
    let (mut swap, resolver) = draft.finish();
    swap.functions.retain(|function| {
        let change = differences.modified.get(function.path.as_str());
        let lacks_code = function.code.is_none() && change.is_some_and(code::must_be_sent);
        !function.name.is_empty() && is_in_place(&function.path) && !lacks_code
    });
    let published: Vec<_> = swap.layers.iter().map(|layer| layer.path.clone()).collect();
    for function in &mut swap.functions {
        function.layers.take_if(|layers| {
            layers.iter().any(
                |layer| matches!(layer, LayerRef::Published(path) if !published.contains(path)),
            )
        });
    }
    swap.resources.retain(|update| {
        is_in_place(&update.path) && matches!(update.wanted, Wanted::StateMachineDefinition(_))
    });
    order::fill_after(&mut swap.resources, &new.effective);
    swap.aliases.retain(|alias| {
        let mut functions = swap.functions.iter();
        let has_version = alias.to != VersionRef::Published
            || functions.any(|one| one.path == alias.function && one.publish.is_some());
        is_in_place(&alias.path) && has_version
    });
    resolver.outcome(swap)
}
