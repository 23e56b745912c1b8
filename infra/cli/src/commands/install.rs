//! Puts the deployer into the account.

use std::{
    collections::BTreeMap,
    io::Cursor,
    path::{Path, PathBuf},
};

use aws_sdk_cloudformation::types::{ChangeSetType, ResourceToImport};
use hotdrop_aws::classify;
use hotdrop_cloud::{
    Arn, ErrorKind,
    objects::Objects,
    services::Clock,
    stacks::{ChangeSetRequest, Stack, Stacks, TemplateSource},
};
use hotdrop_protocol::Secret;
use hotdrop_template::Node;
use hotdrop_waiters::stack::Condition;
use serde_json::json;

use super::own_stack::OwnStack;
use crate::{
    args::{Global, Install},
    connection::{self, place_of},
    error::{Error, Result},
    output::{Output, plain},
};

const TEMPLATE: &str = include_str!("../../../deployer.yaml");
pub const BUCKETS: [&str; 2] = ["DropBucket", "StateBucket"];

/// What is left of a bucket name's 63 characters beside the account and the longest region.
const LONGEST_NAME: usize = 28;

const LARGEST_BOOTSTRAP: u64 = 262_144_000;

struct Package {
    path: PathBuf,
    digest: hotdrop_archive::Digest,
    architecture: &'static str,
}

pub async fn install(options: &Install, global: &Global, output: &Output) -> Result<bool> {
    check_name(&global.name)?;
    let package = read_package(&match &options.package {
        Some(path) => path.clone(),
        None => package_beside_command()?,
    })?;
    let aws = connection::aws(global).await?;
    let own = OwnStack { aws: &aws, name: &global.name };

    output.activity("making the buckets".to_owned());
    let stack = with_buckets(&own).await?;
    let bucket = stack.outputs.get("DropBucket").ok_or_else(|| {
        Error::new(
            "name_taken",
            format!("the stack {} exists, and is not a deployer's", global.name),
        )
        .with_hint("choose another name with `--name`")
    })?;
    output.activity("uploading the package".to_owned());
    let mut key = format!("kept/self/{}.zip", package.digest.hex());
    if let Some(installed) = stack
        .parameters
        .get("PackageKey")
        .filter(|old| old.value.expose().contains(&package.digest.hex()))
    {
        // CloudFormation deploys code again only from another key.
        key = match super::doctor::altered_handler(&aws, &stack).await? {
            Some(_) => format!("kept/self/{}-{}.zip", package.digest.hex(), aws.unique_id()),
            None => installed.value.expose().to_owned(),
        };
    }
    aws.put_file(bucket, &key, &package.path, Some(&package.digest.base64())).await?;

    output.activity("deploying the handlers".to_owned());
    output.mark_handed_over();
    let parameters = parameters(options, &stack, &package, key)?;
    let request = own.request(false, whole_template()?.to_json(), parameters);
    let stack = own.deploy(&ChangeSetRequest { tags: stack.tags.clone(), ..request }).await?;

    let allows = allowances(&stack);
    output.result(&json!({"name": stack.name, "outputs": stack.outputs, "allows": allows}), |_| {
        let outputs =
            stack.outputs.iter().map(|(key, value)| format!("  {key:<21} {}\n", plain(value)));
        let allows = allows.iter().map(|line| format!("  - {}\n", plain(line)));
        format!(
            "hotdrop is installed as {}.\n{}\nWhat this allows:\n{}",
            stack.name,
            outputs.collect::<String>(),
            allows.collect::<String>()
        )
    });
    Ok(true)
}

fn check_name(name: &str) -> Result<()> {
    let valid = name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if valid {
        return Ok(());
    }
    Err(Error::new(
        "usage",
        format!("{name:?} cannot be the deployer's name, which its buckets take too"),
    )
    .with_hint(format!(
        "use up to {LONGEST_NAME} lower-case letters, digits and hyphens, with a letter first"
    )))
}

fn package_beside_command() -> Result<PathBuf> {
    let command = std::env::current_exe().and_then(|path| path.canonicalize());
    command
        .ok()
        .map(|path| path.with_file_name("bootstrap.zip"))
        .filter(|path| path.exists())
        .ok_or_else(|| {
            Error::new("no_package", "there is no bootstrap.zip beside this command").with_hint(
                "run `make dist` in a checkout, and pass `--package target/dist/bootstrap.zip`",
            )
        })
}

fn read_package(path: &Path) -> Result<Package> {
    let bytes = std::fs::read(path).map_err(|error| Error::unreadable(path, error))?;
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::new(
            "invalid_package",
            format!("{} is not hotdrop's Lambda package: {cause}", path.display()),
        )
        .with_hint(
            "nothing was changed; `make dist` leaves the package at target/dist/bootstrap.zip",
        )
    };
    let bootstrap =
        hotdrop_archive::read_entry(Cursor::new(&bytes), "bootstrap", LARGEST_BOOTSTRAP);
    let architecture = hotdrop_archive::architecture(&bootstrap.map_err(|error| invalid(&error))?)
        .filter(|architecture| matches!(*architecture, "x86_64" | "arm64"))
        .ok_or_else(|| {
            invalid(&"its `bootstrap` is not a Linux program for the x86_64 or arm64 architecture")
        })?;
    Ok(Package { path: path.to_owned(), digest: hotdrop_archive::sha256(&bytes), architecture })
}

