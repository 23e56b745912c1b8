"""From a save under `hotdrop watch` until live, beside the floor and the peers' watch modes."""

from collections.abc import Callable
from contextlib import ExitStack

from bench import cloud, deployer, watchers
from bench.floor import Floor
from bench.options import Options
from bench.project import EVENT_REST_SECONDS
from bench.results import Check, Result, duration, ratio, skipped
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

    times, floor = samples["hotdrop"], samples["floor"]
    over = ratio(times, floor)
    measured = f"{duration(times)}: {over:.2f} x the floor of {duration(floor)}"
    checks = [Check(measured, f"At most {MOST_OF_FLOOR} x", over <= MOST_OF_FLOOR)]
    for name in (watchers.CDK, watchers.SAM):
        goal = f"At least {LEAST_LEAD} x"
        if options.peers:
            lead = ratio(samples[name], times)
            measured = f"{lead:.1f} x as fast as `{name}`, at {duration(samples[name])}"
            checks.append(Check(measured, goal, lead >= LEAST_LEAD))
        else:
            checks.append(skipped(f"{goal} as fast as `{name}`"))
    return Result("A save under `hotdrop watch`", checks, samples)
