//! Plans between two templates, with no account.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic,
    path::Path,
    thread,
};

use hotdrop_protocol::{
    ResourcePath, Secret,
    plan::PlanReport,
    release::{Release, TemplateFile},
};

use crate::{
    Model, PlanError,
    compare::{Sides, plan_offline},
    model::{LocalFiles, Tree, local_path, property},
};

/// The helper thread needs as much stack as a main thread has, since templates nest deeply.
const STACK_BYTES: usize = 8 << 20;

/// A plan with all that it was made from. Freeing that takes about a third as long as making it,
/// which a process that is about to exit can skip.
pub struct Compared {
    pub report: PlanReport,
    models: [Model; 2],
}

impl Compared {
    pub fn declares(&self, parameter: &str) -> bool {
        self.models.iter().flat_map(Model::parameters).any(|declared| declared.name == parameter)
    }
}

/// The old and the new release. `old_parameters` override `parameters` on the old side.
pub fn releases_to_diff(
    old: TemplateFile,
    new: TemplateFile,
    parameters: BTreeMap<String, Secret>,
    old_parameters: BTreeMap<String, Secret>,
) -> [Release; 2] {
    let mut old = Release { template: old, parameters: parameters.clone(), ..Release::default() };
    old.parameters.extend(old_parameters);
    [old, Release { template: new, parameters, ..Release::default() }]
}

/// [`crate::plan`] with no account: whatever could be looked up counts as known.
pub fn diff(old: &Release, new: &Release) -> Result<PlanReport, PlanError> {
    Ok(diff_files(old, new, |_| None)?.report)
}

/// [`diff`], for templates whose names are their paths. It follows nested stacks and includes into
/// the files that `read` finds on both sides.
pub fn diff_files(
    old: &Release,
    new: &Release,
    read: impl Fn(&Path) -> Option<Vec<u8>> + Sync,
) -> Result<Compared, PlanError> {
    let mut models = load_both(old, new, LocalFiles { read: &read, skipped: &BTreeSet::new() })?;
    let mut skipped = incomparable(&models[0].unpinned, &models[1].unpinned);
    skipped.extend(half_read_includes(&models[0].unpinned, &models[1].unpinned));
    if !skipped.is_empty() {
        models = load_both(old, new, LocalFiles { read: &read, skipped: &skipped })?;
    }
    let [old, new] = &models;
    Ok(Compared { report: plan_offline(Sides { old, new }), models })
}

fn load_both(old: &Release, new: &Release, files: LocalFiles<'_>) -> Result<[Model; 2], PlanError> {
    let load_old = || Model::load_offline(old, files);
    thread::scope(|scope| {
        let helper = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, load_old);
        let new = Model::load_offline(new, files);
        let old = match helper {
            Ok(helper) => helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
            Err(_) => load_old(),
        };
        Ok([old?, new?])
    })
}

/// The nested stacks whose local files cannot be compared. Either one side lacks its file, or the
/// CDK's URLs differ although the files are equal, as happens when both sides read the same folder.
fn incomparable(old: &Tree, new: &Tree) -> BTreeSet<ResourcePath> {
    let half_read = [(old, new), (new, old)].into_iter().flat_map(|(one, other)| {
        one.unread.iter().filter(|stack| other.stacks.contains_key(*stack))
    });
    let outdated = new.stacks.keys().filter(|stack| {
        let side = |tree: &'_ Tree| {
            let url = property(tree.resources.get(*stack)?, "TemplateURL").clone();
            Some((url, tree.stacks.get(*stack)?.file.clone()))
        };
        side(old).zip(side(new)).is_some_and(|((old_url, old_file), (new_url, new_file))| {
            let is_remote = |url| local_path(url).is_none();
            old_url != new_url
                && (is_remote(&old_url) || is_remote(&new_url))
                && old_file.text == new_file.text
        })
    });
    half_read.chain(outdated).cloned().collect()
}

/// The included files that both sides name alike, and only one side has.
fn half_read_includes(old: &Tree, new: &Tree) -> Vec<ResourcePath> {
    let files = |tree: &Tree, is_read: bool| -> BTreeSet<ResourcePath> {
        let of_stacks = tree.stacks.iter().flat_map(|(path, stack)| {
            let files = stack.includes.iter().filter(move |one| one.digest.is_some() == is_read);
            files.filter_map(move |one| LocalFiles::include_id(path, &one.include))
        });
        of_stacks.collect()
    };
    [true, false]
        .into_iter()
        .flat_map(|is_read| &files(old, is_read) & &files(new, !is_read))
        .collect()
}
