//! The loop of `watch`. A round builds, bundles and releases the project after a burst of saves.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    path::Path,
    sync::Arc,
    time::{Instant, SystemTime},
};

use hotdrop_bundle::{Bundle, Home, Inputs, real_path};
use hotdrop_client::{Deployers, Error, Result, Settings, project::Project};
use hotdrop_protocol::{ErrorCode, Target};
use tokio::sync::mpsc;

use super::{
    build::Build,
    files::Files,
    outputs::Outputs,
    release::Releaser,
    scope::Scope,
    screen::{Round, Screen},
    tail::Follow,
};
use crate::{commands::project::several_stages, output::plain};

pub struct Rounds<'a> {
    pub project: &'a Project,
    pub settings: Settings,
    pub home: Home,
    pub build: Option<Build>,
    /// What is watched whatever the project turns out to read.
    pub always: Scope,
    /// What the last bundle was made from.
    pub inputs: Inputs,
    pub files: Files,
    pub outputs: Outputs,
    pub deployers: Option<Arc<Deployers>>,
    pub releaser: Releaser<'a>,
    pub screen: &'a Arc<Screen>,
    pub logs: mpsc::UnboundedSender<Follow>,
    /// The targets whose logs have been asked for, with their regions.
    pub followed: BTreeSet<(Target, String)>,
}

/// How an attempt at a round has ended, if without an error.
enum Attempt {
    Done,
    /// Files have changed again, so the round starts over.
    Overtaken,
}

