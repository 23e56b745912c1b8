//! Words a failed probe: the function, the request, the error and the end of the log.

use hotdrop_cloud::functions::{LATEST, Trace};
use hotdrop_protocol::{ErrorCode, report::Failure};

use super::{probe::Subject, update};
use crate::context::Reader;

const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 400;
/// Lambda gives the last 4 KB of a log, so one of about that size has lost its beginning.
const CUT_LOG_BYTES: usize = 4000;

/// `message` is the function's own word on its error. It and the log can hold anything that the
/// function knows, so both are left out unless its variables can be read and masked.
pub async fn failure(
    cx: &Reader<'_>,
    subject: &Subject<'_>,
    what: &str,
    message: Option<&str>,
    trace: &Trace,
) -> Failure {
    let function = cx.functions.get(subject.name, subject.qualifier).await.ok().flatten();
    let variables = function.as_ref().and_then(update::variables_of);
    cx.learn_secrets(variables.into_iter().flat_map(|variables| variables.values()));
    let may_quote = variables.is_some();

    let mut first = format!("the probe of {} {}", subject.path, cut(&cx.scrub_output(what)));
    if let Some(message) =
        message.filter(|message| may_quote && !message.is_empty() && !has_credentials(message))
    {
        first += &format!(": {}", cut(&cx.scrub_output(message)));
    }
    let mut lines = vec![first.replace(['\n', '\r'], " ")];
    lines.push(format!("function: {}:{}", subject.name, subject.qualifier.unwrap_or(LATEST)));
    lines.extend(trace.request_id.iter().map(|id| format!("request id: {id}")));
    lines.extend(
        function.iter().map(|found| format!("log group: {}", found.log_group(subject.name))),
    );
    let log = trace.log.expose();
    if may_quote && !log.trim().is_empty() {
        lines.push("its log ends:".to_owned());
        lines.extend(last_lines(&cx.scrub_output(log), log.len() >= CUT_LOG_BYTES));
    }
    Failure::new(ErrorCode::ProbeFailed, lines.join("\n"))
}

fn last_lines(log: &str, is_cut: bool) -> Vec<String> {
    // The first line of a log that was cut may begin in the middle of a secret, which no mask finds.
    let lines = log.lines().skip(usize::from(is_cut)).flat_map(|line| line.split('\r'));
    let lines: Vec<_> =
        lines.filter(|line| !line.trim().is_empty() && !has_credentials(line)).collect();
    let last = &lines[lines.len().saturating_sub(MOST_LINES)..];
    last.iter().map(|line| format!("  {}", cut(line.replace('\t', " ").trim_end()))).collect()
}

/// A function that prints its environment prints its role's keys, which hotdrop cannot know.
fn has_credentials(text: &str) -> bool {
    ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].iter().any(|name| text.contains(name))
}

fn cut(text: &str) -> String {
    hotdrop_plan::text::cut(text, LONGEST_LINE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_line_and_a_roles_keys_are_left_out() {
        let log = "ter2\nAWS_SESSION_TOKEN=abc\n\nKeyError\r\tat line 3\n";
        assert_eq!(last_lines(log, true), ["  KeyError", "   at line 3"]);
    }
}
