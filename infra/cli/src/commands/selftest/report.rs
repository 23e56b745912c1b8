//! What a self-test has found, with nothing in it that tells whose account it ran in.

use std::{collections::BTreeMap, fmt::Write, sync::LazyLock, time::Duration};

use hotdrop_conformance::Assumption;
use hotdrop_protocol::handler::BUILD;
use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::json;

use super::Trial;
use crate::{
    commands::Outcome,
    output::{Output, Paint, plain},
    render,
};

pub enum Finding {
    Passed,
    Failed(String),
    /// It says nothing either way, for this reason.
    NotTried(String),
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    statement: Option<&'static str>,
    result: &'static str,
    seconds: Option<f64>,
    detail: Option<String>,
}

impl Row {
    fn new(name: &'static str, finding: Finding, time: Option<Duration>) -> Self {
        let (result, detail) = match finding {
            Finding::Passed => ("passed", None),
            Finding::Failed(why) => ("failed", Some(anonymous(&why))),
            Finding::NotTried(why) => ("not_tried", Some(anonymous(&why))),
        };
        let seconds = time.map(|time| (time.as_secs_f64() * 100.0).round() / 100.0);
        Self { name, statement: None, result, seconds, detail }
    }

    fn words(&self) -> String {
        self.result.replace('_', " ")
    }
}

pub struct Report<'a> {
    trial: &'a Trial,
    output: &'a Output,
    steps: Vec<Row>,
    assumptions: Vec<Row>,
    /// What each step has shown about the assumption that it tries.
    /// `None` if the step has found that this installation does not rely on its assumption.
    pub shown_by_steps: BTreeMap<&'static str, Option<Finding>>,
    /// What could not be cleaned up.
    pub left: Vec<String>,
    pub was_interrupted: bool,
}

impl<'a> Report<'a> {
    pub fn new(trial: &'a Trial, output: &'a Output) -> Self {
        Self {
            trial,
            output,
            steps: Vec::new(),
            assumptions: Vec::new(),
            shown_by_steps: BTreeMap::new(),
            left: Vec::new(),
            was_interrupted: false,
        }
    }

    pub fn begin(&self, what: &str) {
        self.output.activity(what.to_owned());
    }

    pub fn add_step(&mut self, name: &'static str, finding: Finding, time: Option<Duration>) {
        let row = Row::new(name, finding, time);
        self.output.step(&format!("{name}: {}", row.words()));
        self.steps.push(row);
    }

    pub fn add_assumption(&mut self, about: &Assumption, finding: Finding, time: Option<Duration>) {
        let row = Row { statement: Some(about.statement), ..Row::new(about.id, finding, time) };
        self.output.step(&format!("{}: {}", about.id, row.words()));
        self.assumptions.push(row);
    }

    pub fn print(mut self) -> Outcome {
        self.assumptions.sort_by_key(|row| row.name);
        self.left = self.left.iter().map(|left| anonymous(left)).collect();
        let has_passed = self.rows().all(|row| row.detail.is_none())
            && self.left.is_empty()
            && !self.was_interrupted;
        let document = json!({
            "name": self.trial.name,
            "version": env!("CARGO_PKG_VERSION"),
            "deployer_build": self.build(),
            "region": self.trial.client.region(),
            "passed": has_passed,
            "interrupted": self.was_interrupted,
            "steps": self.steps,
            "assumptions": self.assumptions,
            "left": self.left,
        });
        self.output.result(&document, |paint| self.text(has_passed, paint));
        if !self.left.is_empty() {
            self.output.hint(&format!(
                "fix that, then run `hotdrop selftest --clean-up {}`",
                self.trial.name
            ));
        }
        if self.rows().any(|row| row.result == "failed") {
            self.output.hint(
                "the report has no account id or secret, so it can go into a bug report as it is",
            );
        }
        if self.was_interrupted { Outcome::Interrupted } else { Outcome::success_if(has_passed) }
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.steps.iter().chain(&self.assumptions)
    }

    fn build(&self) -> &str {
        self.trial.client.stack.parameters.get(BUILD).map_or("", |build| build.value.expose())
    }

    fn text(&self, has_passed: bool, paint: Paint) -> String {
        let (version, region) = (env!("CARGO_PKG_VERSION"), self.trial.client.region());
        let mut text =
            format!("hotdrop {version}, deployer {}, in {region}\n", plain(self.build()));
        for (heading, rows) in [("STEP", &self.steps), ("ASSUMPTION", &self.assumptions)] {
            let lines = rows.iter().map(|row| {
                let time = row.seconds.map_or("-".to_owned(), |seconds| format!("{seconds:.1} s"));
                render::row([&row.name, &row.words(), &time])
            });
            let table: Vec<_> =
                [render::row([&heading, &"RESULT", &"TIME"])].into_iter().chain(lines).collect();
            if !rows.is_empty() {
                let _ = write!(text, "\n{}", render::table(&table, paint));
            }
        }
        // A step that was not tried follows one that has failed, which says it all.
        let failed_steps = self.steps.iter().filter(|row| row.result == "failed");
        for row in failed_steps.chain(&self.assumptions) {
            let Some(detail) = &row.detail else { continue };
            let assumed = row.statement.map(|it| format!("\n  Assumed: {it}")).unwrap_or_default();
            let _ = write!(
                text,
                "\n{}: {}{assumed}\n  Found: {}\n",
                row.name,
                row.words(),
                plain(detail)
            );
        }
        for left in &self.left {
            let _ = write!(text, "\nNot cleaned up: {}\n", plain(left));
        }
        let verdict = match self.rows().next() {
            _ if self.was_interrupted => "The self-test was stopped. ",
            None => "",
            _ if has_passed => "The self-test has passed. ",
            _ => "The self-test has failed. ",
        };
        let left = match (self.left.is_empty(), verdict) {
            (false, _) => "",
            (true, "") => "Nothing of that name is left.",
            (true, _) => "Everything that it created is deleted.",
        };
        format!("{text}\n{verdict}{left}")
    }
}

/// An ARN can hold a person's name as well as the account, and a URL a signature.
fn anonymous(text: &str) -> String {
    static PRIVATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let word = r#"[^\s"'()\[\]]"#;
        let pattern =
            format!("(arn:{word}+)|(https?://{word}+)|((?:AKIA|ASIA)[A-Z0-9]{{12,}})|[0-9]{{12}}");
        Regex::new(&pattern).ok()
    });
    let name = |found: &Captures<'_>| match (found.get(1), found.get(2), found.get(3)) {
        (Some(_), ..) => "<arn>",
        (_, Some(_), _) => "<url>",
        (.., Some(_)) => "<key>",
        _ => "<account>",
    };
    PRIVATE.as_ref().map(|private| private.replace_all(text, name).into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::anonymous;

    #[test]
    fn a_report_names_no_account_person_or_signature() {
        let text = "User: arn:aws:sts::123456789012:assumed-role/Admin/me@example.com (ASIAABCDEFGHIJKLMNOP) \
                    may not read a-drop-123456789012-eu-west-1 at \"https://s3.test/a?Signature=b\"";
        let shown = "User: <arn> (<key>) may not read a-drop-<account>-eu-west-1 at \"<url>\"";
        assert_eq!(anonymous(text), shown);
    }
}
