//! Puts the deployer into the account.

mod buckets;
mod grants;
mod round_trip;
pub mod self_role;
mod sizes;

use std::{
    io::Cursor,
    path::{Path, PathBuf},
    time::Duration,
};

use hotdrop_aws::Aws;
use hotdrop_client::{Error, Result, place_of};
use hotdrop_cloud::{
    Arn,
    objects::{Condition, Objects},
    services::Clock,
    stacks::{Stack, TemplateSource},
};
use hotdrop_protocol::{ErrorCode, handler::PACKAGE_KEY, release::TemplateFile};
use hotdrop_template::Node;
use serde_json::json;

use self::{
    buckets::with_buckets,
    grants::{USUAL_MEMORY, allowances, parameters},
    round_trip::prove_round_trip,
};
use super::{
    Outcome,
    deployer_stack::DeployerStack,
    engine_error,
    handlers::{self, Expected},
};
use crate::{
    args::{Global, Install},
    output::{Output, plain},
};

const TEMPLATE: &str = include_str!("../../../../deployer.yaml");
pub const BUCKETS: [&str; 2] = ["DropBucket", "StateBucket"];

/// What is left of a bucket name's 63 characters beside the account and the longest region.
const LONGEST_NAME: usize = 28;

/// A new bucket can answer for some minutes that the package or the template is missing.
const MOST_MISSES: u32 = 5;
const MISS_PAUSE: Duration = Duration::from_secs(3);

struct Package {
    path: PathBuf,
    digest: hotdrop_archive::Digest,
    architecture: &'static str,
}

pub async fn install(options: &Install, global: &Global, output: &Output) -> Result<Outcome> {
    check_name(&global.name)?;
    let package = read_package(&match &options.package {
        Some(path) => path.clone(),
        None => package_beside_command()?,
    })?;
    let aws = global.settings().aws().await?;
    let deployer = DeployerStack { aws: &aws, name: &global.name };

    output.activity("making the buckets".to_owned());
    let stack = with_buckets(&deployer).await?;
    let bucket = stack.outputs.get("DropBucket").ok_or_else(|| {
        Error::new(
            ErrorCode::NameTaken,
            format!("the stack {} exists, and is not a deployer's", global.name),
        )
        .with_hint("choose another name with `--name`")
    })?;
    output.activity("making the deployer's role".to_owned());
    self_role::deploy(&aws, &global.name).await?;
    output.activity("uploading the package".to_owned());
    let stem = hotdrop_protocol::Target::Deployer.kept_prefix() + &package.digest.hex();
    let mut key = format!("{stem}.zip");
    if let Some(installed) = stack
        .parameters
        .get(PACKAGE_KEY)
        .filter(|old| old.value.expose().contains(&package.digest.hex()))
    {
        // CloudFormation deploys code again only from another key.
        key = match handlers::altered(&aws, &stack, Expected::AsRecorded).await? {
            Some(_) => format!("{stem}-{}.zip", aws.unique_id()),
            None => installed.value.expose().to_owned(),
        };
    }
    aws.put_file(bucket, &key, &package.path, Some(&package.digest.base64())).await?;

    output.activity("deploying the handlers".to_owned());
    output.mark_handed_over();
    let stack = deploy_handlers(&deployer, options, &stack, &package, &key, output).await?;
    output.activity("waiting for a trial upload to reach the deployer".to_owned());
    prove_round_trip(&aws, &stack, global.settings().timeout, output).await?;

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
    Ok(Outcome::Success)
}

async fn deploy_handlers(
    deployer: &DeployerStack<'_>,
    options: &Install,
    stack: &Stack,
    package: &Package,
    key: &str,
    output: &Output,
) -> Result<Stack> {
    let url = upload_template(deployer.aws, stack).await?;
    let (mut memory, mut misses) = (options.memory, 0);
    loop {
        let parameters = parameters(options, stack, package, key.to_owned(), memory)?;
        let request = deployer.request(false, TemplateSource::Url(url.clone()), parameters);
        let error = match deployer.deploy(&request).await {
            Err(error) => error,
            deployed => return deployed,
        };
        match memory_limit(&error.failure.message) {
            Some(limit) if memory.is_none() => {
                output.warn(&format!(
                    "this account limits functions to {limit} MB, so the deployer's functions get \
                     that much and run slower; once AWS has raised the quota, run `hotdrop \
                     install --memory {USUAL_MEMORY}`"
                ));
                memory = Some(limit);
            }
            Some(limit) => {
                return Err(
                    error.with_hint(format!("this account allows `--memory {limit}` at most"))
                );
            }
            None if misses < MOST_MISSES && is_missing_object(&error.failure.message) => {
                misses += 1;
                tokio::time::sleep(MISS_PAUSE * misses).await;
            }
            None => return Err(error),
        }
    }
}

/// The template is too near the size that a request may hold. The bucket's lifecycle rule removes it.
async fn upload_template(aws: &Aws, stack: &Stack) -> Result<String> {
    let text = whole_template()?.to_json();
    let bucket = stack.outputs.get("StateBucket").map_or("", String::as_str);
    let key = format!("transient/{}.template", hotdrop_archive::sha256(text.as_bytes()).hex());
    aws.put(bucket, &key, text.into(), Condition::Always).await?;
    let Arn { partition, region, .. } = place_of(stack)?;
    Ok(hotdrop_cloud::object_url(partition, region, bucket, &key))
}

/// The most memory that a new account allows, if Lambda has refused more.
fn memory_limit(cause: &str) -> Option<u32> {
    let (_, rest) = cause.split_once("'MemorySize'")?.1.split_once("less than or equal to ")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn is_missing_object(cause: &str) -> bool {
    cause.contains("NoSuchKey") || cause.contains("specified key does not exist")
}

fn check_name(name: &str) -> Result<()> {
    let valid = name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if valid {
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::Usage,
        format!(
            "{name:?} cannot be the deployer's name, because that is also used in bucket names"
        ),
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
            Error::new(
                ErrorCode::NoPackage,
                "there is no bootstrap.zip next to the hotdrop program",
            )
            .with_hint("run `make install-package` in a clone of hotdrop, or pass `--package`")
        })
}

fn read_package(path: &Path) -> Result<Package> {
    let bytes = std::fs::read(path).map_err(|error| Error::unreadable(path, error))?;
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::new(
            ErrorCode::InvalidPackage,
            format!("{} is not hotdrop's Lambda package: {cause}", path.display()),
        )
        .with_hint(
            "nothing was changed; `make dist` leaves the package at target/dist/bootstrap.zip",
        )
    };
    let bootstrap = hotdrop_archive::read_entry(
        Cursor::new(&bytes),
        "bootstrap",
        hotdrop_archive::MAX_UNZIPPED_BYTES,
    );
    let architecture = hotdrop_archive::architecture(&bootstrap.map_err(|error| invalid(&error))?)
        .filter(|architecture| matches!(*architecture, "x86_64" | "arm64"))
        .ok_or_else(|| {
            invalid(&"its `bootstrap` is not a Linux program for the x86_64 or arm64 architecture")
        })?;
    Ok(Package { path: path.to_owned(), digest: hotdrop_archive::sha256(&bytes), architecture })
}

fn whole_template() -> Result<Node> {
    let file = TemplateFile { name: "deployer.yaml".to_owned(), text: TEMPLATE.into() };
    hotdrop_engine::expand_deployer_template(&file).map_err(engine_error)
}
