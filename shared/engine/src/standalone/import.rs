//! Takes over a function that another tool made.

use hotdrop_cloud::functions::Function;
use hotdrop_definition::Definition;
use hotdrop_protocol::{ErrorCode, drop_key::FUNCTION, release::PinnedCode};
use hotdrop_store::state::StandIn;

use super::parts;
use crate::{
    Error, Result,
    pass::Pass,
    releases::{Loaded, files},
    swap::update::ENVIRONMENT,
};

const STACK_TAG: &str = "aws:cloudformation:stack-name";

impl Pass<'_> {
    /// The function that has the target's name, unless it can never be this target's.
    pub(super) async fn deployable_function(&mut self) -> Result<Option<Function>> {
        let name = self.cx.target.name();
        let Some(live) = self.function().await? else { return Ok(None) };
        let stack = match live.tags.as_ref().and_then(|tags| tags.get(STACK_TAG)) {
            Some(stack) => Some(stack.clone()),
            // Tags may be unreadable, and CloudFormation does not set them on every function.
            None if self.state.record.live.is_none() => self.cx.cloud.stacks.owner_of(name).await?,
            None => None,
        };
        match stack {
            None => Ok(Some(live)),
            Some(stack) => Err(Error::refused(
                ErrorCode::ForbiddenTarget,
                format!("the function {name} belongs to the stack {stack}; deploy it through that"),
            )),
        }
    }

    /// Refuses a drop for a function that is not ours, unless policy says to adopt it.
    pub async fn admit_function(&mut self) -> Result<()> {
        if self.deployable_function().await?.is_none() || self.state.record.live.is_some() {
            return Ok(());
        }
        if self.cx.policy.adopt {
            return self.import_function(false).await;
        }
        let target = self.cx.target;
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
    pub async fn import_function(&mut self, code_only: bool) -> Result<()> {
        if self.live().await?.is_some_and(|live| super::is_code_only(&live) == code_only) {
            return Ok(());
        }
        let name = self.cx.target.name();
        let live = self.deployable_function().await?;
        let live = live.ok_or_else(|| {
            Error::refused(ErrorCode::NotFound, format!("there is no function named {name}"))
        })?;
        let lambda = &self.cx.cloud.functions;
        let (newest, aliases) =
            futures::try_join!(lambda.newest_version(name), lambda.list_aliases(name))?;
        // Others have been put where they are on purpose, and stay there.
        let follows_newest = |alias: &hotdrop_cloud::functions::Alias| {
            newest.as_ref().is_some_and(|newest| newest.version == alias.routing.version)
        };
        let aliases = aliases.into_iter().filter(follows_newest).map(|alias| alias.name).collect();
        let definition = self.definition_of(&live, aliases, newest.is_some(), code_only)?;
        let release =
            self.function_release(&definition, self.running_code(&live).await?, code_only)?;

        let version = release.slots.get(FUNCTION).and_then(|slot| slot.versions.first_key_value());
        let stand_in = version.zip(newest).map(|((path, identity), newest)| {
            let function = Some(FUNCTION.to_owned());
            (
                path.clone(),
                StandIn { arn: newest.arn, function, identity: identity.clone(), instead_of: None },
            )
        });
        let id = self.store_release(release).await?;
        let release = self.load(&id).await?;
        self.state.record.stand_ins = stand_in.into_iter().collect();
        self.go_live(&release);
        Ok(())
    }

    fn definition_of(
        &self,
        live: &Function,
        aliases: Vec<String>,
        publish: bool,
        code_only: bool,
    ) -> Result<Definition> {
        if !code_only && (live.setting(ENVIRONMENT).is_none() || live.tags.is_none()) {
            let message = "the function's variables or tags cannot be read; let the deployer use its key, or import it with `--code-only`";
            return Err(Error::refused(ErrorCode::UnreadableFunction, message));
        }
        let tags = live.tags.clone().unwrap_or_default();
        let Function { role, architecture, image, settings, .. } = live;
        Ok(Definition::of_live(
            role,
            architecture,
            image.as_deref(),
            settings,
            tags,
            aliases,
            publish,
        )
        .named(self.cx.target.name()))
    }

    /// Another tool may have changed the handler or the architecture since the last drop.
    pub(super) async fn definition_as_it_runs(&mut self, base: &Loaded) -> Result<Definition> {
        let earlier = parts(&base.release)?.1;
        let Some(live) = self.deployable_function().await? else {
            let message = format!(
                "the function {} has been deleted; make it again with the tool that owns it",
                self.cx.target.name()
            );
            return Err(Error::refused(ErrorCode::NotFound, message));
        };
        self.definition_of(
            &live,
            earlier.aliases.0.iter().cloned().collect(),
            earlier.publishes(),
            true,
        )
    }

    /// A copy, since nothing says where the package came from.
    async fn running_code(&self, live: &Function) -> Result<PinnedCode> {
        if let Some(image) = &live.image {
            return Ok(PinnedCode::Image(image.clone()));
        }
        let copy = files::keep_running(self.cx, live).await?;
        copy.map(PinnedCode::Object).ok_or_else(|| {
            Error::refused(ErrorCode::UnreadableFunction, "the function's code cannot be saved for a rollback; try again when it is not being updated")
        })
    }
}
