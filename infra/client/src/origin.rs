//! What this machine can say of a push: the commit, and who is at work.

use std::{collections::BTreeMap, path::Path, process::Stdio};

use hotdrop_protocol::{
    ErrorCode,
    meta::{COMMIT, DIRTY, LONGEST_KEY, LONGEST_VALUE, MOST_BYTES, MOST_ENTRIES, Meta},
};

use crate::{Error, Result};

// These are GitHub Actions', GitLab's, CodeBuild's, CircleCI's, Buildkite's, Bitbucket's and Jenkins's.
const COMMITS: [&str; 7] = [
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "CODEBUILD_RESOLVED_SOURCE_VERSION",
    "CIRCLE_SHA1",
    "BUILDKITE_COMMIT",
    "BITBUCKET_COMMIT",
    "GIT_COMMIT",
];
const REFS: [&str; 9] = [
    "GITHUB_HEAD_REF",
    "GITHUB_REF_NAME",
    "GITHUB_REF",
    "CI_COMMIT_REF_NAME",
    "CODEBUILD_WEBHOOK_HEAD_REF",
    "CIRCLE_BRANCH",
    "BUILDKITE_BRANCH",
    "BITBUCKET_BRANCH",
    "GIT_BRANCH",
];
const RUNS: [&str; 7] = [
    "GITHUB_RUN_ID",
    "CI_JOB_URL",
    "CODEBUILD_BUILD_ID",
    "CIRCLE_BUILD_URL",
    "BUILDKITE_BUILD_URL",
    "BITBUCKET_BUILD_NUMBER",
    "BUILD_URL",
];
/// The last two are the login name, outside CI.
const ACTORS: [&str; 7] = [
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "CODEBUILD_INITIATOR",
    "CIRCLE_USERNAME",
    "BUILDKITE_BUILD_CREATOR",
    "USER",
    "USERNAME",
];

fn first_set(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

pub(crate) fn actor() -> Option<String> {
    first_set(&ACTORS)
}

/// `given` outranks what is found, and an empty value there leaves its key out.
pub async fn meta(given: &[(String, String)], project: &Path) -> Result<Meta> {
    let given: BTreeMap<_, _> = given.iter().cloned().collect();
    let with_values = || given.clone().into_iter().filter(|(_, value)| !value.is_empty());
    let bounded = Meta::bounded(with_values());
    if with_values().any(|(key, value)| bounded.get(&key) != Some(&value)) {
        let message = format!(
            "`--meta` takes up to {MOST_ENTRIES} keys of 1 to {LONGEST_KEY} characters, with values \
             of up to {LONGEST_VALUE}, and {MOST_BYTES} bytes in all"
        );
        return Err(Error::new(ErrorCode::Usage, message)
            .with_hint("nothing was uploaded; give a link in place of a long text"));
    }
    let checkout = checkout_of(project).await.unwrap_or_default();
    let is_other_commit =
        given.get(COMMIT).is_some_and(|commit| Some(commit) != checkout.commit.as_ref());
    let dirty = checkout
        .commit
        .as_ref()
        .filter(|_| !is_other_commit)
        .map(|_| checkout.is_dirty.to_string());
    let run_url =
        ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(|name| first_set(&[name]));
    let run_url = match run_url {
        [Some(server), Some(repository), Some(id)] => {
            Some(format!("{server}/{repository}/actions/runs/{id}"))
        }
        _ => None,
    };
    let found = [
        // A job may have checked out another commit than the one that started it.
        (COMMIT, checkout.commit.or_else(|| first_set(&COMMITS))),
        (DIRTY, dirty),
        ("ref", first_set(&REFS).or(checkout.branch)),
        ("actor", actor()),
        ("run", run_url.or_else(|| first_set(&RUNS))),
    ];
    let found = found.into_iter().filter(|(key, _)| !given.contains_key(*key));
    Ok(Meta::bounded(
        with_values().chain(found.filter_map(|(key, value)| Some((key.to_owned(), value?)))),
    ))
}

#[derive(Default)]
struct Checkout {
    commit: Option<String>,
    branch: Option<String>,
    /// A tracked file differs from the commit.
    is_dirty: bool,
}

/// What Git prints. `None` if it is not installed, or the folder is in no repository.
pub async fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = tokio::process::Command::new("git");
    git.arg("--no-optional-locks").args(arguments).current_dir(folder).stdin(Stdio::null());
    let output = git.output().await.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// `None` outside a repository, or without git.
async fn checkout_of(project: &Path) -> Option<Checkout> {
    let project = std::path::absolute(project).ok()?;
    let folder = project.ancestors().find(|path| path.is_dir())?;
    let status = ["status", "--porcelain=v2", "--branch", "--untracked-files=no"];
    let text = git(folder, &status).await?;
    // Git says `(initial)` or `(detached)` where there is none.
    let header = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name));
        value.filter(|value| !value.starts_with('(')).map(str::to_owned)
    };
    Some(Checkout {
        commit: header("# branch.oid "),
        branch: header("# branch.head "),
        is_dirty: text.lines().any(|line| !line.starts_with('#')),
    })
}
