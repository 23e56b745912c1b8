//! Which resources differ, directly or through what they refer to. Needs no facts.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hotdrop_evaluate::{Properties, Reference, Resource, Value};

use super::{Sides, draft::differ_for_certain};
use crate::{
    locations::files_of,
    path,
    resources::{comparable, kind_of, task_definition, version},
};

pub struct Differences<'a> {
    pub added: BTreeSet<&'a str>,
    pub removed: Vec<(&'a str, &'a Resource)>,
    /// By their paths in the new release.
    pub modified: BTreeMap<&'a str, Modified<'a>>,
}

/// A resource that both releases have, or a Version and the one that it succeeds.
pub struct Modified<'a> {
    pub path: &'a str,
    pub old_path: &'a str,
    pub old: &'a Resource,
    pub new: &'a Resource,
    /// The properties in their comparable form.
    pub before: Properties,
    pub after: Properties,
    /// The names of the properties that differ, or that refer to something which this release
    /// changes.
    pub properties: BTreeSet<String>,
    pub attributes: BTreeSet<String>,
    /// SAM's properties that make other resources.
    pub unmapped: BTreeSet<String>,
    /// The stack will know it by another logical id, which the template or SAM chose.
    pub has_new_id: bool,
}

#[derive(Clone, Copy)]
enum Section {
    Properties,
    Attributes,
    Unmapped,
}

/// A resource as the old and the new release have it. If the two differ, it becomes a [`Modified`].
struct Pair<'a> {
    path: &'a str,
    old_path: &'a str,
    old: &'a Resource,
    new: &'a Resource,
}

/// The new path of each Version that got another logical id, by its old path.
type NewPaths<'a> = BTreeMap<&'a str, &'a str>;

/// A place in the new release that refers to a resource.
struct Reader<'p, 'a> {
    pair: &'p Pair<'a>,
    section: Section,
    name: &'a str,
    value: &'a Value,
    reference: &'a Reference,
}

impl<'a> Modified<'a> {
    /// The property that a message points to when it is about the change as a whole.
    pub fn first_property(&self) -> &str {
        self.properties.first().map_or("", String::as_str)
    }

    pub fn has_only(&self, properties: &[&str]) -> bool {
        self.properties.iter().all(|name| properties.contains(&name.as_str()))
    }

    pub fn has(&self, property: &str) -> bool {
        self.properties.contains(property)
    }

    pub fn before(&self, property: &str) -> &Value {
        self.before.get(property).unwrap_or(&Value::Absent)
    }

    pub fn after(&self, property: &str) -> &Value {
        self.after.get(property).unwrap_or(&Value::Absent)
    }

    pub fn has_new_type(&self) -> bool {
        let declared = |resource: &'a Resource| resource.sam.as_ref().map(|sam| &sam.resource_type);
        self.old.resource_type != self.new.resource_type || declared(self.old) != declared(self.new)
    }

    pub fn is_replaced(&self) -> bool {
        self.old.resource_type != self.new.resource_type || kind_of(self.new).replaces(self)
    }

    /// Like [`Self::is_replaced`], but false if the name may only be spelled differently.
    pub fn is_replaced_for_certain(&self) -> bool {
        let mut names = self.properties.iter().filter(|name| name.ends_with("Name"));
        self.old.resource_type != self.new.resource_type
            || (self.is_replaced()
                && names.any(|name| differ_for_certain(self.before(name), self.after(name))))
    }

    fn alters(&self, reference: &Reference) -> bool {
        let attribute = reference.attribute.as_deref();
        self.is_replaced() || attribute.is_some_and(|name| kind_of(self.new).alters(self, name))
    }

    fn differs(&self) -> bool {
        let names = [&self.properties, &self.attributes, &self.unmapped];
        self.has_new_id || self.has_new_type() || names.iter().any(|names| !names.is_empty())
    }

    fn names(&mut self, section: Section) -> &mut BTreeSet<String> {
        match section {
            Section::Properties => &mut self.properties,
            Section::Attributes => &mut self.attributes,
            Section::Unmapped => &mut self.unmapped,
        }
    }
}

