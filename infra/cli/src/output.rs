//! All printing: data on stdout, progress and errors on stderr.

use std::{
    cell::{Cell, RefCell},
    io::{IsTerminal, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use crate::error::Error;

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

pub struct Output {
    pub json: bool,
    pub stdout: Paint,
    pub stderr: Paint,
    activity: RefCell<Option<ProgressBar>>,
    /// Work has been handed to AWS, and does not depend on this process.
    handed_over: Cell<bool>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            stdout: Paint::for_stream(&std::io::stdout()),
            stderr: Paint::for_stream(&std::io::stderr()),
            activity: RefCell::new(None),
            handed_over: Cell::new(false),
        }
    }

    /// The command's one result: as JSON, or as `text` makes it.
    pub fn result<T: Serialize>(&self, document: &T, text: impl FnOnce(Paint) -> String) {
        if self.json { self.document(document) } else { self.text(&text(self.stdout)) }
    }

    pub fn document(&self, document: &impl Serialize) {
        self.text(&serde_json::to_string_pretty(document).unwrap_or_default());
    }

    pub fn text(&self, text: &str) {
        self.end_activity();
        if !text.is_empty() {
            // A reader that has gone, as `head` does, is no error.
            let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
        }
    }

    pub fn note(&self, line: &str) {
        let print = || drop(writeln!(std::io::stderr(), "{}", line.trim_end()));
        match &*self.activity.borrow() {
            Some(activity) => activity.suspend(print),
            None => print(),
        }
    }

    pub fn warn(&self, warning: &str) {
        self.note(&format!("{} {}", self.stderr.tone(Tone::Waiting, "warning:"), plain(warning)));
    }

    /// Says what is going on: by a spinner in a terminal, and not at all without one.
    pub fn activity(&self, what: String) {
        self.show(ProgressBar::new_spinner(), "{spinner} {msg} {elapsed}", what);
    }

    /// The same with a bar, which the caller moves.
    pub fn transfer(&self, what: String, bytes: u64) -> ProgressBar {
        self.show(ProgressBar::new(bytes), "{spinner} {msg} {bar:24} {bytes}/{total_bytes}", what)
    }

    fn show(&self, bar: ProgressBar, template: &str, what: String) -> ProgressBar {
        self.end_activity();
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style);
        }
        bar.set_message(what);
        bar.enable_steady_tick(Duration::from_millis(80));
        self.activity.borrow_mut().insert(bar).clone()
    }

    pub fn end_activity(&self) {
        if let Some(activity) = self.activity.take() {
            activity.finish_and_clear();
        }
    }

    pub fn mark_handed_over(&self) {
        self.handed_over.set(true);
    }

    pub fn interruption(&self) -> Error {
        if self.handed_over.get() {
            Error::new("interrupted", "stopped following; the deployment goes on in your account")
                .with_hint("`hotdrop status <target>` shows how it ends, and `hotdrop cancel <target>` stops it")
        } else {
            Error::new("interrupted", "stopped before anything was deployed")
                .with_hint("it is safe to run the command again")
        }
    }

    pub fn error(&self, error: &Error) {
        self.end_activity();
        if self.json {
            let failure = &error.failure;
            self.document(&json!({"error": {"code": failure.code, "message": failure.message, "hint": error.hint()}}));
        }
        self.complain(&error.failure.message, error.hint());
    }

    pub fn complain(&self, message: &str, hint: &str) {
        // The end of a build's log has lines. Indented, none can pass for one of ours.
        let lines: Vec<_> = message.lines().map(plain).collect();
        self.note(&format!(
            "{} {}",
            self.stderr.tone(Tone::Bad, "error:"),
            lines.join("\n     | ")
        ));
        self.note(&format!("{} {}", self.stderr.tone(Tone::Faint, " hint:"), plain(hint)));
    }
}

pub use hotdrop_plan::text::printable as plain;
