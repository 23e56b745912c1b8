//! The rights that a release gives or takes away.
//!
//! Each resource is broken into *rules*, such as one action on one resource. A rule is compared only
//! for equality, so `s3:*` narrowed to `s3:GetObject` counts as a new right. That asks for one
//! approval too many, and never one too few.

use std::collections::BTreeMap;

use hotdrop_evaluate::{Resource, Value};
use hotdrop_protocol::plan::RightsChange;

use crate::{Model, compare::details, digest, text::cut};

const MOST_SHOWN: usize = 50;
const LONGEST_TEXT: usize = 200;

/// Properties that say nothing of who may do what.
const HARMLESS: [&str; 16] = [
    "BatchSize",
    "Cors",
    "Description",
    "Enabled",
    "FilterCriteria",
    "Input",
    "InvokeMode",
    "MaximumBatchingWindowInSeconds",
    "Pattern",
    "PolicyName",
    "Schedule",
    "ScheduleExpression",
    "Sid",
    "State",
    "Tags",
    "Version",
];

/// Properties that take rights away, so that losing one widens.
const LIMITS: [&str; 3] = ["Auth", "PermissionsBoundary", "PublicAccessBlockConfiguration"];

/// Properties that give rights, whatever the type, beside roles and policy documents.
const GRANTS: [&str; 8] = [
    "AccessControl",
    "Connectors",
    "EventInvokeConfig",
    "Events",
    "FunctionUrlConfig",
    "ManagedPolicyArns",
    "Policies",
    "ResourcePolicy",
];

/// A name with one of these endings hands over a role, at whatever depth it stands.
const ROLE_ENDINGS: [&str; 5] = ["Role", "RoleArn", "RoleARN", "Credentials", "CredentialsArn"];

/// To whom a policy is attached.
const HOLDERS: [&str; 8] =
    ["Roles", "Users", "Groups", "RoleName", "UserName", "GroupName", "Queues", "Topics"];

struct Rule {
    effect: Effect,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Gives,
    Limits,
    /// A policy that is only named may hold denials too.
    Either,
}

/// A resource's rules, each under a hash of the values that define it.
#[derive(Default)]
struct Rules(BTreeMap<String, Rule>);

/// With no `old`, every right is new.
pub fn rights(old: Option<&Model>, new: &Model) -> Vec<RightsChange> {
    let mut changes = Vec::new();
    let mut add = |path: &str, widens, description| {
        changes.push(RightsChange { logical_id: path.into(), widens, description });
    };
    let (before, after) = (old.map(|old| &old.effective.resources), &new.effective.resources);
    let removed = before.into_iter().flatten().filter(|(path, _)| !after.contains_key(*path));
    for (path, _) in after.iter().chain(removed) {
        let (old, new) = (before.and_then(|all| all.get(path)), after.get(path));
        if old.zip(new).is_some_and(|(old, new)| is_alike(old, new)) {
            continue;
        }
        let [had, has] = [old, new].map(|one| one.map(Rules::of).unwrap_or_default().0);
        for (_, rule) in has.iter().filter(|(key, _)| !had.contains_key(*key)) {
            add(path, rule.effect != Effect::Limits, format!("gains {}", rule.text));
        }
        // Removing a role or a bucket together with its limits widens nothing. Removing a policy
        // does, because its limits protected something else.
        let leaves_holder =
            new.is_some() || old.is_some_and(|old| old.resource_type.ends_with("Policy"));
        for (_, rule) in had.iter().filter(|(key, _)| !has.contains_key(*key)) {
            add(
                path,
                rule.effect != Effect::Gives && leaves_holder,
                format!("loses {}", rule.text),
            );
        }
    }
    changes.sort_by(|a, b| {
        (!a.widens, &a.logical_id, &a.description).cmp(&(!b.widens, &b.logical_id, &b.description))
    });
    if changes.len() > MOST_SHOWN {
        let rest = changes.split_off(MOST_SHOWN);
        let description =
            format!("and {} more changes of rights, here or in other resources", rest.len());
        changes.extend(rest.into_iter().next().map(|next| RightsChange { description, ..next }));
    }
    changes
}