impl<'a> Differences<'a> {
    pub fn between(sides: Sides<'a>) -> Self {
        let (old, new) = (&*sides.old.effective, &*sides.new.effective);
        let old_paths = version::renames(sides);
        let new_paths: NewPaths<'_> = old_paths.iter().map(|(new, old)| (*old, *new)).collect();

        let mut added = BTreeSet::new();
        let mut pairs = Vec::new();
        for (path, resource) in &new.resources {
            let old_path = old_paths.get(path.as_str()).copied().unwrap_or(path);
            if let Some(previous) = old.resources.get(old_path) {
                pairs.push(Pair { path, old_path, old: previous, new: resource });
            } else if !old.is_in_unread_stack(path) {
                added.insert(path.as_str());
            }
        }
        let mut modified = pairs
            .iter()
            .filter(|pair| {
                !pair.is_plainly_unchanged(&new_paths) || !pair.overwritten_files(sides).is_empty()
            })
            .map(|pair| (pair.path, pair.compare(sides, &new_paths)))
            .filter(|(_, change)| change.differs())
            .collect();
        follow_references(&mut modified, &pairs, sides, &new_paths);

        let removed = old.resources.iter().map(|(path, resource)| (path.as_str(), resource));
        let removed = removed.filter(|(path, _)| {
            !new.resources.contains_key(*path)
                && !new_paths.contains_key(path)
                && !new.is_in_unread_stack(path)
        });
        Self { added, removed: removed.collect(), modified }
    }

    /// Whether this release creates the resource, for the first time or anew.
    pub fn is_created(&self, path: &str) -> bool {
        self.added.contains(path) || self.modified.get(path).is_some_and(Modified::is_replaced)
    }

    /// A reference in `value` that will not read as it does now.
    pub fn altered_reference<'v>(&self, value: &'v Value) -> Option<&'v Reference> {
        value.references().into_iter().find(|to| {
            self.added.contains(to.path.as_str())
                || self.modified.get(to.path.as_str()).is_some_and(|change| change.alters(to))
        })
    }
}

impl<'a> Pair<'a> {
    /// A cheap test that most resources pass, which spares them the copies that [`Self::compare`]
    /// makes.
    fn is_plainly_unchanged(&self, new_paths: &NewPaths<'_>) -> bool {
        let Self { path, old_path, old, new } = *self;
        let awaited = old.attributes.get("DependsOn").and_then(Value::as_list).unwrap_or_default();
        let is_renamed = |id| new_paths.contains_key(path::join(path::stack_of(path), id).as_str());
        path == old_path
            && old.resource_type == new.resource_type
            && old.sam == new.sam
            && old.enabled == new.enabled
            && old.properties == new.properties
            && old.attributes == new.attributes
            && old.unmapped == new.unmapped
            && !kind_of(new).tells_types_apart()
            && !awaited.iter().filter_map(Value::as_str).any(is_renamed)
    }

    /// The properties that name a file with other bytes than before. Where the old release has no
    /// entry for the file, nothing is known to have changed.
    fn overwritten_files(&self, sides: Sides<'_>) -> Vec<String> {
        let overwritten = files_of(self.new).into_iter().filter(|file| {
            let [before, after] = [sides.old, sides.new].map(|model| {
                let entry = model.recorded.objects.get(&file.object.to_string());
                entry.map(|found| found.as_ref().map(|found| &found.sha256))
            });
            matches!((before, after), (Some(before), Some(after @ Some(_))) if before != after)
        });
        overwritten.map(|file| file.property().to_owned()).collect()
    }

    fn compare(&self, sides: Sides<'_>, new_paths: &NewPaths<'_>) -> Modified<'a> {
        let Self { path, old_path, old, new } = *self;
        let (before, after) = (comparable(old), comparable(new));
        let mut properties = differing_keys(&before, &after);
        properties.retain(|property| !kind_of(new).is_inert(path, property, sides));
        properties.extend(self.overwritten_files(sides));

