//! All printing: data on stdout, progress and errors on stderr.

use std::{
    io::{IsTerminal, Write},
    sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use console::Term;
use hotdrop_client::{Error, hint_for};
use hotdrop_protocol::{ErrorCode, Target, report::Failure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

use crate::wrap;

#[derive(Clone, Copy)]
pub enum Tone {
    Good = 32,
    Waiting = 33,
    Bad = 31,
    Strong = 1,
    Faint = 2,
}

/// Colours text for one stream, if that is a terminal and `NO_COLOR` is not set.
#[derive(Clone, Copy)]
pub struct Paint(pub bool);

impl Paint {
    fn for_stream(stream: &impl IsTerminal) -> Self {
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self(
            stream.is_terminal()
                && !refused
                && std::env::var_os("TERM").is_none_or(|term| term != "dumb"),
        )
    }

    pub fn tone(self, tone: Tone, text: impl std::fmt::Display) -> String {
        if self.0 { format!("\x1b[{}m{text}\x1b[0m", tone as u8) } else { text.to_string() }
    }
}

/// What goes on in the account if this process ends now.
enum Underway {
    Nothing,
    /// `watch` is between two deployments, where Ctrl-C is the usual way to end it.
    Watching,
    /// Work that the same command would take up again.
    Work,
    /// An upload that starts a deployment if it arrives.
    Drop(Target),
    Deployment(Target),
}

pub struct Output {
    pub json: bool,
    /// Stdout is a stream of JSON lines, so a last error must be one line too.
    pub is_stream: bool,
    pub stdout: Paint,
    pub stderr: Paint,
    activity: Mutex<Option<ProgressBar>>,
    underway: Mutex<Underway>,
    /// The flags that a suggested command needs to reach the deployer that is at work.
    flags: Mutex<Option<String>>,
    /// When the first activity began. Steps count from there.
    start: OnceLock<Instant>,
    interrupted: Once,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            is_stream: false,
            stdout: Paint::for_stream(&std::io::stdout()),
            stderr: Paint::for_stream(&std::io::stderr()),
            activity: Mutex::new(None),
            underway: Mutex::new(Underway::Nothing),
            flags: Mutex::new(None),
            start: OnceLock::new(),
            interrupted: Once::new(),
        }
    }

    /// The command's one result: as JSON, or as `text` makes it.
    pub fn result<T: Serialize>(&self, document: &T, text: impl FnOnce(Paint) -> String) {
        if self.json {
            self.document(document)
        } else {
            self.text(&wrap::to_fit(&text(self.stdout), &Term::stdout()))
        }
    }

    pub fn document(&self, document: &impl Serialize) {
        let write =
            if self.is_stream { serde_json::to_string } else { serde_json::to_string_pretty };
        self.text(&write(document).unwrap_or_default());
    }

    pub fn text(&self, text: &str) {
        self.end_activity();
        if !text.is_empty() {
            // A reader that has gone, as `head` does, is no error.
            let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
        }
    }

    /// One line of a stream of them. Answers whether anyone still reads it.
    pub fn line(&self, line: &str) -> bool {
        line.is_empty() || self.above_activity(|| writeln!(std::io::stdout(), "{line}").is_ok())
    }

    pub fn note(&self, line: &str) {
        let line = wrap::to_fit(line.trim_end(), &Term::stderr());
        let _ = self.above_activity(|| writeln!(std::io::stderr(), "{line}"));
    }

    fn above_activity<T>(&self, print: impl FnOnce() -> T) -> T {
        match &*locked(&self.activity) {
            Some(activity) => activity.suspend(print),
            None => print(),
        }
    }

    /// A line of progress, with the time since the work began.
    pub fn step(&self, line: &str) {
        let seconds = self.start.get_or_init(Instant::now).elapsed().as_secs_f64();
        self.end_activity();
        self.note(&format!(
            "{}  {line}",
            self.stderr.tone(Tone::Faint, format!("{seconds:>6.1}s"))
        ));
    }

    /// Whether there is a person to ask. A CI job may have a terminal, and nobody at it.
    pub fn is_attended(&self) -> bool {
        !self.json
            && std::io::stdin().is_terminal()
            && std::io::stdout().is_terminal()
            && std::io::stderr().is_terminal()
            && std::env::var_os("CI").is_none()
    }

    pub fn prompt(&self, question: &str) {
        self.end_activity();
        let _ = write!(std::io::stderr(), "{} [y/N] ", self.stderr.tone(Tone::Strong, question));
    }

    pub async fn confirm(&self, question: &str) -> bool {
        self.prompt(question);
        // The runtime would wait for a blocking task of its own, even after Ctrl-C.
        let (sender, answer) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
        matches!(answer.await, Ok(Some(Ok(line))) if is_yes(&line))
    }

    pub fn warn(&self, warning: &str) {
        self.note(&format!("{} {}", self.stderr.tone(Tone::Waiting, "warning:"), plain(warning)));
    }

    /// Says what is going on: by a spinner in a terminal, and not at all without one.
    pub fn activity(&self, what: String) {
        self.show(ProgressBar::new_spinner(), "{spinner:>7}  {msg} {elapsed}", what);
    }

    /// The same with a bar, which [`Self::advance`] moves.
    pub fn transfer(&self, what: String, bytes: u64) {
        self.show(
            ProgressBar::new(bytes),
            "{spinner:>7}  {msg} {wide_bar} {bytes}/{total_bytes} ",
            what,
        );
    }

    pub fn advance(&self, bytes: u64) {
        if let Some(bar) = &*locked(&self.activity) {
            bar.inc(bytes);
        }
    }

    fn show(&self, bar: ProgressBar, template: &str, what: String) {
        self.end_activity();
        self.start.get_or_init(Instant::now);
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style);
        }
        bar.set_message(what);
        bar.enable_steady_tick(Duration::from_millis(80));
        *locked(&self.activity) = Some(bar);
    }

    pub fn end_activity(&self) {
        if let Some(activity) = locked(&self.activity).take() {
            activity.finish_and_clear();
        }
    }

    pub fn mark_watching(&self) {
        *locked(&self.underway) = Underway::Watching;
    }

    pub fn mark_handed_over(&self) {
        *locked(&self.underway) = Underway::Work;
    }

    pub fn mark_dropping(&self, target: &Target) {
        *locked(&self.underway) = Underway::Drop(target.clone());
    }

    pub fn mark_deploying(&self, target: &Target) {
        *locked(&self.underway) = Underway::Deployment(target.clone());
    }

    /// Says what Ctrl-C means at this point.
    pub fn interrupted(&self) {
        self.interrupted.call_once(|| {
            self.end_activity();
            if std::io::stderr().is_terminal() {
                // The terminal has echoed `^C`, and stays on that line.
                self.note("");
            }
            match self.interruption() {
                Some(error) => self.error(&error),
                None => self.note("Stopped watching."),
            }
        });
    }

    fn interruption(&self) -> Option<Error> {
        let again = "it is safe to run the command again".to_owned();
        let (message, hint) = match &*locked(&self.underway) {
            Underway::Watching => return None,
            Underway::Nothing => ("stopped before anything was deployed", again),
            Underway::Work => {
                ("stopped waiting; the work that has started continues in your account", again)
            }
            Underway::Drop(target) => (
                "stopped during the drop; if it has arrived, the deployment continues",
                format!("`hotdrop status {target}` shows whether it has"),
            ),
            Underway::Deployment(target) => (
                "stopped following; the deployment continues in your account",
                format!("`hotdrop status {target}` shows it, and `hotdrop cancel` stops it"),
            ),
        };
        Some(Error::new(ErrorCode::Interrupted, message).with_hint(hint))
    }

    pub fn error(&self, error: &Error) {
        self.end_activity();
        if self.json {
            self.document(&json!({"error": error_field(error)}));
        }
        self.complain(&error.failure.message, &error.hint());
    }

    pub fn complain(&self, message: &str, hint: &str) {
        // The end of a build's log has lines. Indented, none can pass for one of ours.
        let lines: Vec<_> = message.lines().map(plain).collect();
        self.note(&format!(
            "{} {}",
            self.stderr.tone(Tone::Bad, "error:"),
            lines.join("\n     | ")
        ));
        self.hint(hint);
    }

    /// Says why a target's deployment has failed.
    pub fn failure(&self, target: &Target, failure: &Failure) {
        self.complain(&failure.message, &hint_for(&failure.code, Some(target)));
    }

    pub fn hint(&self, hint: &str) {
        self.note(&format!("{} {}", self.stderr.tone(Tone::Faint, " hint:"), plain(hint)));
        if hint.contains("`hotdrop ") {
            self.remind_of_flags();
        }
    }

    /// For work in a region or profile that the project has chosen, which other commands do not read.
    pub fn set_flags(&self, flags: Option<String>) {
        *locked(&self.flags) = flags;
    }

    /// Follows a suggested command.
    pub fn remind_of_flags(&self) {
        let flags = locked(&self.flags).clone();
        if let Some(flags) = flags {
            self.hint(&format!("add `{flags}` to that command"));
        }
    }
}

pub fn is_yes(answer: &str) -> bool {
    ["y", "yes"].contains(&&*answer.trim().to_lowercase())
}

/// What `--json` gives as `error`.
pub fn error_field(error: &Error) -> Value {
    json!({"code": error.failure.code, "message": error.failure.message, "hint": error.hint()})
}

pub use hotdrop_plan::text::printable as plain;
