//! Tries each assumption about AWS that no public source confirms.

use std::time::Instant;

use futures::{StreamExt, stream};
use hotdrop_conformance::{Assumption, Case, Error, Fixtures, Lab, Test, python_source};
use serde_json::{Value, json};

use super::{
    Trial,
    report::{Finding, Report},
};

/// More would be throttled by CloudFormation.
pub const AT_ONCE: usize = 6;

fn unconfirmed() -> impl Iterator<Item = &'static Assumption> {
    hotdrop_conformance::all().filter(|assumption| assumption.is_unconfirmed())
}

/// The cases to try, each with the name that its stack and function get. The clean-up finds them by
/// that name.
pub fn with_cases(trial: &Trial) -> impl Iterator<Item = (String, (&'static Assumption, Case))> {
    let names = (1..).map(|number| format!("{}-{number}", trial.name));
    names.zip(unconfirmed().filter_map(|assumption| Some((assumption, assumption.case()?))))
}

pub fn role_stack(trial: &Trial) -> String {
    format!("{}-role", trial.name)
}

/// With no right to log, its functions leave no log group behind.
pub fn role_without_rights() -> Value {
    let lambda = json!({"Service": "lambda.amazonaws.com"});
    let trust = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": lambda});
    let trust = json!({"Version": "2012-10-17", "Statement": [trust]});
    json!({"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": trust}})
}

pub async fn make_fixtures(trial: &Trial) -> Result<Fixtures, Error> {
    let outputs = json!({"Role": {"Value": {"Fn::GetAtt": ["Role", "Arn"]}}});
    let template = json!({"Resources": {"Role": role_without_rights()}, "Outputs": outputs});
    let mut outputs = trial.lab(role_stack(trial)).deploy(&template).await?.outputs;
    let role = outputs.remove("Role").unwrap_or_default();
    Ok(Fixtures { role, bucket: String::new(), source: python_source })
}

pub async fn try_all(trial: &Trial, fixtures: &Fixtures, report: &mut Report<'_>) {
    for assumption in unconfirmed() {
        if let Test::SelftestStep(step) = assumption.test {
            let not_reached = Finding::NotTried(format!("the step \"{step}\" has not passed"));
            if let Some(finding) = report.shown_by_steps.remove(step).unwrap_or(Some(not_reached)) {
                report.add_assumption(assumption, finding, None);
            }
        }
    }
    report.begin("trying the assumptions");
    let cases = with_cases(trial).map(async |(name, (assumption, case))| {
        let start = Instant::now();
        let outcome = case(&Lab { cloud: &trial.cloud, fixtures, name }).await;
        (assumption, outcome, start.elapsed())
    });
    let mut outcomes = stream::iter(cases).buffer_unordered(AT_ONCE);
    while let Some((assumption, outcome, time)) = outcomes.next().await {
        let finding = match outcome {
            Ok(()) => Finding::Passed,
            Err(Error::Contradicted(why)) => Finding::Failed(why),
            Err(Error::Untried(why)) => Finding::NotTried(why),
        };
        report.add_assumption(assumption, finding, Some(time));
        report.begin("trying the assumptions");
    }
}