        let old_attributes = comparable_attributes(old, path::stack_of(path), new_paths);
        let mut attributes =
            differing_keys(&old_attributes, &comparable_attributes(new, "", &BTreeMap::new()));
        if old.enabled != new.enabled {
            attributes.insert("Condition".to_owned());
        }
        let generation = |resource: &'a Resource| resource.sam.as_ref()?.generation.as_ref();
        Modified {
            path,
            old_path,
            old,
            new,
            before,
            after,
            properties,
            attributes,
            unmapped: differing_keys(&old.unmapped, &new.unmapped),
            has_new_id: old_path != path || generation(old) != generation(new),
        }
    }
}

fn differing_keys(before: &Properties, after: &Properties) -> BTreeSet<String> {
    let keys = before.keys().chain(after.keys());
    keys.filter(|key| before.get(*key) != after.get(*key)).cloned().collect()
}

/// The resource's attributes without their defaults, and with the new ids of renamed Versions in
/// `DependsOn`.
fn comparable_attributes(resource: &Resource, stack: &str, new_paths: &NewPaths<'_>) -> Properties {
    let mut attributes = resource.attributes.clone();
    // Databases default to `Snapshot`, and what SAM makes often to `Retain`.
    let has_other_default = resource.resource_type.starts_with("AWS::RDS::")
        || resource.resource_type.starts_with("AWS::Serverless::")
        || resource.sam.is_some();
    attributes.retain(|name, policy| {
        let is_policy = matches!(name.as_str(), "DeletionPolicy" | "UpdateReplacePolicy");
        has_other_default || !is_policy || policy.as_str() != Some("Delete")
    });
    if let Some(Value::List(ids)) = attributes.get_mut("DependsOn") {
        for id in ids.iter_mut() {
            let renamed = id.as_str().and_then(|id| new_paths.get(path::join(stack, id).as_str()));
            if let Some(renamed) = renamed {
                *id = path::logical_id(renamed).into();
            }
        }
        ids.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    }
    attributes
}

/// Marks as modified each resource that refers to a value which this release changes, directly or
/// through other resources.
fn follow_references<'a>(
    modified: &mut BTreeMap<&'a str, Modified<'a>>,
    pairs: &[Pair<'a>],
    sides: Sides<'_>,
    new_paths: &NewPaths<'_>,
) {
    if modified.is_empty() {
        return;
    }
    let readers = readers_by_target(pairs, sides);
    let mut pending: Vec<&str> = modified.keys().copied().collect();
    while let Some(path) = pending.pop() {
        for Reader { pair, section, name, value, reference } in
            readers.get(path).into_iter().flatten()
        {
            let alters = |change: &Modified<'_>| {
                change.alters(reference) && !task_definition::ignores_revision(value, change)
            };
            if !modified.get(path).is_some_and(alters) {
                continue;
            }
            let reached =
                modified.entry(pair.path).or_insert_with(|| pair.compare(sides, new_paths));
            if reached.names(*section).insert((*name).to_owned()) {
                pending.push(pair.path);
            }
        }
    }
}

fn readers_by_target<'p, 'a>(
    pairs: &'p [Pair<'a>],
    sides: Sides<'_>,
) -> HashMap<&'a str, Vec<Reader<'p, 'a>>> {
    let mut readers = HashMap::<_, Vec<_>>::with_capacity(pairs.len());
    for pair @ &Pair { path, new, .. } in pairs {
        let kind = kind_of(new);
        let sections = [
            (Section::Properties, &new.properties),
            (Section::Attributes, &new.attributes),
            (Section::Unmapped, &new.unmapped),
        ];
        for (section, values) in sections {
            for (name, value) in values.iter().filter(|(name, _)| !kind.is_inert(path, name, sides))
            {
                value.any(&mut |part| {
                    if let Some(reference) = part.as_reference() {
                        let reader = Reader { pair, section, name, value, reference };
                        readers.entry(reference.path.as_str()).or_default().push(reader);
                    }
                    false
                });
            }
        }
    }
    readers
}
