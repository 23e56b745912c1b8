//! The random things that people do in a round.

use std::time::Duration;

use hotdrop_protocol::Target;
use serde_json::json;

use super::author::Author;
use crate::{
    app::{App, FROM_SSM, Packaging, SHARED},
    model::{
        build::{Build, Health},
        cloudformation::{MALFORMED_NAME, TAKEN_NAME},
        codebuild::MISSING_LIBRARY,
        provider::{FAILING_VALUE, INVALID_VALUE},
    },
    script::Step,
};

impl Author {
    pub fn action(&mut self) -> Vec<Step> {
        let is_stack = matches!(self.target, Target::Stack(_));
        let step = match self.random.u8(..100) {
            0..20 => self.code(),
            20..26 if is_stack => return self.during_a_settle(),
            26..46 => self.template(),
            46..50 => return vec![self.template(), Step::Nudge],
            // The nudge has overtaken its drop, and reads the one before.
            50..54 => {
                return vec![
                    Step::Nudge,
                    Step::AwaitCalls(self.random.usize(..8)),
                    self.template(),
                ];
            }
            54..60 => Step::Push(self.earlier_app()),
            60..63 => Step::Rubbish(self.pick(&match self.target {
                Target::Stack(_) | Target::App(_) => ["template.json", "code/Api.zip"],
                Target::Function(_) => ["function.json", "code.zip"],
                Target::Deployer => ["template.json", "bootstrap.zip"],
            })),
            63..76 => self.command(),
            // The second starts at once, or a few calls into the first.
            76..81 => {
                let calls = self.pick(&[0, 0, 3, 10]);
                return vec![self.command(), Step::AwaitCalls(calls), self.command()];
            }
            81..83 => {
                return vec![
                    self.code(),
                    Step::AwaitCalls(self.random.usize(..20)),
                    Step::DeleteLastDrop,
                ];
            }
            83..86 => Step::Schedule,
            86..88 => self.edit(),
            88..93 if self.target != Target::Deployer => self.overwrite(),
            93..96 if is_stack => Step::FailUpdates(1),
            96..99 if is_stack && !self.edits_inline_code => {
                let mut app = self.earlier_app();
                app.api.memory = self.pick(&[640, 768]);
                Step::DeployByHand(app)
            }
            99 if self.apps[0].queue == Some(FROM_SSM) => Step::RenameQueue("second"),
            _ => self.code(),
        };
        vec![step]
    }

    /// A hotswap, its settle, and a drop or rollback at some point of that.
    fn during_a_settle(&mut self) -> Vec<Step> {
        let command = |name| Step::Command(json!({"command": name}));
        let mut steps = vec![if self.random.bool() { self.code() } else { self.template() }];
        steps.push(Step::Wait(Duration::from_secs(self.pick(&[5, 15, 40]))));
        steps.extend(self.one_in(4).then_some(Step::FailUpdates(1)));
        steps.push(command("settle"));
        for _ in 0..self.random.u8(1..=2) {
            steps.push(Step::Wait(Duration::from_millis(self.random.u64(..30_000))));
            steps.push(match self.random.u8(..4) {
                0 => self.code(),
                1 => self.template(),
                _ => command("rollback"),
            });
        }
        steps
    }

    pub fn edit(&mut self) -> Step {
        let app = self.apps[0];
        if (app.flow.is_some() || app.flag.is_some()) && self.random.bool() {
            return Step::EditResources;
        }
        let is_spared = app.api.packaging == Packaging::Inline && !self.edits_inline_code;
        Step::EditCode(if is_spared { app.worker_path() } else { self.function() })
    }

    fn command(&mut self) -> Step {
        let command = |name| Step::Command(json!({"command": name}));
        match self.random.u8(..19) {
            0..4 => command("rollback"),
            4..6 => Step::RollBackTo(self.random.usize(..3)),
            6..10 => command("settle"),
            10..14 => command("cancel"),
            14..17 => Step::Command(json!({"command": "unpin", "id": self.function()})),
            _ => Step::Command(json!({"command": "drift", "repair": self.random.bool()})),
        }
    }

    fn code(&mut self) -> Step {
        let (path, build) = (self.function(), self.build());
        if self.uses_source && !self.one_in(4) {
            let library = self.pick(&["requests", "requests", "numpy", MISSING_LIBRARY]);
            return Step::Source(path, build, library);
        }
        Step::Code(if self.may_pin_the_layer() && self.one_in(6) { SHARED } else { path }, build)
    }