fn is_alike(old: &Resource, new: &Resource) -> bool {
    old.resource_type == new.resource_type
        && old.properties == new.properties
        && old.unmapped == new.unmapped
        && old.attributes == new.attributes
}

/// Whether the type as a whole is about rights.
pub fn is_about_rights(resource_type: &str) -> bool {
    let is_other_policy =
        ["Scaling", "CloudFront", "Lifecycle"].iter().any(|word| resource_type.contains(word));
    ["AWS::IAM::", "AWS::SSO::"].iter().any(|prefix| resource_type.starts_with(prefix))
        || (resource_type.ends_with("Policy") && !is_other_policy)
        || is_one_grant(resource_type)
}

/// Such a resource is one rule, since leaving out a property, such as `SourceArn`, widens it.
fn is_one_grant(resource_type: &str) -> bool {
    ["Permission", "Permissions", "::Lambda::Url", "::Serverless::Connector", "::AccessKey"]
        .iter()
        .any(|ending| resource_type.ends_with(ending))
}

impl Rules {
    fn of(resource: &Resource) -> Self {
        let mut rules = Self::default();
        let whole = Value::Map(resource.properties.clone());
        if is_one_grant(&resource.resource_type) {
            let grant = without_harmless(&whole);
            rules.add(Effect::Gives, &grant, format!("permission {}", shown(&grant)));
            return rules;
        }
        let holders = Value::list(HOLDERS.map(|name| whole.get(name).cloned().unwrap_or_default()));
        let all = resource.properties.iter().chain(&resource.unmapped).chain(&resource.attributes);
        for (name, value) in all.filter(|(name, _)| !HARMLESS.contains(&name.as_str())) {
            let is_of_policy =
                is_about_rights(&resource.resource_type) && resource.properties.contains_key(name);
            let is_named = names_a_role(name)
                || GRANTS.contains(&name.as_str())
                || LIMITS.contains(&name.as_str());
            match (name.as_str(), value.as_map()) {
                // SAM gives each event the rights that it needs.
                ("Events", Some(events)) => {
                    for (event, source) in events {
                        let kind = source.get("Type").map(shown).unwrap_or_default();
                        let text = format!("the rights of the {kind} event {event}");
                        rules.add(Effect::Gives, &without_harmless(source), text);
                    }
                }
                // These are the settings for which SAM adds to the role that it makes.
                ("Role", Some(settings)) => {
                    let is_on = |value: &Value| value.as_bool() != Some(false);
                    for (setting, value) in
                        settings.iter().filter(|(name, it)| *name != "Tags" && is_on(it))
                    {
                        let key = Value::list([setting.as_str().into(), value.clone()]);
                        rules.add(Effect::Gives, &key, format!("the rights that {setting} needs"));
                    }
                }
                _ if is_of_policy || is_named => rules.add_value(name, value, &holders),
                _ if name != "Environment" => {
                    rules.add_documents_in(name, value, &holders);
                    rules.add_parts_of(name, value);
                }
                _ => {}
            }
        }
        rules
    }

    fn add(&mut self, effect: Effect, identity: &Value, text: String) {
        let text = cut(&text, LONGEST_TEXT);
        self.0.insert(digest::of_value(identity), Rule { effect, text });
    }

    fn add_value(&mut self, name: &str, value: &Value, holders: &Value) {
        for member in value.one_or_many() {
            if member.any(&mut |part| part.get("Statement").is_some()) {
                self.add_documents_in(name, member, holders);
            } else {
                let identity = Value::list([name.into(), member.clone()]);
                self.add(effect_of(name, member), &identity, named(name, member));
            }
        }
    }

