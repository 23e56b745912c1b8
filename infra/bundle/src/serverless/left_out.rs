//! Warnings about what `serverless deploy` does beside sending the template.

use hotdrop_template::Node;
use serde_json::Value;

use super::state::State;

/// Under `provider`. The framework passes these to CloudFormation with the template.
const STACK_SETTINGS: [&str; 5] =
    ["stackPolicy", "rollbackConfiguration", "disableRollback", "iam.deploymentRole", "cfnRole"];

/// Under `provider`. The framework writes these to a REST API's stage after the stack's update.
const STAGE_SETTINGS: [&str; 5] =
    ["tracing.apiGateway", "apiGateway.metrics", "logs.restApi", "tags", "stackTags"];

/// Common plugins whose work is complete when `serverless package` ends.
const PACKAGING_PLUGINS: [&str; 9] = [
    "serverless-bundle",
    "serverless-dotenv-plugin",
    "serverless-esbuild",
    "serverless-iam-roles-per-function",
    "serverless-offline",
    "serverless-plugin-typescript",
    "serverless-python-requirements",
    "serverless-webpack",
    "serverless-wsgi",
];

pub(super) fn warn(state: &State, template: &Node, warnings: &mut Vec<String>) {
    if let Some(names) = in_use(state, &STACK_SETTINGS) {
        warnings.push(format!("hotdrop does not apply {names} to the stack"));
    }
    if let Some(profile) = state.get("service.provider.profile").as_str() {
        warnings.push(format!(
            "hotdrop does not apply `provider.profile`; give --profile {profile:?} to use that account"
        ));
    }
    let has_rest_api = template.get_path(&["Resources", "ApiGatewayRestApi"]).is_some();
    if let Some(names) = in_use(state, &STAGE_SETTINGS).filter(|_| has_rest_api) {
        warnings.push(format!(
            "hotdrop does not apply {names} to the REST API's stage; `serverless deploy` does"
        ));
    }
    let plugins = ["service.plugins", "service.plugins.modules"]
        .into_iter()
        .filter_map(|path| state.get(path).as_array())
        .flatten()
        .filter_map(Value::as_str)
        .filter(|name| !PACKAGING_PLUGINS.contains(name));
    let plugins: Vec<_> = plugins.map(|name| format!("{name:?}")).collect();
    if !plugins.is_empty() {
        warnings.push(format!(
            "hotdrop runs no plugins, so any deployment steps of {} are skipped",
            plugins.join(", ")
        ));
    }
}

fn in_use(state: &State, settings: &[&str]) -> Option<String> {
    let is_set = |name: &&&str| {
        !matches!(state.get(&format!("service.provider.{name}")), Value::Null | Value::Bool(false))
    };
    let names: Vec<_> =
        settings.iter().filter(is_set).map(|name| format!("`provider.{name}`")).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