/// The handlers' package has to be in a bucket before they can be made, so a new stack starts with those.
async fn with_buckets(own: &OwnStack<'_>) -> Result<Stack> {
    match own.at_rest(None).await? {
        Some(stack)
            if matches!(
                Condition::of(&stack.status),
                Condition::NeverCreated | Condition::Shell
            ) =>
        {
            own.delete(&stack).await?;
        }
        Some(stack) => return Ok(stack),
        None => {}
    }
    let request = own.request(true, buckets_template(&BUCKETS)?.to_json(), BTreeMap::new());
    // The shell that a change set leaves is the one way to learn the account without another service.
    own.aws.create_change_set(&request).await?;
    let shell = own.aws.describe(own.name).await?.unwrap_or_default();
    let kept = kept_buckets(own, &shell).await?;
    if kept.is_empty() {
        return own.execute(&request.name).await;
    }
    own.delete(&shell).await?;
    take_up(own, &kept).await?;
    let template = TemplateSource::Body(buckets_template(&BUCKETS)?.to_json().into());
    let name = format!("{}-again", request.name);
    own.deploy(&ChangeSetRequest { creates_stack: false, template, name, ..request }).await
}

/// The buckets that an uninstall, or a failed first try, has left: their logical ids and names.
async fn kept_buckets(own: &OwnStack<'_>, shell: &Stack) -> Result<Vec<(&'static str, String)>> {
    let Arn { account, region, .. } = place_of(shell)?;
    let mut kept = Vec::new();
    for (id, word) in BUCKETS.into_iter().zip(["drop", "state"]) {
        let bucket = format!("{}-{word}-{account}-{region}", own.name);
        let found =
            own.aws.s3().head_bucket().bucket(&bucket).expected_bucket_owner(account).send().await;
        match found.map_err(|error| classify("HeadBucket", &error)) {
            Ok(_) => kept.push((id, bucket)),
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(kept)
}

/// An import may make nothing, not even an output.
async fn take_up(own: &OwnStack<'_>, kept: &[(&str, String)]) -> Result<()> {
    let ids: Vec<_> = kept.iter().map(|(id, _)| *id).collect();
    let mut template = buckets_template(&ids)?;
    template.as_map_mut().map(|sections| sections.shift_remove("Outputs"));
    let resources = kept.iter().map(|(id, bucket)| {
        ResourceToImport::builder()
            .resource_type("AWS::S3::Bucket")
            .logical_resource_id(*id)
            .resource_identifier("BucketName", bucket)
            .build()
    });
    let name = format!("hotdrop-import-{}", own.aws.unique_id());
    let request =
        own.aws.cloudformation().create_change_set().stack_name(own.name).change_set_name(&name);
    let request = request.change_set_type(ChangeSetType::Import).template_body(template.to_json());
    request
        .set_resources_to_import(Some(resources.collect()))
        .send()
        .await
        .map_err(|error| classify("CreateChangeSet", &error))?;
    own.execute(&name).await.map(drop)
}

/// With its loops expanded, so that installing does not depend on a transform.
fn whole_template() -> Result<Node> {
    let internal = |error: &dyn std::fmt::Display| Error::new("internal", error.to_string());
    let written = hotdrop_template::parse(TEMPLATE).map_err(|error| internal(&error))?;
    let context =
        hotdrop_evaluate::Context { allow_missing_parameters: true, ..Default::default() };
    let mut template =
        hotdrop_evaluate::expand_loops(&written, &context).map_err(|error| internal(&error))?;
    template.as_map_mut().map(|sections| sections.shift_remove("Transform"));
    Ok(template)
}

fn buckets_template(ids: &[&str]) -> Result<Node> {
    let whole = whole_template()?;
    let section = |name: &str| {
        Node::map(ids.iter().filter_map(|id| Some((*id, whole.get_path(&[name, id])?.clone()))))
    };
    let mut resources = section("Resources");
    // These name the handlers.
    if let Some(bucket) = resources.get_mut("DropBucket").and_then(Node::as_map_mut) {
        bucket.shift_remove("DependsOn");
        bucket
            .get_mut("Properties")
            .and_then(Node::as_map_mut)
            .map(|map| map.shift_remove("NotificationConfiguration"));
    }
    Ok(Node::map([("Resources", resources), ("Outputs", section("Outputs"))]))
}

/// Each parameter from its option, else as it was, else its default.
fn parameters(
    options: &Install,
    stack: &Stack,
    package: &Package,
    key: String,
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
        ("PackageKey", key),
        ("PackageSha256", package.digest.base64()),
        ("Architecture", package.architecture.to_owned()),
    ]);
    for (name, given, default, forms) in lists {
        let given = (!given.is_empty()).then(|| arns(given, forms));
        values.insert(
            name,
            given.or(earlier(name)).unwrap_or_else(|| arns(&[default.to_owned()], forms)),
        );
    }
    values.extend(
        options.schedule.clone().or(earlier("Schedule")).map(|schedule| ("Schedule", schedule)),
    );
    let build =
        hotdrop_archive::sha256(format!("{}{TEMPLATE}", values["PackageKey"]).as_bytes()).hex();
    values.insert("Build", format!("{}+{}", env!("CARGO_PKG_VERSION"), &build[..12]));
    Ok(values.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect())
}

/// What the installation lets an uploader do, in plain words.
fn allowances(stack: &Stack) -> Vec<String> {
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
        format!(
            "Whoever may drop a function.yaml can give that function any role named {} (--pass-roles).",
            names("PassableRoleArns", ":role/", "")
        ),
    ]
}
