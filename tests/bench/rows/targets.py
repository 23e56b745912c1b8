"""Many targets dropped at once, whose handlers compete for Lambda's rate limit."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench import cloud, deployer, goals
from bench.options import Options
from bench.results import Check, Result, duration, spread
from bench.rounds import in_turn
from bench.workload import Stack, new_build

TARGETS = 20
MOST_OF_FLOOR = 1.5


def measure(options: Options) -> Result:
    stacks = [Stack(f"target-{index}") for index in range(TARGETS)]
    throttles: list[float] = []
    first_limited: list[float] = []
    errors: list[str] = []
    with deployer.installed(options) as hotdrop, ThreadPoolExecutor(TARGETS) as uploaders:
        hotdrop.create(*stacks)

        def swap() -> float:
            build = new_build()
            hotdrop.start_clean()
            window = hotdrop.cloud.watch()
            drops = list(uploaders.map(partial(hotdrop.drop_code, build=build), stacks))
            # Reading a status is a call too, so that waits until the work seems to be over.
            window.await_invocations()
            live = []
            for drop in drops:
                outcome = hotdrop.ended(drop)
                if (outcome["state"], outcome["error"]) == ("succeeded", None):
                    live += drop.stack.functions
                else:
                    errors.append(f"{drop.stack.name} {outcome['state']}: {outcome['error']}")
            seconds = window.live_after(live)
            calls = window.read("calls")
            throttles.append(sum(call["status"] == 429 for call in calls))
            first = min(call["time"] for call in calls if cloud.is_shared(call))
            first_limited.append(first - window.start)
            hotdrop.record(f"{TARGETS} targets", window)
            hotdrop.cloud.expect(live, build.label)
            return seconds

        samples = in_turn({"hotdrop": swap}, options.rounds(7))

    samples["floor"] = [cloud.rate_floor(2 * TARGETS)]
    failed = (
        f"{len(errors)} of {TARGETS * len(throttles)} deployments ended with an error; "
        f"the handlers met {spread(throttles[1:], 'throttles', 0)} a run"
    )
    checks = [
        goals.against_floor(samples, MOST_OF_FLOOR),
        Check(
            f"{duration(first_limited[1:])} of that pass before the first limited call", "", None
        ),
        Check(failed, "None fails or shows a throttle", not errors),
    ]
    samples |= {"throttles": throttles[1:], "first limited": first_limited[1:]}
    return Result(f"{TARGETS} targets dropped at once", checks, samples, {"errors": errors})
