//! Takes over a stack that another tool made, and reads a release from a stack.

use std::collections::BTreeSet;

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::Input;
use hotdrop_protocol::{
    Secret,
    release::{Release, TemplateFile},
};
use hotdrop_store::state::{Record, StackRecord};
use hotdrop_waiters::stack::Condition;

use crate::{
    Error, Result,
    pass::Pass,
    releases::{Loaded, Sources},
};

const FROM_STACK: &str = "the stack's template";

/// Whether this is the stack of a deployer, under whatever name.
pub fn is_deployer(stack: &Stack) -> bool {
    ["DropBucket", "StateBucket", "InvokeFunction"]
        .iter()
        .all(|output| stack.outputs.contains_key(*output))
}

/// Takes the values that the stack's SSM-typed parameters have resolved to.
pub fn take_resolved_values(release: &mut Release, stack: &Stack) {
    for parameter in stack.parameters.values() {
        if let Some(resolved) = &parameter.resolved {
            release.inputs.ssm.insert(parameter.value.expose().to_owned(), Some(resolved.clone()));
        }
    }
}

impl Pass<'_> {
    pub fn owns(&self, stack: &Stack) -> bool {
        self.state.record.stack.as_ref().is_some_and(|own| own.id == stack.id)
    }

    /// Refuses a drop for a stack that is not ours, unless policy says to adopt it.
    pub async fn admit(&mut self) -> Result<()> {
        if self.cx.target.is_function() {
            return self.admit_function().await;
        }
        if self.cx.policy.adopt && self.stack().await?.is_some() {
            self.adopt().await?;
        }
        self.require_own_stack().await
    }

    /// A stack that does not exist yet is ours to make.
    pub async fn require_own_stack(&mut self) -> Result<()> {
        let Some(stack) = self.deployable_stack().await? else { return Ok(()) };
        if self.owns(&stack) {
            return Ok(());
        }
        Err(Error::refused(
            "not_adopted",
            format!(
                "the stack {name} exists, and hotdrop has not taken it over; run `hotdrop import {name}` \
                 (or set `adopt: true` in the policy), then drop it again",
                name = stack.name
            ),
        ))
    }

    async fn deployable_stack(&mut self) -> Result<Option<Stack>> {
        let (stack, name) = (self.stack().await?, self.cx.target.name());
        if name == self.cx.installation.name || stack.as_ref().is_some_and(is_deployer) {
            let message =
                format!("{name} is a deployer's own stack; use `hotdrop install` to change it");
            return Err(Error::refused("forbidden_target", message));
        }
        if stack.as_ref().is_some_and(|stack| stack.is_nested) {
            let message = format!("{name} is a nested stack; deploy it through its root stack");
            return Err(Error::refused("forbidden_target", message));
        }
        Ok(stack)
    }

    /// Changes nothing if it fails, or if the stack is ours already.
    pub async fn adopt(&mut self) -> Result<()> {
        let name = self.cx.target.name();
        let stack = self.deployable_stack().await?;
        let stack = stack.ok_or_else(|| {
            Error::refused("not_found", format!("there is no stack named {name}"))
        })?;
        if self.owns(&stack) {
            return Ok(());
        }
        let before = std::mem::take(&mut self.state.record);
        let adopted = self.record_stack(&stack).await;
        if adopted.is_err() {
            self.state.record = before;
        }
        adopted
    }

    async fn record_stack(&mut self, stack: &Stack) -> Result<()> {
        match Condition::of(&stack.status) {
            Condition::Busy => {
                let message = format!(
                    "the stack {} is {}; try again when that has ended",
                    stack.name, stack.status
                );
                Err(Error::refused("stack_busy", message))
            }
            Condition::Shell | Condition::NeverCreated => {
                let stack = Some(StackRecord { id: stack.id.clone(), ..StackRecord::default() });
                self.state.record = Record { stack, ..Record::default() };
                Ok(())
            }
            _ => {
                let template = self.survey(stack).await?;
                let release = self.read_release(stack, template, None).await?;
                let release = self.without_unproven_code(release).await?;
                let id = self.store_release(release).await?;
                let release = self.load(&id).await?;
                self.catch_up(Some(&release), &BTreeSet::new()).await
            }
        }
    }

    /// The release that a stack describes. `earlier` is the one that it described before.
    pub async fn read_release(
        &self,
        stack: &Stack,
        template: Secret,
        earlier: Option<&Loaded>,
    ) -> Result<Loaded> {
        let template = TemplateFile { name: FROM_STACK.to_owned(), text: template };
        self.read_release_over(Release { template, ..Release::default() }, stack, earlier).await
    }

    /// The same, for a release whose template and pins are known.
    pub async fn read_release_over(
        &self,
        known: Release,
        stack: &Stack,
        earlier: Option<&Loaded>,
    ) -> Result<Loaded> {
        let Release { template, pins, .. } = known;
        let mut release =
            Release { template, pins, tags: stack.tags.clone(), ..Release::default() };
        for declared in hotdrop_plan::declared_parameters(&release.template)? {
            match stack.parameters.get(&declared.name) {
                _ if declared.no_echo => drop(release.hidden_parameters.insert(declared.name)),
                Some(parameter) => {
                    drop(release.parameters.insert(declared.name, parameter.value.clone()))
                }
                None => {}
            }
        }
        take_resolved_values(&mut release, stack);
        let deployed = self.state.record.stack.as_ref().map(|stack| &stack.physical_ids);
        let mut release = self
            .with_inputs(release, Sources { base: earlier, deployed, planned: None })
            .await?
            .release;
        // CloudFormation does not read a key or tag again while its name stays the same.
        if let Some(earlier) = earlier.map(|earlier| &earlier.release.inputs) {
            for (name, artifact) in &mut release.inputs.objects {
                *artifact = earlier.objects.get(name).unwrap_or(artifact).clone();
            }
            for (uri, digest) in &mut release.inputs.images {
                *digest = earlier.images.get(uri).unwrap_or(digest).clone();
            }
        }
        self.evaluate(release)
    }

    /// `GetTemplate` gives `?` for each character beyond ASCII. Sent back, that would be deployed.
    /// Functions are where it would do harm and where it can be seen, so they are looked at.
    pub async fn refuse_spoilt_text(&self, release: &Loaded) -> Result<()> {
        let TemplateFile { name, text } = &release.release.template;
        if name != FROM_STACK || !text.expose().contains('?') || !text.expose().is_ascii() {
            return Ok(());
        }
        let functions =
            release.slots.iter().filter(|(_, slot)| !slot.is_layer).map(|(path, _)| path.clone());
        for (path, function) in self.read_functions(release, functions.collect()).await? {
            if !serde_json::json!([function.settings, function.tags]).to_string().is_ascii() {
                let message = format!(
                    "CloudFormation has given this stack's template with `?` for the non-ASCII text of {path}; \
                     drop the real template once, and the pins will be written into that"
                );
                return Err(Error::refused("template_lost_text", message));
            }
        }
        Ok(())
    }

    /// Forgets the artifacts that are not what runs, so that none is ever "restored" over it.
    async fn without_unproven_code(&self, loaded: Loaded) -> Result<Loaded> {
        let functions =
            loaded.slots.iter().filter(|(_, slot)| !slot.is_layer && slot.named.is_some());
        let running =
            self.read_functions(&loaded, functions.map(|(path, _)| path.clone()).collect()).await?;
        let mut release = loaded.release.clone();
        for (path, function) in running {
            let Some(slot) = loaded.slots.get(&path) else { continue };
            let expected = slot.code.as_ref().and_then(|code| code.sha256.as_ref());
            match &slot.named {
                _ if expected == Some(&function.code_sha256) => {}
                Some(Input::Object(object)) => {
                    drop(release.inputs.objects.insert(object.to_string(), None))
                }
                Some(Input::Image(uri)) => drop(release.inputs.images.insert(uri.clone(), None)),
                _ => {}
            }
        }
        self.evaluate(release)
    }
}
