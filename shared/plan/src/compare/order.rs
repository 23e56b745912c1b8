//! The order in which CloudFormation would update the resources of a swap.

use std::collections::{BTreeMap, BTreeSet};

use hotdrop_evaluate::{Resource, Value};
use hotdrop_protocol::{ResourcePath, plan::Change};

use super::blocked;
use crate::{Reason, ResourceUpdate, Timing, model::Tree, path, resources::GRAPHQL_SCHEMA};

/// A resolver needs its functions and its field, whether or not the template says so.
const APPSYNC_ORDER: [&str; 3] =
    [GRAPHQL_SCHEMA, "AWS::AppSync::FunctionConfiguration", "AWS::AppSync::Resolver"];

/// Completes each update's `after` with all the other updates that must finish before it starts.
pub fn fill_after(updates: &mut [ResourceUpdate], tree: &Tree) {
    if updates.len() < 2 {
        return updates.iter_mut().for_each(|update| update.after.clear());
    }
    let known: Vec<_> = updates.iter().map(|it| (it.path.clone(), it.after.clone())).collect();
    let mut graph = Graph::of(tree);
    let rank = |path: &str| {
        let resource_type = &tree.resources.get(path)?.resource_type;
        APPSYNC_ORDER.iter().position(|listed| listed == resource_type)
    };
    for (path, after) in &known {
        let comes_first =
            |other: &&str| rank(other).zip(rank(path)).is_some_and(|(it, own)| it < own);
        let earlier = known.iter().map(|(other, _)| other.as_str()).filter(comes_first);
        let awaited = after.iter().map(ResourcePath::as_str).chain(earlier);
        graph.dependencies.entry(path).or_default().extend(awaited);
    }
    let awaited: BTreeMap<ResourcePath, BTreeSet<&str>> = updates
        .iter()
        .map(|update| (update.path.clone(), graph.finished_before(&update.path)))
        .collect();
    for update in updates {
        let path = update.path.as_str();
        // The evaluator lets a cycle pass if it rests on an undecided condition. The members of
        // such a cycle get no order among themselves, or they would wait for each other forever.
        update.after = awaited
            .iter()
            .filter(|(other, theirs)| {
                awaited[path].contains(other.as_str()) && !theirs.contains(path)
            })
            .map(|(other, _)| other.clone())
            .collect();
    }
}

/// Blocks a change that is made before the probes, and has a `DependsOn` on one that is made after them.
pub fn refuse_reversals(changes: &mut [Change], updates: &[ResourceUpdate], tree: &Tree) {
    let late = updates.iter().filter(|update| update.wanted.timing() == Timing::AfterProbes);
    let late: BTreeSet<_> = late.map(|update| update.path.as_str()).collect();
    for change in changes.iter_mut().filter(|it| it.hotswappable && !it.deferred) {
        let path = change.logical_id.as_str();
        let Some(resource) = tree.resources.get(path).filter(|_| !late.contains(path)) else {
            continue;
        };
        let awaited = depends_on(path, resource, tree).find(|other| late.contains(other));
        if let Some(other) = awaited {
            let message = format!(
                "it depends on `{other}`, which a hotswap would change only after the probes"
            );
            *change = blocked(change.clone(), Reason::DependsOnChange, message);
        }
    }
}

fn depends_on<'t>(
    path: &str,
    resource: &'t Resource,
    tree: &'t Tree,
) -> impl Iterator<Item = &'t str> {
    let listed = resource.attributes.get("DependsOn").and_then(Value::as_list);
    listed.unwrap_or_default().iter().filter_map(move |id| {
        let (listed, _) =
            tree.resources.get_key_value(&path::join(path::stack_of(path), id.as_str()?))?;
        Some(listed.as_str())
    })
}

struct Graph<'t> {
    /// The resources that each resource names.
    dependencies: BTreeMap<&'t str, Vec<&'t str>>,
    /// The resources of each stack.
    contents: BTreeMap<&'t str, Vec<&'t str>>,
}

impl<'t> Graph<'t> {
    fn of(tree: &'t Tree) -> Self {
        let mut graph = Self { dependencies: BTreeMap::new(), contents: BTreeMap::new() };
        for (path, resource) in &tree.resources {
            let stack = path::stack_of(path);
            let sections = [&resource.properties, &resource.attributes, &resource.unmapped];
            let values =
                sections.into_iter().flat_map(BTreeMap::values).chain([&resource.metadata]);
            let referenced = values.flat_map(Value::references).map(|to| to.path.as_str());
            let listed = depends_on(path, resource, tree);
            let nested =
                tree.outputs_read.get(path).into_iter().flatten().map(ResourcePath::as_str);
            graph.dependencies.insert(path, referenced.chain(listed).chain(nested).collect());
            graph.contents.entry(stack).or_default().push(path);
        }
        graph
    }

    /// A resource starts once its own dependencies and those of the stacks around it have finished.
    /// A nested stack finishes once all of its resources have.
    fn finished_before(&self, path: &str) -> BTreeSet<&'t str> {
        let mut finished = BTreeSet::new();
        let mut to_visit = self.needed_to_start(path);
        while let Some(next) = to_visit.pop() {
            if finished.insert(next) {
                to_visit.extend(self.needed_to_start(next));
                to_visit.extend(self.contents.get(next).into_iter().flatten());
            }
        }
        finished
    }

    fn needed_to_start(&self, path: &str) -> Vec<&'t str> {
        let waiting = [path].into_iter().chain(path::stacks_above(path));
        waiting.filter_map(|one| self.dependencies.get(one)).flatten().copied().collect()
    }
}
