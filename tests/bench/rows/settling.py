"""Rollbacks and hotfixes at evenly spaced moments of a settle, at AWS's pace.

Each moment has a stack of its own, and their settles run side by side.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench import deployer, serving
from bench.cloud import Window, until
from bench.options import Options
from bench.project import Project
from bench.results import Check, Result, duration, ratio
from bench.rounds import in_turn
from bench.workload import Build, Stack, new_build

MOMENTS = 8
MOST_ROLLBACK_SECONDS = 2
MOST_OF_HOTSWAP = 2
#: Between the starts of two settles. The later settle has the later moment, so the commands
#: are further apart than this.
STAGGER_SECONDS = 2
ROLLBACK, HOTFIX = "rollback", "hotfix"


@dataclass(frozen=True)
class _Trial:
    project: Project
    wanted: Build


@dataclass(frozen=True)
class _Outcome:
    #: When the command started, in seconds after the settle's CreateChangeSet.
    moment: float
    seconds: float
    lapse: float


def _prepare(hotdrop: deployer.Deployer, kind: str, index: int) -> _Trial:
    """A stack with a good hotswap and then a bad one, neither of them settled."""
    project = Project(hotdrop, Stack(f"{kind}-{index:02}"))
    good = project.push_good_then_bad()
    return _Trial(project, good if kind == ROLLBACK else project.write(new_build()))


def _begin_settle(project: Project) -> float:
    """Starts a settle, and answers the time of its CreateChangeSet call."""
    window, wanted = project.start_settle(), ("CreateChangeSet", project.stack.name)

    def calls() -> list[float]:
        return [
            c["time"] for c in window.read("calls") if (c["operation"], c["resource"]) == wanted
        ]

    return until(calls, f"the settle of {project.stack.name} to begin")[0]


def _settle_length(project: Project) -> float:
    project.rest()
    start = _begin_settle(project)
    until(lambda: project.hotdrop.status(project.stack)["settled"], "an undisturbed settle")
    return time.time() - start


def _await_rest(trials: list[_Trial]) -> None:
    cloud = trials[0].project.cloud
    stacks = cloud.client("cloudformation")
    # No call need be made while a change set is being created, so a shorter quiet proves nothing.
    quiet = cloud.local("GET", "pace")["change_set_seconds"] + deployer.LULL_SECONDS

    def is_at_rest() -> bool:
        cloud.rest(quiet)
        listed = stacks.describe_stacks()["Stacks"]
        return not any(each["StackStatus"].endswith("_IN_PROGRESS") for each in listed)

    until(is_at_rest, "the settles to end")


def _warm_up(trials: list[_Trial]) -> None:
    """Each request for a settle holds a handler, which must not leave a command a cold one."""
    hotdrop, count = trials[0].project.hotdrop, len(trials) + 1
    # Slow calls keep each handler busy until all of them have started.
    with hotdrop.cloud.delayed(1), ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda _: trials[0].project.ask("status"), range(count)))
    trials[0].project.rest()


def _disturb(kind: str, trials: list[_Trial], length: float) -> list[_Outcome]:
    def run(index: int) -> tuple[float, Window]:
        project = trials[index].project
        time.sleep(index * STAGGER_SECONDS)
        start = _begin_settle(project)
        time.sleep(max(0, start + length * (index + 0.5) / len(trials) - time.time()))
        window = project.roll_back() if kind == ROLLBACK else project.push()
        return window.start - start, window

    _warm_up(trials)
    with ThreadPoolExecutor(len(trials)) as pool:
        runs = list(pool.map(run, range(len(trials))))
    _await_rest(trials)

    outcomes: list[_Outcome] = []
    for trial, (moment, window) in zip(trials, runs, strict=True):
        project, (function,) = trial.project, trial.project.stack.functions
        project.cloud.expect([function], trial.wanted.label)
        seconds = serving.first_after(window, function, trial.wanted)
        lapse = serving.longest_lapse(window, function, trial.wanted)
        print(f"  {kind} at {moment:.1f} s: {seconds:.2f} s, lapse {lapse:.2f} s", flush=True)
        if all(seconds > earlier.seconds for earlier in outcomes):
            project.hotdrop.record(f"The slowest {kind}", window, about=project.stack.name)
        outcomes.append(_Outcome(moment, seconds, lapse))
    return outcomes


def _worst(outcomes: list[_Outcome]) -> str:
    worst = max(outcomes, key=lambda outcome: outcome.seconds)
    return f"the worst took {duration([worst.seconds])}, {worst.moment:.0f} s into the settle"


def _lapses(kind: str, outcomes: list[_Outcome]) -> Check:
    lapses = [outcome.lapse for outcome in outcomes if outcome.lapse]
    if not lapses:
        return Check(f"No alias went back to other code after a {kind}", "", None)
    measured = (
        f"After a {kind}, {len(lapses)} of {len(outcomes)} aliases went back to other code, "
        f"for at most {duration([max(lapses)])}"
    )
    return Check(measured, "", None)


def measure(options: Options) -> Result:
    count = options.rounds(options.size(MOMENTS))
    with deployer.installed(options) as hotdrop:
        plain = Project(hotdrop, Stack("plain"))
        trials = {
            kind: [_prepare(hotdrop, kind, index) for index in range(count)]
            for kind in (ROLLBACK, HOTFIX)
        }
        hotdrop.cloud.set_pace("aws")
        samples = in_turn({"hotswap": lambda: plain.swap(new_build()).seconds}, min(count, 3))
        length = _settle_length(plain)
        print(f"  an undisturbed settle: {length:.1f} s", flush=True)
        outcomes = {kind: _disturb(kind, each, length) for kind, each in trials.items()}

    for kind, each in outcomes.items():
        samples[kind] = [outcome.seconds for outcome in each]
        samples[f"{kind} moments"] = [outcome.moment for outcome in each]
        samples[f"{kind} lapses"] = [outcome.lapse for outcome in each]
    over = ratio(samples[HOTFIX], samples["hotswap"])
    checks = [
        Check(
            f"A rollback: {duration(samples[ROLLBACK])}; {_worst(outcomes[ROLLBACK])}",
            f"Each at most {MOST_ROLLBACK_SECONDS} s",
            max(samples[ROLLBACK]) <= MOST_ROLLBACK_SECONDS,
        ),
        _lapses(ROLLBACK, outcomes[ROLLBACK]),
        Check(
            f"A hotfix: {duration(samples[HOTFIX])}, {over:.2f} x a plain hotswap at "
            f"{duration(samples['hotswap'])}; {_worst(outcomes[HOTFIX])}",
            f"Median at most {MOST_OF_HOTSWAP} x",
            over <= MOST_OF_HOTSWAP,
        ),
        _lapses(HOTFIX, outcomes[HOTFIX]),
    ]
    work = f"At {count} moments of a settle of {length:.0f} s"
    return Result(work, checks, samples, {"settle seconds": length})
