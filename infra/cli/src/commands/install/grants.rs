//! What an installation may do: as the stack's parameters, and in plain words.

use std::collections::BTreeMap;

use hotdrop_client::{Error, Result, place_of};
use hotdrop_cloud::{Arn, stacks::Stack};
use hotdrop_plan::{GRAPHQL_SCHEMA, HTTP_API};
use hotdrop_protocol::{
    ErrorCode, Secret,
    handler::{BUILD, PACKAGE_KEY, PACKAGE_SHA256},
};
use wildmatch::WildMatch;

use super::{Package, TEMPLATE, sizes::check_sizes, whole_template};
use crate::args::Install;

const MEMORY: &str = "MemorySize";
pub(super) const USUAL_MEMORY: u32 = 1769;
const TYPES: &str = "HotswapTypes";
const TOPIC: &str = "Topic";
const NAMES_ROLE: &str = "NamesExecutionRole";

/// The stack's parameters. Each comes from its option, or else keeps its value, or else takes its
/// default.
pub(super) fn parameters(
    options: &Install,
    stack: &Stack,
    package: &Package,
    key: String,
    memory: Option<u32>,
) -> Result<BTreeMap<String, Secret>> {
    let Arn { partition, region, account, .. } = place_of(stack)?;
    let arns = |patterns: &[String], forms: &[String]| {
        let expand = |pattern: &String| match pattern.starts_with("arn:") || pattern == "*" {
            true => vec![pattern.clone()],
            false => forms.iter().map(|form| form.replace("{}", pattern)).collect(),
        };
        patterns.iter().flat_map(expand).collect::<Vec<_>>().join(",")
    };
    let in_account = |service: &str, resource: &str| {
        format!("arn:{partition}:{service}:{region}:{account}:{resource}")
    };
    let lambda = ["function:{}", "function:{}:*", "layer:{}", "layer:{}:*"]
        .map(|form| in_account("lambda", form));
    let lists = [
        ("StackArns", &options.stacks, "*", &[in_account("cloudformation", "stack/{}/*")][..]),
        ("FunctionArns", &options.functions, "*", &lambda),
        ("ProviderArns", &options.providers, "*", &lambda[..2]),
        ("ReadableObjectArns", &options.buckets, "*", &[format!("arn:{partition}:s3:::{{}}/*")]),
        (
            "PassableRoleArns",
            &options.pass_roles,
            "*",
            &[format!("arn:{partition}:iam::{account}:role/{{}}")],
        ),
        (
            "ExecutionPolicyArns",
            &options.execution_policies,
            "AdministratorAccess",
            &[format!("arn:{partition}:iam::aws:policy/{{}}")],
        ),
    ];
    let earlier = |name: &str| {
        stack.parameters.get(name).map(|parameter| parameter.value.expose().to_owned())
    };
    let mut values = BTreeMap::from([
        (PACKAGE_KEY, key),
        (PACKAGE_SHA256, package.digest.base64()),
        ("Architecture", package.architecture.to_owned()),
    ]);
    for (name, given, default, forms) in lists {
        let given = (!given.is_empty()).then(|| arns(given, forms));
        values.insert(
            name,
            given.or(earlier(name)).unwrap_or_else(|| arns(&[default.to_owned()], forms)),
        );
    }
    check_sizes(&whole_template()?, stack, &values)?;
    values.extend(
        options.schedule.clone().or(earlier("Schedule")).map(|schedule| ("Schedule", schedule)),
    );
    let memory = memory.map(|memory| memory.to_string()).or(earlier(MEMORY));
    let memory = memory.unwrap_or(USUAL_MEMORY.to_string());
    // Naming the role of an installation that has one would replace it under the stacks that use it.
    let is_new = !stack.outputs.contains_key("InvokeFunction");
    values.insert(NAMES_ROLE, earlier(NAMES_ROLE).unwrap_or(is_new.to_string()));
    let mut types = options.hotswap_types.clone();
    types
        .retain(|pattern| pattern != "none" || options.hotswap_types.iter().all(|it| it == "none"));
    types.dedup();
    let types = (!types.is_empty()).then(|| types.join(","));
    let types = types.or(earlier(TYPES)).unwrap_or("*".to_owned());
    for (name, needs_it) in
        [("WritesGraphQlSchemas", GRAPHQL_SCHEMA), ("ImportsHttpApis", HTTP_API)]
    {
        let is_covered = types.split(',').any(|pattern| WildMatch::new(pattern).matches(needs_it));
        values.insert(name, is_covered.to_string());
    }
    let topic = options.topic.clone().or(earlier(TOPIC)).unwrap_or("none".to_owned());
    if Arn::parse(&topic).is_some_and(|topic| topic.region != region) {
        return Err(Error::new(
            ErrorCode::Usage,
            format!("the topic is not in the deployer's region, {region}"),
        )
        .with_hint("give `--topic` a topic in that region"));
    }
    // The build id hashes all that a published version freezes, so that a change to any of it
    // publishes new versions.
    let frozen = format!(
        "{}{}{memory}{types}{topic}{TEMPLATE}",
        values[PACKAGE_KEY], values["ProviderArns"]
    );
    values.extend([(MEMORY, memory), (TYPES, types), (TOPIC, topic)]);
    let build = hotdrop_archive::sha256(frozen.as_bytes()).hex();
    values.insert(BUILD, format!("{}+{}", env!("CARGO_PKG_VERSION"), &build[..12]));
    Ok(values.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect())
}

/// What the installation lets an uploader do, in plain words.
pub fn allowances(stack: &Stack) -> Vec<String> {
    let value =
        |name: &str| stack.parameters.get(name).map_or("", |parameter| parameter.value.expose());
    let names = |name: &str, marker: &str, ending: &str| {
        let mut names: Vec<_> = value(name)
            .split(',')
            .filter_map(|arn| if arn == "*" { Some(arn) } else { Some(arn.split_once(marker)?.1) })
            .collect();
        names.iter_mut().for_each(|name| *name = name.strip_suffix(ending).unwrap_or(name));
        names.dedup();
        names.join(", ")
    };
    let policies = names("ExecutionPolicyArns", ":policy/", "");
    let reach = match policies.contains("AdministratorAccess") {
        true => "ANYTHING in this account, as an administrator can; narrow that with --execution-policies".to_owned(),
        false => format!("what these policies allow: {policies}"),
    };
    vec![
        format!("Whoever may drop a template can do {reach}."),
        "Whoever may drop only code can change that function's code, and nothing else.".to_owned(),
        format!(
            "The deployer may manage the stacks named {} (--stacks).",
            names("StackArns", ":stack/", "/*")
        ),
        format!(
            "It may hotswap the functions named {} (--functions).",
            names("FunctionArns", ":function:", ":*")
        ),
        format!("In addition to functions, it may hotswap these types: {} (--hotswap-types).", value(TYPES)),
        format!(
            "Whoever may drop a function.yaml can give that function any role named {} (--pass-roles).",
            names("PassableRoleArns", ":role/", "")
        ),
        format!("A drop can take code from the buckets named {} (--buckets), and a template can call the providers named {} (--providers).",
            names("ReadableObjectArns", ":::", "/*"), names("ProviderArns", ":function:", ":*")),
        "After `hotdrop import self`, whoever may drop under self/ can do ANYTHING in this account.".to_owned(),
    ]
}
