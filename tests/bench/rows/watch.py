"""From a save under `hotdrop watch` until live, beside the floor and the peers' watch modes."""

from collections.abc import Callable
from contextlib import ExitStack

from bench import cloud, deployer, goals, watchers
from bench.floor import Floor
from bench.options import Options
from bench.project import EVENT_REST_SECONDS
from bench.results import Result
from bench.rounds import in_turn

MOST_OF_FLOOR = 1.3
LEAST_LEAD = 3


def measure(options: Options, pace: str = "fast") -> Result:
    with ExitStack() as running:
        hotdrop = running.enter_context(deployer.installed(options))
        ours = watchers.Hotdrop(hotdrop.cloud, options.command)
        running.enter_context(ours.running())

        def save() -> float:
            hotdrop.cloud.rest(EVENT_REST_SECONDS)
            hotdrop.start_clean()
            seconds = ours.swap()
            hotdrop.record("A save", ours.window)
            return seconds

        rivals: dict[str, Callable[[], float]] = {"floor": Floor(hotdrop.cloud).swap}
        rivals["hotdrop"] = save
        if options.peers:
            theirs = running.enter_context(cloud.fresh(auth=False))
            for peer in (watchers.Cdk(theirs), watchers.Sam(theirs)):
                running.enter_context(peer.running())
                rivals[peer.name] = peer.swap
            theirs.set_pace(pace)
        hotdrop.cloud.set_pace(pace)
        samples = in_turn(rivals, options.rounds(5))

    checks = [goals.against_floor(samples, MOST_OF_FLOOR)]
    checks += [goals.against_peer(samples, it, LEAST_LEAD) for it in (watchers.CDK, watchers.SAM)]
    return Result("A save under `hotdrop watch`", checks, samples)
