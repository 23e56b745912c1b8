//! Takes over a function that another tool made.

use hotdrop_cloud::functions::Function;
use hotdrop_definition::Definition;
use hotdrop_protocol::{ErrorCode, drop_key::FUNCTION, release::PinnedCode};
use hotdrop_store::{divergence::StandIn, record::Record};

use crate::{
    Error, Result,
    context::Reader,
    divergence,
    hotswap::ENVIRONMENT,
    loaded::Loaded,
    releases::{self, files},
};

const STACK_TAG: &str = "aws:cloudformation:stack-name";

/// The function that has the target's name, unless it can never be this target's.
pub async fn deployable_function(cx: &Reader<'_>, record: &Record) -> Result<Option<Function>> {
    let name = cx.target.name();
    let Some(live) = cx.function().await? else { return Ok(None) };
    let stack = match live.tags.as_ref().and_then(|tags| tags.get(STACK_TAG)) {
        Some(stack) => Some(stack.clone()),
        // Tags may be unreadable, and CloudFormation does not set them on every function.
        None if record.live.is_none() => cx.stacks.owner_of(name).await?,
        None => None,
    };
    match stack {
        None => Ok(Some(live)),
        Some(stack) => Err(Error::refused(
            ErrorCode::ForbiddenTarget,
            format!(
                "the function {name} belongs to the stack {stack}; deploy it through that stack"
            ),
        )),
    }
}

/// Refuses a drop for a function that is not ours, unless policy says to adopt it.
pub async fn admit_function(cx: &Reader<'_>, record: &mut Record, adopts: bool) -> Result<()> {
    if deployable_function(cx, record).await?.is_none() || record.live.is_some() {
        return Ok(());
    }
    if adopts {
        return import_function(cx, record, false).await;
    }
    let target = cx.target;
    Err(Error::refused(
        ErrorCode::NotAdopted,
        format!(
            "the function {} exists, and hotdrop has not taken it over; run `hotdrop import {target}` \
             (or set `adopt: true` in the policy), then drop it again",
            target.name()
        ),
    ))
}

/// Makes a release of the function as it runs. For one that is ours already, only the mode can change.
pub async fn import_function(cx: &Reader<'_>, record: &mut Record, code_only: bool) -> Result<()> {
    if releases::load_live(cx, record)
        .await?
        .is_some_and(|live| releases::is_code_only(&live) == code_only)
    {
        return Ok(());
    }
    let name = cx.target.name();
    let live = deployable_function(cx, record).await?;
    let live = live.ok_or_else(|| {
        Error::refused(ErrorCode::NotFound, format!("there is no function named {name}"))
    })?;
    let lambda = &cx.functions;
    let (newest, aliases) =
        futures::try_join!(lambda.newest_version(name), lambda.list_aliases(name))?;
    // Only the aliases of the newest version are taken over. Any other alias was put where it is on
    // purpose, and stays there.
    let follows_newest = |alias: &hotdrop_cloud::functions::Alias| {
        newest.as_ref().is_some_and(|newest| newest.version == alias.routing.version)
    };
    let aliases = aliases.into_iter().filter(follows_newest).map(|alias| alias.name).collect();
    let definition = definition_of(cx, &live, aliases, newest.is_some(), code_only)?;
    let release = releases::function_release(
        cx,
        record,
        &definition,
        running_code(cx, &live).await?,
        code_only,
    )?;

    let version = release.slots.get(FUNCTION).and_then(|slot| slot.versions.first_key_value());
    let stand_in = version.zip(newest).map(|((path, identity), newest)| {
        let function = Some(FUNCTION.into());
        (
            path.clone(),
            StandIn {
                arn: newest.arn.into(),
                function,
                identity: identity.clone(),
                instead_of: None,
            },
        )
    });
    let release = releases::register(cx, record, release);
    record.divergence.set_stand_ins(stand_in);
    divergence::go_live(record, &release);
    Ok(())
}

fn definition_of(
    cx: &Reader<'_>,
    live: &Function,
    aliases: Vec<String>,
    publish: bool,
    code_only: bool,
) -> Result<Definition> {
    if !code_only && (live.setting(ENVIRONMENT).is_none() || live.tags.is_none()) {
        let message = "the function's variables or tags cannot be read; let the deployer use the function's KMS key, or import it with `--code-only`";
        return Err(Error::refused(ErrorCode::UnreadableFunction, message));
    }
    let tags = live.tags.clone().unwrap_or_default();
    let Function { role, architecture, image, settings, .. } = live;
    Ok(Definition::of_live(role, architecture, image.as_deref(), settings, tags, aliases, publish)
        .named(cx.target.name()))
}

/// Another tool may have changed the handler or the architecture since the last drop.
pub async fn definition_as_it_runs(
    cx: &Reader<'_>,
    record: &Record,
    base: &Loaded,
) -> Result<Definition> {
    let earlier = releases::definition_parts(&base.release)?.1;
    let Some(live) = deployable_function(cx, record).await? else {
        let message = format!(
            "the function {} has been deleted; make it again with the tool that owns it",
            cx.target.name()
        );
        return Err(Error::refused(ErrorCode::NotFound, message));
    };
    definition_of(cx, &live, earlier.aliases.0.iter().cloned().collect(), earlier.publishes(), true)
}

/// Copies the running code, since nothing says where its package came from.
async fn running_code(cx: &Reader<'_>, live: &Function) -> Result<PinnedCode> {
    if let Some(image) = &live.image {
        return Ok(PinnedCode::Image(image.clone()));
    }
    let copy = files::keep_running(cx, live).await?;
    copy.map(PinnedCode::Object).ok_or_else(|| {
        Error::refused(ErrorCode::UnreadableFunction, "the function's code cannot be saved for a rollback; try again when it is not being updated")
    })
}
