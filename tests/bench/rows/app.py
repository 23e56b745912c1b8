"""One release of an app of many stacks, all of them hotswaps."""

import json
from dataclasses import dataclass
from statistics import median

from bench import cloud, deployer
from bench.deployer import Deployer
from bench.options import Options
from bench.results import Check, Json, Result, duration
from bench.rounds import in_turn
from bench.workload import Build, Stack, new_build

STACKS = 20
MOST_OF_FLOOR = 1.5


@dataclass(frozen=True)
class App(Stack):
    @property
    def target(self) -> str:
        return f"apps/{self.name}"


def _offer(hotdrop: Deployer, app: App, stack: Stack, build: Build) -> Json:
    """Uploads a member's files, which starts nothing."""
    code = f"artifacts/{build.digest}.zip"
    hotdrop.put(stack, code, build.package)
    template = stack.template(hotdrop.bucket, f"{stack.target}/{code}", build)
    release = f"artifacts/{app.target}/{build.label}/template.json"
    hotdrop.put(stack, release, json.dumps(template).encode())
    return {"target": stack.target, "release": release}


def _samples(hotdrop: Deployer, options: Options, size: int) -> list[float]:
    app = App(f"app-of-{size}")
    stacks = [Stack(f"{app.name}-{index}", size) for index in range(options.size(STACKS))]
    functions = [name for stack in stacks for name in stack.functions]
    hotdrop.create(*stacks)

    def release() -> float:
        build = new_build()
        members = [_offer(hotdrop, app, stack, build) for stack in stacks]
        hotdrop.start_clean()
        window = hotdrop.cloud.watch()
        drop = hotdrop.put(app, "app.json", json.dumps({"members": members}).encode())
        seconds = window.live_after(functions, check=lambda: hotdrop.succeeded(drop))
        hotdrop.finish(drop)
        hotdrop.record(f"A release of {app.name}", window)
        hotdrop.cloud.expect(functions, build.label)
        return seconds

    return in_turn({"hotdrop": release}, options.rounds(3))["hotdrop"]


def measure(options: Options) -> Result:
    checks, samples = [], {}
    for size, each in ((5, "Five functions each"), (1, "One function each")):
        with deployer.installed(options) as hotdrop:
            times = samples[each] = _samples(hotdrop, options, size)
        floor = cloud.rate_floor(2 * STACKS * size)
        over = median(times) / floor
        measured = f"{each}: {duration(times)}, {over:.2f} x the floor of {duration([floor])}"
        checks.append(Check(measured, f"At most {MOST_OF_FLOOR} x", over <= MOST_OF_FLOOR))
    return Result(f"An app of {STACKS} stacks, from the drop of its file", checks, samples, {})