impl Rounds<'_> {
    pub async fn run(&mut self) -> Result<Infallible> {
        let mut round = Round { files: BTreeSet::new(), build: None, clock: Instant::now() };
        loop {
            match self.attempt(&mut round).await {
                Ok(Attempt::Overtaken) => {
                    self.files.quiet().await;
                    self.files.look()?;
                }
                // No save can fix the command line or the credentials.
                Err(error) if self.followed.is_empty() && is_fatal(&error) => return Err(error),
                ended => {
                    ended.err().inspect(|error| self.screen.failed(&round, error));
                    round.files.clear();
                    self.files.changed().await?;
                }
            }
            let saves = self.files.take();
            if self.build.is_some() {
                self.outputs.note_saves(&saves);
            }
            round.files.extend(saves.into_keys());
        }
    }

    async fn attempt(&mut self, round: &mut Round) -> Result<Attempt> {
        if let Attempt::Overtaken = self.run_build(round).await? {
            return Ok(Attempt::Overtaken);
        }
        round.clock = Instant::now();
        let read_at = SystemTime::now();
        let mut bundled = self.bundle().await;
        if bundled.is_err() {
            // An editor's temporary file may have vanished while its folder was being zipped.
            self.files.quiet().await;
            bundled = self.bundle().await;
        }
        if let Ok((_, bundle)) = &bundled {
            self.inputs = bundle.inputs.clone();
        }
        self.files.change_scope(self.scope(bundled.is_ok()), read_at)?;
        // The bundle may hold half of a save.
        if self.files.has_changes() {
            return Ok(Attempt::Overtaken);
        }
        let (deployers, bundle) = bundled?;

        self.screen.may_cut_in.send_replace(true);
        let (mut may_cut_in, mut touched) = (self.screen.may_cut_in.subscribe(), Vec::new());
        let newer_save = async {
            self.files.changed().await?;
            let _ = may_cut_in.wait_for(|may| *may).await;
            Ok(Attempt::Overtaken)
        };
        let attempt = tokio::select! {
            biased;
            attempt = newer_save => attempt,
            released = self.releaser.release(&deployers, &bundle, round, &mut touched) => {
                released.map(|()| Attempt::Done)
            }
        };
        self.follow_logs(&deployers, &bundle, &touched);
        attempt
    }

    /// A build is never killed for a newer save, because that could damage its caches.
    async fn run_build(&mut self, round: &mut Round) -> Result<Attempt> {
        let Some(build) = &self.build else { return Ok(Attempt::Done) };
        self.screen.output.activity("building".to_owned());
        let begun = Instant::now();
        let built = build.run(&self.settings).await;
        round.build = Some(begun.elapsed());
        self.files.look()?;
        let saves = self.outputs.saves_among(&self.files.take());
        if built.is_ok() {
            self.outputs.note_success(self.files.paths());
        }
        round.files.retain(|path| !self.outputs.contains(path));
        if saves.is_empty() {
            return built.map(|()| Attempt::Done);
        }
        round.files.extend(saves);
        Ok(Attempt::Overtaken)
    }

    async fn bundle(&mut self) -> Result<(Arc<Deployers>, Bundle)> {
        if self.home.sam_build.is_none() {
            self.home = Home::of(&self.project.path);
        }
        // `sam build` begins by deleting its folder. The source would then be pushed, unbuilt.
        if let Some(built) = self.home.sam_build.as_ref().filter(|built| !built.exists()) {
            let message = format!("{} is gone", built.display());
            return Err(Error::new(ErrorCode::InvalidProject, message)
                .with_hint("`sam build` writes it again, which starts a deployment"));
        }
        let mut opened = self.project.open(&self.settings)?;
        if let Some(note) = opened.note().filter(|note| self.screen.is_new(note)) {
            self.screen.output.note(&plain(note));
        }
        opened.take_warnings().iter().for_each(|warning| self.screen.warn_once(warning));
        let deployers = match self.deployers.clone().filter(|known| known.are_for(&opened)) {
            Some(known) => known,
            None => {
                Arc::new(Deployers::connect(&self.settings, &opened, self.screen.clone()).await?)
            }
        };
        self.deployers = Some(Arc::clone(&deployers));
        self.screen.output.activity("packaging".to_owned());
        let bundle = opened.bundle(&deployers).await?;
        bundle.warnings.iter().for_each(|warning| self.screen.warn_once(warning));
        match several_stages(self.project, &bundle) {
            // A hotswap asks nobody, so each save would reach production too.
            Some(warning) => Err(Error::new(ErrorCode::Usage, warning)
                .with_hint("`watch` deploys several Stages only if `--stack` chooses them")),
            None => Ok((deployers, bundle)),
        }
    }

    fn scope(&self, is_bundled: bool) -> Scope {
        let (mut scope, home) = (self.always.clone(), &self.home.folder);
        if self.build.is_some() {
            // The inputs among the sources are watched already, or are the build's output.
            let is_elsewhere = |path: &Path| {
                !self.always.sources.iter().chain([home]).any(|root| path.starts_with(root))
            };
            return scope.with_inputs(&self.inputs, is_elsewhere);
        }
        // The fix may be in a file that could not be read far enough to be listed as an input.
        if !is_bundled && !self.project.is_zip() {
            scope.sources.insert(home.clone());
            scope.sources.extend(Some(real_path(&self.project.path)).filter(|path| path.is_dir()));
        }
        scope.with_inputs(&self.inputs, |_| true)
    }

    /// A deployment may have added functions.
    fn follow_logs(&mut self, deployers: &Arc<Deployers>, bundle: &Bundle, touched: &[usize]) {
        for (index, (stack, place)) in bundle.stacks.iter().zip(&bundle.places).enumerate() {
            let (target, region) = (stack.target.clone(), place.region.clone());
            if self.followed.insert((target.clone(), region.clone())) || touched.contains(&index) {
                let _ = self.logs.send(Follow { deployers: Arc::clone(deployers), region, target });
            }
        }
    }
}

fn is_fatal(error: &Error) -> bool {
    use ErrorCode::*;
    let code = &error.failure.code;
    matches!(
        code,
        Usage | NoRegion | NotInstalled | NoCredentials | InvalidCredentials | ExpiredCredentials
    )
}
