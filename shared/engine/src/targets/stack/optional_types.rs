//! Whether this installation may hotswap the types that need rights of their own.

use std::collections::BTreeSet;

use hotdrop_plan::Swap;

use crate::{Result, context::Reader};

const CODE: &str = "type_not_allowed";

/// The reason code and the reason why the swap needs a change set, if it does.
pub async fn objection(cx: &Reader<'_>, swap: &Swap) -> Result<Option<(&'static str, String)>> {
    let types: BTreeSet<_> =
        swap.resources.iter().filter_map(|it| it.wanted.optional_type()).collect();
    let Some(first) = types.first() else { return Ok(None) };
    if cx.rules.is_installed {
        return Ok(Some(("unversioned", format!("its {first} is also used by the running build"))));
    }
    let missing: Vec<_> =
        types.iter().copied().filter(|it| !cx.installation.may_hotswap(it)).collect();
    if !missing.is_empty() {
        let reason = format!(
            "this installation is not allowed to hotswap {}; add that to the list of `hotdrop install --hotswap-types`",
            missing.join(", ")
        );
        return Ok(Some((CODE, reason)));
    }
    Ok(cx
        .is_deployer_updating()
        .await?
        .then(|| (CODE, format!("{first} is not hotswapped while the deployer updates itself"))))
}
