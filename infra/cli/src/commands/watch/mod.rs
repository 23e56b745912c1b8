//! Builds and pushes a project at each save.

mod build;
mod files;
mod outputs;
mod release;
mod rounds;
mod scope;
mod screen;
mod tail;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use hotdrop_bundle::{Home, Inputs, real_path};
use hotdrop_client::{Error, Result, origin, project::Project};
use tokio::sync::mpsc;

use self::{
    build::Build, files::Files, outputs::Outputs, release::Releaser, rounds::Rounds, scope::Scope,
    screen::Screen,
};
use super::{Outcome, connect};
use crate::{
    args::{self, Global},
    output::{Output, plain},
};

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
    let mut rounds = Rounds {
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