    fn may_pin_the_layer(&self) -> bool {
        matches!(self.target, Target::Stack(_))
    }

    fn template(&mut self) -> Step {
        let app = self.next_app();
        // After an image, a definition that names no code would wait for some.
        self.had_image |= app.api.packaging == Packaging::Image;
        let may_lack_code = self.target.is_function() && !self.had_image;
        if may_lack_code && self.one_in(4) { Step::Settings(app) } else { Step::Push(app) }
    }

    fn overwrite(&mut self) -> Step {
        let named = *self.apps.last().unwrap();
        let has_files = named.nested || named.flow.is_some_and(|flow| flow.in_file);
        if has_files && self.random.bool() {
            let (build, revision) = (self.build(), self.random.u32(..6));
            let app = named.with(|app| {
                (app.worker.build, app.table) = (build, self.random.bool());
                app.flow.iter_mut().for_each(|flow| flow.revision = revision);
            });
            return Step::OverwriteFiles(named, app);
        }
        // Only then is a container's tag sealed.
        if let Some(container) = named.container().filter(|_| self.follows_images) {
            return Step::Overwrite(container, self.build());
        }
        let is_worker = !self.target.is_function() && self.random.bool();
        let function = if is_worker { named.worker } else { named.api };
        Step::Overwrite(
            named
                .layer
                .filter(|_| self.may_pin_the_layer() && self.one_in(3))
                .unwrap_or(function.build),
            self.build(),
        )
    }

    fn earlier_app(&mut self) -> App {
        self.apps[self.random.usize(..self.apps.len())]
    }

    fn next_app(&mut self) -> App {
        let mut app = *self.apps.last().unwrap();
        for _ in 0..self.random.u8(1..=4) {
            self.change(&mut app);
        }
        if let Some(flow) = app.flow.as_mut().filter(|_| self.random.bool()) {
            flow.revision = self.random.u32(..6);
        }
        if let Some(flag) = app.flag.as_mut().filter(|_| !self.one_in(3)) {
            flag.value = self.pick(&["on", "off", "half", "on", FAILING_VALUE, INVALID_VALUE]);
            flag.zone = if self.one_in(4) { self.pick(&["east", "west"]) } else { flag.zone };
        }
        for revision in app.families.iter_mut().flatten() {
            *revision = if self.one_in(3) { *revision } else { self.random.u32(..8) };
        }
        let is_refused = app.api.padding.max(app.worker.padding) >= 4096
            || app.queue.is_some_and(|name| [TAKEN_NAME, MALFORMED_NAME].contains(&name))
            || app.families.contains(&Some(0))
            || app.flow.is_some_and(|flow| flow.revision == 0)
            || app.flag.is_some_and(|flag| [FAILING_VALUE, INVALID_VALUE].contains(&flag.value));
        if !is_refused && app.builds().all(|build| build.health == Health::Healthy) {
            self.apps.push(app);
        }
        app
    }

    fn change(&mut self, app: &mut App) {
        let is_stack = matches!(self.target, Target::Stack(_));
        let function = if is_stack && self.random.bool() { &mut app.worker } else { &mut app.api };
        match self.random.u8(..20) {
            0..8 => function.build = self.build(),
            8..11 => function.memory = self.pick(&[128, 256, 512]),
            11..13 => function.padding = self.pick(&[0, 0, 4, 4, 8, 8, 5000]),
            13..15 => function.tag = self.pick(&[None, Some(1), Some(2), Some(3)]),
            15 => function.reserved = self.pick(&[None, Some(5), Some(9)]),
            16 | 17 if self.target.is_function() && function.kind == crate::app::Kind::Plain => {
                function.packaging = self.pick(&[Packaging::Zip, Packaging::Image]);
            }
            16 => app.layer = app.layer.map(|_| self.healthy_build()),
            17 => app.table = !app.table,
            _ if self.one_in(12) => app.queue = Some(MALFORMED_NAME),
            _ => app.queue = self.pick(&[None, Some("jobs"), Some("tasks"), Some(TAKEN_NAME)]),
        }
    }

    pub fn build(&mut self) -> Build {
        use Health::*;
        let last = if self.target == Target::Deployer { Deaf } else { Alarming };
        let flaws = [Throws, WrongReply, Unloadable, FailsInit, last];
        let health = if self.one_in(4) { self.pick(&flaws) } else { Healthy };
        Build { health, ..self.healthy_build() }
    }

    fn healthy_build(&mut self) -> Build {
        self.builds += 1;
        Build::healthy(self.builds)
    }
}