    /// Finds roles, and policies that are written as one text, at any depth.
    fn add_parts_of(&mut self, path: &str, value: &Value) {
        let name = path.rsplit('.').next().unwrap_or(path);
        let is_policy = name.contains("Policy")
            && value.as_map().is_none()
            && details::summary(value).contains("Statement");
        let identity = || Value::list([path.into(), value.clone()]);
        match value {
            Value::List(items) => items.iter().for_each(|item| self.add_parts_of(path, item)),
            Value::Map(entries) if !names_a_role(name) => entries
                .iter()
                .filter(|(key, _)| *key != "Environment")
                .for_each(|(key, member)| self.add_parts_of(&format!("{path}.{key}"), member)),
            _ if is_policy => self.add(Effect::Either, &identity(), format!("a text in {path}")),
            _ if names_a_role(name) => self.add(Effect::Gives, &identity(), named(path, value)),
            _ => {}
        }
    }

    fn add_documents_in(&mut self, name: &str, value: &Value, holders: &Value) {
        value.any(&mut |part| {
            let statements = part.get("Statement").into_iter().flat_map(Value::one_or_many);
            statements.for_each(|statement| self.add_statement(name, statement, holders));
            false
        });
    }

    fn add_statement(&mut self, name: &str, statement: &Value, holders: &Value) {
        let Value::Map(mut rest) = without_harmless(statement) else {
            return self.add(
                Effect::Gives,
                statement,
                format!("the statement {}", shown(statement)),
            );
        };
        let mut take = |key| rest.remove(key).unwrap_or_default();
        let (effect, actions, resources) = (take("Effect"), take("Action"), take("Resource"));
        let (is_limit, rest) = (effect.as_str() == Some("Deny"), Value::Map(rest));
        // A denial that is taken off one of its holders is lost to that holder.
        let holders = if is_limit { holders.clone() } else { Value::Absent };
        for action in actions.one_or_many() {
            for resource in resources.one_or_many() {
                let parts = [&effect, action, resource, &rest, &holders].map(Value::clone);
                let mut text = format!("{} {}", shown(&effect), shown(action));
                if !resource.is_absent() {
                    text += &format!(" on {}", shown(resource));
                }
                if rest.as_map().is_some_and(|rest| !rest.is_empty()) {
                    text += &format!(" with {}", shown(&rest));
                }
                let effect = if is_limit { Effect::Limits } else { Effect::Gives };
                self.add(effect, &Value::list([name.into()].into_iter().chain(parts)), text);
            }
        }
    }
}

fn names_a_role(name: &str) -> bool {
    ROLE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn effect_of(name: &str, member: &Value) -> Effect {
    let text = details::summary(member);
    let is_attached =
        ["ManagedPolicyArns", "Policies"].contains(&name) && member.as_map().is_none();
    // AWS's own policies only allow, but for the few that say otherwise in their names.
    let is_of_aws =
        text.contains(":aws:policy/") || member.as_str().is_some_and(|it| !it.contains(':'));
    let may_deny = !is_of_aws || text.contains("Deny") || text.contains("Quarantine");
    match name {
        "Auth" => Effect::Either,
        _ if LIMITS.contains(&name) => Effect::Limits,
        _ if is_attached && may_deny => Effect::Either,
        _ => Effect::Gives,
    }
}

fn named(name: &str, value: &Value) -> String {
    let is_hidden = details::is_sensitive(name) || name.ends_with("Credentials");
    format!("{name} {}", if is_hidden { details::MASK.to_owned() } else { shown(value) })
}

/// Looks into an event's `Properties` too.
fn without_harmless(value: &Value) -> Value {
    let Some(entries) = value.as_map() else { return value.clone() };
    let kept = entries.iter().filter(|(name, _)| !HARMLESS.contains(&name.as_str()));
    Value::map(kept.map(|(name, member)| match name.as_str() {
        "Properties" => (name.clone(), without_harmless(member)),
        _ => (name.clone(), member.clone()),
    }))
}

fn shown(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::List(items) => format!("[{}]", joined(items.iter().map(shown).collect())),
        Value::Map(entries) => {
            let entry = |(key, member): (&String, &Value)| match details::is_sensitive(key) {
                true => format!("{key}: {}", details::MASK),
                false => format!("{key}: {}", shown(member)),
            };
            format!("{{{}}}", joined(entries.iter().map(entry).collect()))
        }
        _ if value.is_secret() => details::MASK.to_owned(),
        _ => details::summary(value),
    }
}
