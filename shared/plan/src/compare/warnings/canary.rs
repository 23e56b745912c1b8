//! The canary policy that would do what CodeDeploy does for an alias, and allow a hotswap.

use hotdrop_evaluate::{Resource, Value};
use hotdrop_protocol::plan::Warning;
use hotdrop_template::Node;

use super::warning;
use crate::{
    WarningCode,
    compare::Differences,
    model::{Tree, property},
    resolver::plain_text,
    resources::ALIAS,
};

/// How CodeDeploy shifts an alias's traffic.
struct Shift<'a> {
    /// What the user removes from the template.
    setting: String,
    configuration: &'a Value,
    alarms: Vec<&'a Value>,
    has_hooks: bool,
}

/// A warning for each alias that the release moves by CodeDeploy.
pub fn suggestions(tree: &Tree, differences: &Differences<'_>) -> Vec<Warning> {
    let moved = differences
        .modified
        .values()
        .filter(|change| change.new.resource_type == ALIAS && change.has("FunctionVersion"));
    let shifts = moved.filter_map(|alias| match alias.new.sam {
        Some(_) => by_preference(tree, tree.function_of(alias.path)?),
        None => by_update_policy(tree, alias.path, alias.new),
    });
    shifts.map(|shift| warning(WarningCode::CanaryInstead, shift.advice(tree))).collect()
}

fn by_preference<'a>(tree: &'a Tree, function: &str) -> Option<Shift<'a>> {
    let preference = tree.resources.get(function)?.unmapped.get("DeploymentPreference")?;
    let alarms = preference.get("Alarms");
    Some(Shift {
        setting: format!("the `DeploymentPreference` of `{function}`"),
        configuration: preference.get("Type").unwrap_or(&Value::Absent),
        alarms: alarms.map_or(&[][..], Value::one_or_many).iter().collect(),
        has_hooks: preference.get("Hooks").and_then(Value::as_map).is_some_and(|it| !it.is_empty()),
    })
}

fn by_update_policy<'a>(tree: &'a Tree, path: &str, alias: &'a Resource) -> Option<Shift<'a>> {
    let update = alias.attributes.get("UpdatePolicy")?.get("CodeDeployLambdaAliasUpdate")?;
    let group = &update.get("DeploymentGroupName")?.as_reference()?.path;
    let group = tree.get(group, "AWS::CodeDeploy::DeploymentGroup")?;
    let monitoring = property(group, "AlarmConfiguration");
    let is_monitored = monitoring.get("Enabled").and_then(Value::as_bool) != Some(false);
    let alarms =
        monitoring.get("Alarms").filter(|_| is_monitored).map_or(&[][..], Value::one_or_many);
    Some(Shift {
        setting: format!("the `UpdatePolicy` of `{path}`"),
        configuration: property(group, "DeploymentConfigName"),
        alarms: alarms.iter().map(|alarm| alarm.get("Name").unwrap_or(alarm)).collect(),
        has_hooks: update.as_map()?.keys().any(|key| key.ends_with("TrafficHook")),
    })
}

fn showable(value: &Value) -> Option<&str> {
    plain_text(value).filter(|_| !value.is_secret())
}

impl Shift<'_> {
    fn advice(&self, tree: &Tree) -> String {
        let configuration = showable(self.configuration).unwrap_or_default();
        let configuration = configuration.trim_start_matches("CodeDeployDefault.Lambda");
        let mut advice = format!("{} needs a change set. To hotswap, remove it", self.setting);
        if configuration != "AllAtOnce" || !self.alarms.is_empty() {
            advice += &self.policy(tree, configuration);
        }
        if self.has_hooks {
            advice += ". Its hooks would no longer run; a probe can check the new version instead";
        }
        advice
    }

    fn policy(&self, tree: &Tree, configuration: &str) -> String {
        let known = schedule(configuration);
        let (steps, minutes) = known.clone().unwrap_or((vec![10], 5));
        let (mut names, mut unnamed) = (Vec::new(), Vec::new());
        for alarm in &self.alarms {
            match (alarm_name(tree, alarm), alarm.as_reference()) {
                (Some(name), _) => names.push(Node::string(name).to_json()),
                (None, Some(to)) => unnamed.push(format!("`{}`", to.path)),
                (None, None) => unnamed.push("each alarm that is not listed".to_owned()),
            }
        }
        unnamed.dedup();
        let stack = tree.stacks.get("").and_then(|root| root.context.stack_name.as_deref());
        let alarms = match self.alarms.is_empty() {
            true => String::new(),
            false => format!(", alarms: [{}]", names.join(", ")),
        };
        let mut text = format!(
            " and add this to the policy's `targets`: \
             `{{ match: {}, canary: {{ steps: {steps:?}, interval: {minutes}m{alarms} }} }}`",
            stack.unwrap_or("<stack>")
        );
        if known.is_none() {
            text += ". Set `steps` and `interval` to those of your deployment configuration";
        }
        if !unnamed.is_empty() {
            text += &format!(". Add the deployed name of {} to `alarms`", unnamed.join(" and "));
        }
        text
    }
}

fn alarm_name<'a>(tree: &'a Tree, alarm: &'a Value) -> Option<&'a str> {
    match alarm.as_reference().filter(|to| to.attribute.is_none()) {
        Some(to) => showable(property(tree.resources.get(to.path.as_str())?, "AlarmName")),
        None => showable(alarm),
    }
}

/// The steps, and the minutes that each lasts, of one of CodeDeploy's own configurations.
fn schedule(configuration: &str) -> Option<(Vec<u8>, u8)> {
    if configuration == "AllAtOnce" {
        return Some((vec![100], 1));
    }
    let rest = configuration.trim_end_matches('s').strip_suffix("Minute")?;
    match rest.strip_prefix("Canary10Percent") {
        Some(minutes) => Some((vec![10], minutes.parse().ok()?)),
        None => {
            let minutes = rest.strip_prefix("Linear10PercentEvery")?.parse().ok()?;
            Some(((10..100).step_by(10).collect(), minutes))
        }
    }
}
