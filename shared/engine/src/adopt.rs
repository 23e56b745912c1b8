//! Takes over a stack that another tool made.

use std::collections::BTreeSet;

use hotdrop_cloud::stacks::Stack;
use hotdrop_plan::Input;
use hotdrop_protocol::{ErrorCode, Target};
use hotdrop_store::state::{Record, StackRecord};
use hotdrop_waiters::stack::Condition;

use crate::{Error, Result, own, pass::Pass, releases::Loaded};

pub const DEPLOYER_OUTPUTS: [&str; 3] = ["DropBucket", "StateBucket", "InvokeFunction"];

/// Whether this is one of the two stacks of a deployer, under whatever name.
pub fn is_deployer(stack: &Stack) -> bool {
    DEPLOYER_OUTPUTS.iter().all(|output| stack.outputs.contains_key(*output))
        || stack.outputs.contains_key("SelfDeployRole")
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
            ErrorCode::NotAdopted,
            format!(
                "the stack {name} exists, and hotdrop has not taken it over; run `hotdrop import {target}` \
                 (or set `adopt: true` in the policy), then drop it again",
                name = stack.name,
                target = self.cx.target.name()
            ),
        ))
    }

    async fn deployable_stack(&mut self) -> Result<Option<Stack>> {
        let (stack, name) = (self.stack().await?, self.cx.stack_name());
        let own = &self.cx.installation.name;
        let is_reserved = name == own
            || name == own::self_role_stack(own)
            || stack.as_ref().is_some_and(is_deployer);
        if is_reserved && *self.cx.target != Target::Own {
            let message = format!(
                "{name} is a deployer's own stack; change it by `hotdrop install`, or as the target `self`"
            );
            return Err(Error::refused(ErrorCode::ForbiddenTarget, message));
        }
        if stack.as_ref().is_some_and(|stack| stack.is_nested) {
            let message = format!("{name} is a nested stack; deploy it through its root stack");
            return Err(Error::refused(ErrorCode::ForbiddenTarget, message));
        }
        Ok(stack)
    }

    /// Changes nothing if it fails, or if the stack is ours already.
    pub async fn adopt(&mut self) -> Result<()> {
        let name = self.cx.stack_name();
        let stack = self.deployable_stack().await?;
        let stack = stack.ok_or_else(|| {
            Error::refused(ErrorCode::NotFound, format!("there is no stack named {name}"))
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
                Err(Error::refused(ErrorCode::StackBusy, message))
            }
            Condition::Shell | Condition::NeverCreated => {
                let stack = Some(StackRecord { id: stack.id.clone(), ..StackRecord::default() });
                self.state.record = Record { stack, ..Record::default() };
                Ok(())
            }
            _ => {
                let template = self.survey(stack).await?;
                self.state.record.stack.iter_mut().for_each(|own| own.is_shared = true);
                let release = self.read_release(stack, template, None).await?;
                let release = self.without_unproven_code(release).await?;
                let id = self.store_release(release).await?;
                let release = self.load(&id).await?;
                self.catch_up(Some(&release), &BTreeSet::new()).await
            }
        }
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
