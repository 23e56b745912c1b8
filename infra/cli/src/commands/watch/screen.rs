//! What `watch` shows: a line for each deployment, the question before a change set, and log lines.

use std::{
    collections::BTreeSet,
    io::IsTerminal,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use hotdrop_client::{Error, Event, Progress, follow::Followed, logs::Line, push::Pushed};
use hotdrop_protocol::{
    ErrorCode, Target,
    plan::{PlanReport, Route},
    report::State,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use crate::{
    commands::{logs, push},
    output::{Output, Tone, error_field, is_yes, plain},
    progress, render,
};

const TIME: &str = "%H:%M:%SZ";
/// Lines that were typed before a question have all been read after this long.
const TYPED_AHEAD: Duration = Duration::from_millis(50);

/// The work for one burst of saves.
pub struct Round {
    /// Empty for the first round, which no save has started.
    pub files: BTreeSet<PathBuf>,
    pub build: Option<Duration>,
    /// The time of a deployment counts from here: after the build, the question and earlier stacks.
    pub clock: Instant,
}

pub struct Screen {
    pub output: Arc<Output>,
    /// Whether a newer save may cut in now. It may not while a deployment is changing the target.
    pub may_cut_in: watch::Sender<bool>,
    warned: Mutex<BTreeSet<String>>,
    /// The lines of stdin, from the first question on. A question holds the lock, and so holds the logs back.
    keyboard: tokio::sync::Mutex<Option<mpsc::Receiver<String>>>,
    /// Nobody reads stdout any more.
    pub closed: tokio::sync::Notify,
}

impl Screen {
    pub fn new(output: Arc<Output>) -> Self {
        let (warned, keyboard, closed) = Default::default();
        Self { output, may_cut_in: watch::Sender::new(true), warned, keyboard, closed }
    }

    /// Every round would repeat the same warnings.
    pub fn is_new(&self, text: &str) -> bool {
        self.warned.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned())
    }

    pub fn warn_once(&self, warning: &str) {
        if self.is_new(warning) {
            self.output.warn(warning);
        }
    }

    fn print(&self, line: &str) {
        if !self.output.line(line) {
            self.closed.notify_one();
        }
    }

    fn round(&self, round: &Round, event: &str, mut document: Value, text: &str) {
        self.output.end_activity();
        let here = std::env::current_dir().unwrap_or_default();
        let name = |path: &PathBuf| path.strip_prefix(&here).unwrap_or(path).display().to_string();
        let files: Vec<_> = round.files.iter().map(name).collect();
        if self.output.json {
            document["event"] = event.into();
            document["files"] = files.into();
            document["build_seconds"] = json!(round.build.map(|time| time.as_secs_f64()));
            return self.print(&document.to_string());
        }
        let time = self.output.stdout.tone(Tone::Faint, Timestamp::now().strftime(TIME));
        let cause = first_of(&files).unwrap_or("start".to_owned());
        let line = format!("{time} {} → {text}", self.output.stdout.tone(Tone::Strong, cause));
        self.print(&crate::wrap::to_fit(&line, &console::Term::stdout()));
    }

    /// Returns whether the deployment has succeeded, as far as is known.
    pub fn pushed(&self, round: &Round, pushed: &Pushed, region: &str) -> bool {
        let (seconds, paint) = (round.clock.elapsed().as_secs_f64(), self.output.stdout);
        let mut document = push::document(pushed, region);
        document["seconds"] = seconds.into();
        let text = match pushed {
            Pushed::Dropped { target, .. } => format!("{}: dropped in", short(target)),
            Pushed::Followed(followed) => {
                let status = &followed.status;
                let changed = changed_resources(followed);
                let of = first_of(&changed).map(|ids| format!(" of {ids}")).unwrap_or_default();
                document["changed"] = changed.into();
                let route = status.route.map(|route| format!("{route}{of}, ")).unwrap_or_default();
                let end = match status.state {
                    _ if followed.has_succeeded() => paint.tone(Tone::Good, "live"),
                    state => render::state(state.unwrap_or(State::Queued), paint),
                };
                format!("{}: {route}{end} in", short(&status.target))
            }
        };
        let build = round.build.map(|time| format!(" (build {:.1} s)", time.as_secs_f64()));
        let text = format!("{text} {seconds:.1} s{}", build.unwrap_or_default());
        self.round(round, "deployment", document, &text);
        push::outcome(pushed, &self.output) == crate::commands::Outcome::Success
    }

    pub fn failed(&self, round: &Round, error: &Error) {
        let text = self.output.stdout.tone(Tone::Bad, "not deployed");
        self.round(round, "error", json!({"error": error_field(error)}), &text);
        match &error.failure.code {
            // To answer no is not an error of the user's.
            ErrorCode::NotConfirmed => self.output.hint(&error.hint()),
            ErrorCode::InvalidProject if error.hint() == ErrorCode::InvalidProject.hint() => {
                self.output.complain(&error.failure.message, "fix it, and save again");
            }
            _ => self.output.complain(&error.failure.message, &error.hint()),
        }
    }

    /// Piped through `tee` into a watched file, this line would start the next round, and so on for ever.
    pub fn unchanged(&self, round: &Round) {
        self.output.end_activity();
        if std::io::stdout().is_terminal() {
            self.round(round, "unchanged", json!({}), "nothing to deploy");
        }
    }

    pub async fn log_lines(&self, target: &Target, lines: &[Line]) {
        let _no_question = self.keyboard.lock().await;
        for line in lines {
            self.print(&match self.output.json {
                true => {
                    let mut document = json!(line);
                    (document["event"], document["target"]) = ("log".into(), json!(target));
                    document.to_string()
                }
                false => logs::render(line, TIME, 0, self.output.stdout),
            });
        }
    }

    /// Shows the plans that need a change set, and asks. The end of stdin means no.
    pub async fn confirm(&self, plans: &[(&Target, PlanReport)]) -> bool {
        let mut keyboard = self.keyboard.lock().await;
        let keyboard = keyboard.get_or_insert_with(read_lines);
        self.output.end_activity();
        for (target, plan) in plans {
            let title =
                self.output.stderr.tone(Tone::Strong, format!("{target} needs a change set"));
            let page = hotdrop_plan::text::render(plan, self.output.stderr.0);
            self.output.note(&format!("{title}\n{page}"));
        }
        while std::io::stdin().is_terminal()
            && let Ok(Some(_)) = tokio::time::timeout(TYPED_AHEAD, keyboard.recv()).await
        {}
        self.output.prompt("Deploy it?");
        let mut line = OpenLine(Some(&self.output));
        let answer = keyboard.recv().await;
        if answer.is_some() && std::io::stdin().is_terminal() {
            line.0 = None;
        }
        answer.is_some_and(|answer| is_yes(&answer))
    }
}

/// Ends the question's line where no Enter has, as when a newer save withdraws the question.
struct OpenLine<'a>(Option<&'a Output>);

