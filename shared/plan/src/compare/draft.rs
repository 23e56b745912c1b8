//! The swap while it is being put together, and the checks that hold for every type.

use std::collections::BTreeMap;

use hotdrop_evaluate::{Enabled, Function, Symbol, Value};
use hotdrop_protocol::{
    ResourcePath,
    plan::{Action, Change, ProviderDiff},
};

use super::{Differences, Modified, Sides, blocked, details, whole_resource};
use crate::{
    Facts, FunctionChange, Reason, ResourceUpdate, Swap,
    resolver::{Gap, Resolver},
    resources::{
        api::{self, Redeployment},
        kind_of, provider,
    },
};

pub struct Draft<'a> {
    pub sides: Sides<'a>,
    pub differences: &'a Differences<'a>,
    pub resolver: Resolver<'a>,
    pub redeployments: Vec<Redeployment<'a>>,
    /// The swap so far, without its functions. [`Self::function`] collects those.
    pub swap: Swap,
    functions: BTreeMap<ResourcePath, FunctionChange>,
    /// The first blocker found for the resource that is being judged.
    blocker: Option<Blocker>,
    /// What its provider has said about the resource that is being judged.
    pub consultation: Consultation,
    /// Some provider has not answered yet. Even a change set waits for that, since a provider may
    /// refuse the release.
    pub awaits_provider: bool,
}

/// What a provider has said.
#[derive(Default)]
pub struct Consultation {
    pub diff: Option<ProviderDiff>,
    pub replaces: bool,
}

struct Blocker {
    reason: Reason,
    property: String,
    message: String,
}

impl<'a> Draft<'a> {
    pub fn new(
        sides: Sides<'a>,
        differences: &'a Differences<'a>,
        facts: Option<&'a Facts>,
    ) -> Self {
        let resolver = Resolver::new(sides.new, facts).during(differences);
        Self {
            sides,
            differences,
            resolver,
            redeployments: Vec::new(),
            swap: Swap::default(),
            functions: BTreeMap::new(),
            blocker: None,
            consultation: Consultation::default(),
            awaits_provider: false,
        }
    }

    pub fn finish(self) -> (Swap, Resolver<'a>) {
        let mut swap = Swap { functions: self.functions.into_values().collect(), ..self.swap };
        swap.layers.sort_by(|a, b| a.path.cmp(&b.path));
        swap.resources.sort_by(|a, b| a.path.cmp(&b.path));
        swap.aliases.sort_by(|a, b| a.path.cmp(&b.path));
        (swap, self.resolver)
    }

    /// Adds one resource's change to the swap, and reports on it.
    pub fn judge(&mut self, modified: &Modified<'_>) -> Change {
        self.check_declaration(modified);
        let kind = kind_of(modified.new);
        if self.blocker.is_none() || kind.is_judged_when_blocked() {
            kind.swap(modified, self);
        }

        let Consultation { diff, replaces } = std::mem::take(&mut self.consultation);
        let action =
            if replaces || modified.is_replaced() { Action::Replace } else { Action::Modify };
        let mut change = whole_resource(self.sides.new, modified.path, modified.new, action);
        let names =
            modified.properties.iter().chain(&modified.unmapped).chain(&modified.attributes);
        change.properties = names.cloned().collect();
        change.properties.sort();
        change.properties.dedup();
        change.diff = diff;
        change.details = details::of_resource(modified, self.differences);
        match self.blocker.take() {
            Some(Blocker { reason, property, message }) => {
                let top_level = property.split('.').next().unwrap_or_default();
                let at = modified.new.position_of(top_level);
                change.location = self.sides.new.effective.location(modified.path, at);
                blocked(change, reason, message)
            }
            None => change,
        }
    }

    /// Adds the snapshots of REST APIs to the swap. Each one's verdict goes on its change in the plan.
    pub fn redeploy(&mut self, changes: &mut [Change]) {
        for redeployment in &self.redeployments {
            let (reason, predicate) = match redeployment.steps(&mut self.resolver) {
                Err(Gap::Blocked(reason, predicate)) => (reason, predicate),
                steps => {
                    self.swap.resources.extend(steps.into_iter().flatten());
                    continue;
                }
            };
            let path = redeployment.new.unwrap_or(redeployment.api);
            for change in changes.iter_mut().filter(|it| it.logical_id == path && it.hotswappable) {
                *change = blocked(change.clone(), reason, format!("the deployment {predicate}"));
            }
        }
        // Block an API change that gets no new Deployment. Otherwise a later settle could take a
        // snapshot of the API, and so make the change live.
        let unserved =
            api::changed_without_snapshot(self.sides, self.differences, &self.redeployments);
        for change in changes.iter_mut().filter(|it| it.hotswappable && !it.deferred) {
            if self
                .sides
                .new
                .rest_api_of(&change.logical_id)
                .is_some_and(|api| unserved.contains(api))
            {
                let message = "its API gets no new Deployment, so the stages will not serve this; give the Deployment a new logical id";
                *change = blocked(change.clone(), Reason::StageStays, message);
            }
        }
    }

    /// `property` only says where to point, and may be empty.
    pub fn block(&mut self, reason: Reason, property: &str, message: impl Into<String>) {
        let (property, message) = (property.to_owned(), message.into());
        self.blocker.get_or_insert(Blocker { reason, property, message });
    }

    /// Like [`Self::block`], but replaces an earlier blocker. It is for the reasons that the engine
    /// acts on, which must not be hidden.
    pub fn overrule(&mut self, reason: Reason, property: &str, message: impl Into<String>) {
        self.blocker = None;
        self.block(reason, property, message);
    }

