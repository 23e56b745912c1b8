//! Builds and pushes a project at each save.

mod build;
mod files;
mod outputs;
mod release;
mod scope;
mod screen;
mod tail;

use std::{
    collections::BTreeSet,
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Instant, SystemTime},
};

use hotdrop_bundle::{Bundle, Home, Inputs, real_path};
use hotdrop_client::{Deployers, Error, Result, Settings, origin, project::Project};
use hotdrop_protocol::{ErrorCode, Target};
use tokio::sync::mpsc;

use self::{
    build::Build,
    files::Files,
    outputs::Outputs,
    release::Releaser,
    scope::Scope,
    screen::{Round, Screen},
    tail::Follow,
};
use super::{Outcome, connect, project::several_stages};
use crate::{
    args::{self, Global},
    output::{Output, plain},
};

struct Loop<'a> {
    project: &'a Project,
    settings: Settings,
    home: Home,
    build: Option<Build>,
    /// What is watched whatever the project turns out to read.
    always: Scope,
    /// What the last bundle was made from.
    inputs: Inputs,
    files: Files,
    outputs: Outputs,
    deployers: Option<Arc<Deployers>>,
    releaser: Releaser<'a>,
    screen: &'a Arc<Screen>,
    logs: mpsc::UnboundedSender<Follow>,
    /// The targets whose logs have been asked for, with their regions.
    followed: BTreeSet<(Target, String)>,
}

/// How an attempt at a round has ended, if without an error.
enum Attempt {
    Done,
    /// Files have changed again, so the round starts over.
    Overtaken,
}

pub async fn watch(options: args::Watch, global: &Global, output: &Arc<Output>) -> Result<Outcome> {
    output.mark_watching();
    let args::Watch { push, build, watch, yes, no_logs } = options;
    let (app, project) = (push.project.app.clone(), Project::from(push.project));
    origin::meta(&push.meta, &project.path).await?;
    let home = Home::of(&project.path);
    let build = match build {
        Some(command) => Some(Build::Command(command)),
        None if home.is_cdk_app => {
            Some(Build::of_cdk_app(&home.folder, connect(global, output)).await?)
        }
        None => None,
    };
    let mut always = first_scope(&project, &home, build.as_ref(), &watch)?;
    let tracked = always.tracked().await;
    always.files.extend(tracked.difference(&always.list().files).cloned().collect::<Vec<_>>());
    let files = Files::watch(always.clone())?;
    announce(&project, &home, build.as_ref(), &always, output);

    let screen = Arc::new(Screen::new(Arc::clone(output)));
    let (logs, requests) = mpsc::unbounded_channel();
    let (meta, no_wait, pushed) = (&push.meta, push.no_wait, Default::default());
    let mut rounds = Loop {
        releaser: Releaser { screen: &screen, project: &project, app, meta, no_wait, yes, pushed },
        project: &project,
        settings: global.settings(),
        home,
        build,
        always,
        inputs: Inputs::default(),
        files,
        outputs: Outputs::with_sources(tracked),
        deployers: None,
        screen: &screen,
        logs,
        followed: BTreeSet::new(),
    };
    tokio::select! {
        Err(error) = rounds.run() => Err(error),
        never = tail::tail(&screen, requests), if !no_logs => match never {},
        () = screen.closed.notified() => Ok(Outcome::Success),
    }
}

/// Without a build, the first bundle says what else there is to watch.
fn first_scope(
    project: &Project,
    home: &Home,
    build: Option<&Build>,
    chosen: &[PathBuf],
) -> Result<Scope> {
    for path in chosen.iter().chain(build.is_none().then_some(&project.path)) {
        std::fs::metadata(path).map_err(|error| Error::unreadable(path, error))?;
    }
    let mut scope = Scope::default();
    scope.sources.extend(chosen.iter().map(|path| real_path(path)));
    scope
        .files
        .extend(project.parameter_files.iter().chain(&project.config_file).map(|it| real_path(it)));
    match build {
        None => {
            scope.files.extend([real_path(&project.path)].into_iter().chain(home.sam_build.clone()))
        }
        Some(_) if !chosen.is_empty() => {}
        Some(build) => {
            // A build may read anything below the current folder, unless that is no project's.
            let here = real_path(Path::new("."));
            let is_project =
                here.parent().is_some() && Some(&here) != std::env::home_dir().as_ref();
            let holds_it = home.folder.starts_with(&here);
            if is_project && (holds_it || matches!(build, Build::Command(_))) {
                scope.sources.insert(here);
            }
            if !(is_project && holds_it) {
                scope.sources.insert(home.folder.clone());
            }
        }
    }
    Ok(scope)
}

fn announce(project: &Project, home: &Home, build: Option<&Build>, scope: &Scope, output: &Output) {
    let text = match build {
        Some(build) => {
            let folders: Vec<_> = scope.sources.iter().map(|it| it.display().to_string()).collect();
            format!("Watching {}. Each save runs {}.", folders.join(" and "), build.name())
        }
        None if project.is_zip() => format!("Watching {}.", project.path.display()),
        None => format!("Watching {} and the files that it names.", project.path.display()),
    };
    output.note(&format!("{} Ctrl-C stops.", plain(&text)));
    if let Some(command) = home.built_by.filter(|_| build.is_none()) {
        output.hint(&format!(
            "only the output of `{command}` is watched; to deploy at each save, add `--build '{command}'`"
        ));
    }
}

impl Loop<'_> {
    async fn run(&mut self) -> Result<Infallible> {
        let mut round = Round { files: BTreeSet::new(), build: None, clock: Instant::now() };
        loop {
            match self.attempt(&mut round).await {
                Ok(Attempt::Overtaken) => self.files.quiet().await,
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