impl Drop for OpenLine<'_> {
    fn drop(&mut self) {
        self.0.inspect(|output| output.note(""));
    }
}

/// One thread serves all questions. A reader that outlived its question would take the next answer.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|it| sender.blocking_send(it))
    });
    lines
}

impl Progress for Screen {
    fn report(&self, event: Event<'_>) {
        match event {
            Event::Dropping { .. } => {
                self.may_cut_in.send_replace(false);
                self.output.report(event);
            }
            Event::Deployment { target, report } => {
                let is_waiting = report.state == State::AwaitingApproval
                    || report.waiting_for.is_some()
                    || report.canary.is_some();
                self.may_cut_in.send_replace(is_waiting && !report.state.is_final());
                let line = progress::describe(target, report, self.output.stderr);
                if report.state.is_final() {
                    let warnings = report.plan.iter().flat_map(|plan| &plan.warnings);
                    return warnings.for_each(|warning| self.warn_once(&warning.message));
                }
                if is_waiting {
                    self.output.note(&line);
                    progress::ask_for_approval(&self.output, target, report);
                }
                self.output.activity(line);
            }
            Event::Uploaded { .. } | Event::Dropped { .. } | Event::Member(_) => {}
            _ => self.output.report(event),
        }
    }
}

/// A stack goes by its bare name, as on the command line.
fn short(target: &Target) -> String {
    match target {
        Target::Stack(_) => target.name().to_owned(),
        _ => target.to_string(),
    }
}

/// Such as `Api and 2 more`.
fn first_of(names: &[String]) -> Option<String> {
    let (first, rest) = names.split_first()?;
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    Some(format!("{}{more}", plain(first)))
}

/// Functions come first. Their new versions and their aliases go without saying.
fn changed_resources(followed: &Followed) -> Vec<String> {
    let plan = followed.report().and_then(|report| report.plan.as_ref());
    let plan = plan.filter(|plan| plan.route != Route::Noop);
    let changes = plan.into_iter().flat_map(|plan| &plan.changes).filter(|change| {
        let follows = ["AWS::Lambda::Version", "AWS::Lambda::Alias", "Output"];
        !change.deferred && !follows.contains(&change.resource_type.as_str())
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by_key(|change| !change.resource_type.ends_with("::Function"));
    changes.iter().map(|change| change.logical_id.to_string()).collect()
}
