"""`hotdrop rollback` at rest and at AWS's pace, against a hotswap."""

from collections.abc import Callable
from functools import partial

from bench import deployer, serving
from bench.options import Options
from bench.project import Project
from bench.results import Check, Result, duration, ratio
from bench.rounds import in_turn
from bench.workload import Stack, new_build

MOST_OF_HOTSWAP = 0.35
#: Whether the bad release is settled before it is rolled back.
CASES = {"before the settle": False, "after the settle": True}


def _roll_back(project: Project, case: str) -> float:
    """Hotswaps a good build and then a bad one, and times the way back to the good one."""
    cloud, (function,) = project.cloud, project.stack.functions
    cloud.set_pace("fast")
    good = project.push_good_then_bad()
    if CASES[case]:
        project.settle()
    cloud.set_pace("aws")
    project.rest()
    window = project.roll_back()
    seconds = serving.first_after(window, function, good)
    cloud.rest()
    project.hotdrop.record(f"A rollback {case}", window)
    cloud.expect([function], good.label)
    return seconds


def measure(options: Options) -> Result:
    with deployer.installed(options) as hotdrop:
        plain, project = Project(hotdrop, Stack("plain")), Project(hotdrop, Stack("undone"))
        hotdrop.cloud.set_pace("aws")
        rivals: dict[str, Callable[[], float]] = {
            "hotswap": lambda: plain.swap(new_build()).seconds,
            **{case: partial(_roll_back, project, case) for case in CASES},
        }
        samples = in_turn(rivals, options.rounds(5))

    checks, hotswap = [], samples["hotswap"]
    for case in CASES:
        share = ratio(samples[case], hotswap)
        measured = (
            f"{duration(samples[case])} {case}: {share:.2f} x a hotswap, at {duration(hotswap)}"
        )
        checks.append(Check(measured, f"At most {MOST_OF_HOTSWAP} x", share <= MOST_OF_HOTSWAP))
    return Result("A rollback at rest", checks, samples)
