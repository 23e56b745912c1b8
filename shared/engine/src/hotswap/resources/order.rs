//! Runs the steps of one wave side by side, each after the steps that it depends on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_protocol::ResourcePath;
use hotdrop_store::swap::{Output, ResourceStep, Wave};

use crate::{Error, Result, deployer::PARALLEL, hotswap::attempt::Outcome};

pub type EarlierOutputs = BTreeMap<ResourcePath, Output>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    /// A step is undone only after the steps that depend on it.
    Back,
}

/// Gives each step that can go on one try. A step that waits holds up only those that depend on it.
pub async fn in_order<Try>(
    steps: &mut [ResourceStep],
    wave: Wave,
    direction: Direction,
    try_step: impl Fn(ResourceStep, Arc<EarlierOutputs>) -> Try,
) -> Result<Outcome>
where
    Try: Future<Output = Result<(ResourceStep, Outcome)>>,
{
    let (mut tried, mut outcome) = (BTreeSet::new(), Outcome::Done);
    while !matches!(outcome, Outcome::Failed(_)) {
        let open =
            || steps.iter().enumerate().filter(|(_, step)| step.wave == wave && !step.finished);
        let waits_for = |step: &ResourceStep, other: &ResourceStep| match direction {
            Direction::Forward => step.update.after.contains(&other.update.path),
            Direction::Back => other.update.after.contains(&step.update.path),
        };
        let due = open().filter(|(index, step)| {
            !tried.contains(index) && !open().any(|(_, other)| waits_for(step, other))
        });
        let due: Vec<_> = due.map(|(index, _)| index).collect();
        if due.is_empty() {
            if outcome == Outcome::Done && open().next().is_some() {
                return Err(Error::Inconsistent("the steps of a hotswap wait for each other"));
            }
            break;
        }
        let finished = steps.iter().filter(|step| step.finished);
        let earlier = Arc::new(
            finished.map(|step| (step.update.path.clone(), step.output.clone())).collect(),
        );
        let tries: Vec<_> =
            due.iter().map(|index| try_step(steps[*index].clone(), Arc::clone(&earlier))).collect();
        let results: Vec<_> = stream::iter(tries).buffered(PARALLEL).try_collect().await?;
        for (index, (step, of_step)) in due.into_iter().zip(results) {
            steps[index] = step;
            tried.insert(index);
            outcome = Outcome::of_all([outcome, of_step]);
        }
    }
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, time::Duration};

    use hotdrop_plan::{ResourceUpdate, Wanted};
    use hotdrop_protocol::{ErrorCode, report::Failure};

    use super::*;

    const WAITING: Outcome = Outcome::Pending(Duration::from_secs(2));

    fn step(path: &str, wave: Wave, after: &[&str]) -> ResourceStep {
        let mut update = ResourceUpdate::new(path, path, Wanted::StateMachineDefinition("".into()));
        update.after = after.iter().map(|path| (*path).into()).collect();
        let (undo, progress, failure, output) = Default::default();
        ResourceStep { update, wave, undo, sent: false, finished: false, progress, output, failure }
    }

    /// Answers each try, with the values that it was given. `Slow` needs two, and `Bad` fails.
    async fn run(
        steps: &mut [ResourceStep],
        wave: Wave,
        direction: Direction,
    ) -> (String, Outcome) {
        let tries = &RefCell::new(Vec::new());
        let try_step = |mut step: ResourceStep, earlier: Arc<EarlierOutputs>| async move {
            let path = step.update.path.to_string();
            let values: String =
                earlier.values().flat_map(|output| output.values().cloned()).collect();
            tries.borrow_mut().push(format!("{path}({values})"));
            if path == "Slow" && step.progress.replace(true.into()).is_none() {
                return Ok((step, WAITING));
            }
            step.finished = true;
            if path == "Bad" {
                return Ok((step, Outcome::Failed(Failure::new(ErrorCode::UpdateFailed, "no"))));
            }
            step.output.insert("initial".to_owned(), path[..1].to_owned());
            Ok((step, Outcome::Done))
        };
        let outcome = in_order(steps, wave, direction, try_step).await.unwrap();
        (tries.take().join(" "), outcome)
    }

    #[tokio::test]
    async fn a_step_that_waits_holds_up_only_its_dependants_and_then_gives_them_its_values() {
        let steps = &mut [
            step("User", Wave::Prepare, &["Slow"]),
            step("Slow", Wave::Prepare, &[]),
            step("Other", Wave::Prepare, &[]),
            step("Front", Wave::Expose, &["User"]),
        ];
        assert_eq!(
            run(steps, Wave::Prepare, Direction::Forward).await,
            ("Slow() Other()".into(), WAITING)
        );
        assert_eq!(
            run(steps, Wave::Prepare, Direction::Forward).await,
            ("Slow(O) User(OS)".into(), Outcome::Done)
        );
        assert_eq!(
            run(steps, Wave::Expose, Direction::Forward).await,
            ("Front(OSU)".into(), Outcome::Done)
        );
    }

    #[tokio::test]
    async fn nothing_starts_after_a_failure_and_an_undo_goes_the_other_way() {
        let chain =
            |first| [step(first, Wave::Prepare, &[]), step("User", Wave::Prepare, &[first])];
        assert_eq!(run(&mut chain("Bad"), Wave::Prepare, Direction::Forward).await.0, "Bad()");
        assert_eq!(
            run(&mut chain("Good"), Wave::Prepare, Direction::Back).await.0,
            "User() Good(U)"
        );
    }
}
