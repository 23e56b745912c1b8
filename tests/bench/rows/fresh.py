"""Every function of a large stack changed just after a stack operation, at AWS's pace."""

import time

from bench import cloud, deployer, goals, trace
from bench.cloud import until
from bench.options import Options
from bench.project import Project
from bench.results import BenchError, Check, Json, Result
from bench.rounds import in_turn
from bench.workload import Stack, new_build

MOST_OF_FLOOR = 1.25
PAUSE_SECONDS = 2


def _settle(project: Project) -> float:
    """Runs a settle that moves every alias, and answers when its stack operation ended."""
    stacks, stack = project.cloud.client("cloudformation"), project.stack
    window = project.start_settle()

    def has_ended() -> bool:
        status = stacks.describe_stacks(StackName=stack.name)["Stacks"][0]["StackStatus"]
        return not status.endswith("_IN_PROGRESS")

    until(lambda: not has_ended(), "the settle to be executed")
    until(has_ended, "the stack operation to end")
    ended = time.time()
    moved = {move["function"] for move in window.read("aliases") if move["by_stack"]}
    if moved != set(stack.functions):
        raise BenchError(f"the settle moved {len(moved)} aliases, and not {stack.size}")
    return ended


def measure(options: Options) -> Result:
    stack = Stack("fresh", max(20, options.size(100)))
    limited_calls: list[Json] = []
    with deployer.installed(options) as hotdrop:
        project = Project(hotdrop, stack)
        # This hotswap is what the first settle records. Each run leaves one for the next.
        project.swap(new_build())
        hotdrop.cloud.set_pace("aws")

        def swap() -> float:
            build = project.write(new_build())
            project.rest()
            time.sleep(max(0, _settle(project) + PAUSE_SECONDS - time.time()))
            run = project.timed_push(build, "A push after a stack operation")
            limited_calls[:] = run.window.limited_calls(run.seconds)
            return run.seconds

        ours = in_turn({"hotdrop": swap}, options.rounds(3), warm_up=False)["hotdrop"]

    floor, tally = cloud.rate_floor(2 * stack.size), trace.tally(limited_calls)
    samples = {"floor": [floor], "hotdrop": ours}
    by_operation = ", ".join(f"{count} `{call.split()[1]}`" for call, count in tally.items())
    checks = [
        goals.against_floor(samples, MOST_OF_FLOOR),
        Check(f"{len(limited_calls)} limited calls: {by_operation}", "", None),
    ]
    work = f"{stack.size} aliased functions, {PAUSE_SECONDS} s after a stack operation"
    return Result(work, checks, samples, {"limited calls": tally})