    pub fn block_unsupported(&mut self, property: &str) {
        self.block(
            Reason::UnsupportedProperty,
            property,
            format!("`{property}` is not hotswapped"),
        );
    }

    pub fn block_all_but(&mut self, change: &Modified<'_>, swapped: &[&str]) {
        for name in change.properties.iter().filter(|name| !swapped.contains(&name.as_str())) {
            self.block_unsupported(name);
        }
    }

    /// Adds the step that makes this change, or blocks it.
    pub fn add_update(&mut self, change: &Modified<'_>, update: Result<ResourceUpdate, Gap>) {
        let update = self.accept(change.first_property(), update);
        self.swap.resources.extend(update);
    }

    pub fn block_create_only(&mut self, property: &str) {
        let message = format!("a change to `{property}` replaces the resource");
        self.block(Reason::CreateOnlyProperty, property, message);
    }

    /// `None` means that this draft will not be applied: it is blocked, or has a question open.
    pub fn accept<T>(&mut self, property: &str, result: Result<T, Gap>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(Gap::Blocked(reason, predicate)) => {
                self.block(reason, property, format!("`{property}` {predicate}"))
            }
            Err(Gap::Later) => {}
        }
        None
    }

    /// Resolves a property of the new release, and converts it.
    pub fn read<T>(
        &mut self,
        change: &Modified<'_>,
        property: &str,
        convert: impl FnOnce(&Value) -> Result<T, Gap>,
    ) -> Option<T> {
        let converted =
            self.resolver.known(change.after(property)).and_then(|value| convert(&value));
        self.accept(property, converted)
    }

    /// What the swap does to a function. Its name is missing only from a draft that is not applied.
    pub fn function(&mut self, path: &str, name: Option<String>) -> &mut FunctionChange {
        self.functions.entry(path.into()).or_insert_with(|| FunctionChange {
            path: path.into(),
            name: name.unwrap_or_default(),
            ..FunctionChange::default()
        })
    }

    /// Two expressions can differ and still come to the same, and then CloudFormation replaces nothing.
    pub fn confirm_replacement(&mut self, change: &Modified<'_>) {
        let is_certain = |name: &String| {
            let [before, after] = [change.before(name), change.after(name)];
            before != after && differ_for_certain(before, after)
        };
        if change.has_new_id && !self.resolver.is_offline() && has_doubtful_generation(change) {
            let message =
                "whether SAM gives it a new id depends on a value that cannot be looked up";
            self.block(Reason::ValueUnknown, "", message);
        }
        if change.has_new_id || change.properties.iter().any(is_certain) {
            return;
        }
        for property in &change.properties {
            let [before, after] = [change.before(property), change.after(property)].map(|value| {
                let known = self.resolver.known(value);
                self.accept(property, known)
            });
            if before.is_some() && before == after {
                let message = format!(
                    "`{property}` is written differently but seems to have the same value, so the resource may not be replaced"
                );
                self.block(Reason::ValueUnknown, property, message);
            }
        }
    }

    fn check_declaration(&mut self, change: &Modified<'_>) {
        if change.has_new_type() {
            self.block(Reason::TypeChanged, "", "the resource's type changes");
        }
        let Sides { old, new } = self.sides;
        if let Some(name) =
            new.effective.macro_over(change.path).or(old.effective.macro_over(change.old_path))
        {
            let message = format!("the macro `{name}` may rewrite this resource");
            self.block(Reason::UnknownMacro, "", message);
        }
        let reads_differently = change.is_replaced() || provider::has_provider(change.new);
        if reads_differently && new.effective.may_be_named_unseen(change.path) {
            let message = "a file of `AWS::Include` that cannot be read may refer to this resource";
            self.block(Reason::UnknownMacro, "", message);
        }
        for attribute in &change.attributes {
            let message = format!("the attribute `{attribute}` changes");
            self.block(Reason::AttributeChanged, attribute, message);
        }
        for property in &change.unmapped {
            if let Some(value) = change.new.unmapped.get(property) {
                let current = self.resolver.check_current(value);
                self.accept(property, current);
            }
            let message = match property.as_str() {
                "Role" => "the role that SAM generates changes with it".to_owned(),
                _ => format!("SAM makes other resources from `{property}`, and they change"),
            };
            self.block(Reason::SamProperty, property, message);
        }
        if let Enabled::Unknown(condition) = &change.new.enabled {
            match self.resolver.known(condition) {
                Ok(holds) if holds.as_bool() == Some(true) => {}
                Err(Gap::Later) => {}
                _ => self.block(
                    Reason::ConditionUnknown,
                    "",
                    "hotdrop cannot tell whether its condition is true",
                ),
            }
        }
    }
}

/// Whether SAM's hash differs only in a parameter that one side does not know.
fn has_doubtful_generation(change: &Modified<'_>) -> bool {
    let generations =
        [change.old, change.new].map(|resource| resource.sam.as_ref()?.generation.as_ref());
    let [Some(before), Some(after)] = generations else { return false };
    let mut is_hidden = |part: &Value| {
        matches!(part.as_symbol(), Some(Symbol::Parameter(_) | Symbol::Call(Function::Ssm, _)))
    };
    before.any(&mut is_hidden) != after.any(&mut is_hidden) && !differ_for_certain(before, after)
}

/// Whether some part that both sides know is not the same.
pub(super) fn differ_for_certain(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Map(before), Value::Map(after)) => before.keys().chain(after.keys()).any(|key| {
            let [before, after] = [before, after].map(|map| map.get(key).unwrap_or(&Value::Absent));
            differ_for_certain(before, after)
        }),
        _ => {
            let is_plain = |value: &Value| value.is_known() && !value.has_dynamic_reference();
            is_plain(before) && is_plain(after) && before != after
        }
    }
}
