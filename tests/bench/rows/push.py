"""`hotdrop push` of one function at AWS's pace, warm and cold, beside the floor and two peers."""

from collections.abc import Callable
from contextlib import ExitStack

from bench import cloud, deployer, goals, peers
from bench.floor import Floor
from bench.options import Options
from bench.project import Project
from bench.results import Check, Result, duration, ratio, skipped
from bench.rounds import in_turn
from bench.workload import Stack, new_build

MOST_OF_FLOOR = 1.25
LEAST_LEAD = 3
WARM, COLD = "hotdrop", "hotdrop, cold"


def against_floor(samples: goals.Samples) -> list[Check]:
    labels = {WARM: "Warm, ", COLD: "Cold, "}
    return [goals.against_floor(samples, MOST_OF_FLOOR, *case) for case in labels.items()]


def _against_peer(name: str, samples: dict[str, list[float]]) -> Check:
    goal = f"At least {LEAST_LEAD} x"
    if name not in samples:
        return skipped(f"{goal} as fast as `{name}`")
    warm, cold = (ratio(samples[name], samples[case]) for case in (WARM, COLD))
    measured = (
        f"{warm:.1f} x as fast as `{name}` when warm, and {cold:.1f} x when cold; "
        f"it takes {duration(samples[name])}"
    )
    return Check(measured, goal, min(warm, cold) >= LEAST_LEAD)


def measure(options: Options) -> Result:
    with ExitStack() as clouds:
        hotdrop = clouds.enter_context(deployer.installed(options))
        project = Project(hotdrop, Stack("pushed"))
        rivals: dict[str, Callable[[], float]] = {
            "floor": Floor(hotdrop.cloud).swap,
            WARM: lambda: project.swap(new_build()).seconds,
            COLD: lambda: project.swap(new_build(), cold=True).seconds,
        }
        if options.peers:
            theirs = clouds.enter_context(cloud.fresh(auth=False))
            rivals |= {peer.name: peer.swap for peer in (peers.Cdk(theirs), peers.Sam(theirs))}
            theirs.set_pace("aws")
        hotdrop.cloud.set_pace("aws")
        samples = in_turn(rivals, options.rounds(5))

    checks = [
        *against_floor(samples),
        *(_against_peer(name, samples) for name in (peers.CDK, peers.SAM)),
    ]
    return Result("A push of one aliased function", checks, samples)
