//! What people may not expect of a hotswap of resources other than functions.

use hotdrop_protocol::plan::{Change, Warning};

use super::{Differences, warning};
use crate::{
    Timing, WarningCode,
    resources::{FUNCTION, in_place::timing_of, provider, state_machine, task_definition::SERVICE},
};

pub fn of_resources(differences: &Differences<'_>, changes: &[Change]) -> Vec<Warning> {
    let swapped = changes.iter().filter(|change| !change.deferred);
    let swapped: Vec<_> =
        swapped.filter_map(|it| differences.modified.get(&*it.logical_id)).collect();
    let has_functions = swapped.iter().any(|change| change.new.resource_type == FUNCTION);
    let mut warnings = Vec::new();
    for change in swapped {
        let (path, kind) = (change.path, change.new.resource_type.as_str());
        let comes_first = timing_of(kind) == Timing::BeforeProbes
            || state_machine::TYPES.contains(&kind)
            || provider::has_provider(change.new);
        if comes_first && has_functions {
            let message =
                format!("`{path}` changes before the functions are probed, since they may use it");
            warnings.push(warning(WarningCode::ServesAtOnce, message));
        }
        if kind == SERVICE && change.after("TaskDefinition").as_reference().is_some() {
            let message = format!(
                "the settle will redeploy `{path}` once more, with CloudFormation's own revision of the same task definition"
            );
            warnings.push(warning(WarningCode::RollsAgain, message));
        }
    }
    warnings
}
