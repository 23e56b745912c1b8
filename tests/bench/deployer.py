"""hotdrop, installed in a cloud of its own and used as an uploader uses it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sandbox import Sandbox

from bench import cloud as clouds
from bench import trace
from bench.cloud import REST_SECONDS, Cloud, Window, until
from bench.options import Options
from bench.results import BenchError, Json
from bench.workload import Build, Stack, new_build

NAME = "hotdrop"
#: Longer than any pause inside a tick or a settle.
LULL_SECONDS = 3


def is_handler(function: str | None) -> bool:
    return function is not None and function.startswith(f"{NAME}-")


@dataclass(frozen=True)
class Drop:
    stack: Stack
    version: str


@dataclass(frozen=True)
class Run:
    seconds: float
    window: Window


class Deployer:
    def __init__(self, cloud: Cloud, options: Options) -> None:
        self.cloud = cloud
        self._options = options
        self.timelines: dict[str, str] = {}
        environment = cloud.environment | {"PATH": os.defpath, "HOME": str(cloud.folder)}
        self.command = Sandbox(environment, options.command, {}).hotdrop
        # Neither the schedule nor a settle may start in the middle of a measurement.
        arguments = ["--package", str(options.package), "--schedule", "rate(1 day)"]
        self.bucket = self.command("install", *arguments)["outputs"]["DropBucket"]
        self.settle_after("14m")
        self._queues = cloud.client("sqs")
        self._wake_queue = self._queues.get_queue_url(QueueName=f"{NAME}-wake")["QueueUrl"]

    def settle_after(self, quiet_time: str) -> None:
        policy = self.cloud.folder / "policy.json"
        defaults = {"settle_after": quiet_time, "settle_within": "2h"}
        policy.write_text(json.dumps({"defaults": defaults}))
        self.command("config", "apply", str(policy))

    def put(self, stack: Stack, key: str, body: bytes) -> Drop:
        key = f"{stack.target}/{key}"
        written = self.cloud.s3.put_object(Bucket=self.bucket, Key=key, Body=body)
        return Drop(stack, written["VersionId"])

    def drop_code(self, stack: Stack, build: Build) -> Drop:
        """New code for the stack's first function."""
        return self.put(stack, f"code/{stack.logical_ids[0]}.zip", build.package)

    def drop_template(self, stack: Stack, build: Build) -> Drop:
        """New code for each of the stack's functions."""
        key = f"artifacts/{build.digest}.zip"
        self.put(stack, key, build.package)
        template = stack.template(self.bucket, f"{stack.target}/{key}", build)
        return self.put(stack, "template.json", json.dumps(template).encode())

    def status(self, stack: Stack) -> Json:
        key = f"status/{stack.target}.json"
        try:
            status: Json = json.load(self.cloud.s3.get_object(Bucket=self.bucket, Key=key)["Body"])
        except self.cloud.s3.exceptions.NoSuchKey:
            return {"recent": []}
        return status

    def outcome(self, drop: Drop) -> Json | None:
        """The drop's deployment, once it has ended."""
        for deployment in self.status(drop.stack)["recent"]:
            carries_it = any(each["version_id"] == drop.version for each in deployment["drops"])
            if carries_it and deployment["finished_at"]:
                return dict(deployment)
        return None

    def succeeded(self, drop: Drop, route: str = "hotswap") -> bool:
        """Whether the deployment has ended. Any end but success by this route is an error."""
        deployment = self.outcome(drop)
        if deployment and (deployment["state"], deployment["route"]) != ("succeeded", route):
            found = {name: deployment[name] for name in ("state", "route", "error")}
            raise BenchError(f"{drop.stack.name}: expected a {route} to succeed, found {found}")
        return deployment is not None

    def ended(self, drop: Drop) -> Json:
        return until(lambda: self.outcome(drop), f"the deployment of {drop.stack.name}")

    def finish(self, drop: Drop, route: str = "hotswap") -> None:
        self.ended(drop)
        self.succeeded(drop, route)

    def create(self, *stacks: Stack) -> Build:
        build = new_build()
        for drop in [self.drop_template(stack, build) for stack in stacks]:
            self.finish(drop, "change_set")
        return build

    def swap(self, stack: Stack, *, whole: bool = False) -> Run:
        """Times a hotswap of the stack's first function, or of them all, and checks it."""
        build, functions = new_build(), stack.functions if whole else stack.functions[:1]
        self.start_clean()
        window = self.cloud.watch()
        drop = self.drop_template(stack, build) if whole else self.drop_code(stack, build)
        seconds = window.live_after(functions, check=lambda: self.succeeded(drop))
        self.finish(drop)
        self.record(f"A hotswap of {stack.name}", window)
        self.cloud.expect(functions, build.label)
        return Run(seconds, window)

    def waiting_wake_ups(self) -> int:
        name = "ApproximateNumberOfMessagesDelayed"
        found = self._queues.get_queue_attributes(QueueUrl=self._wake_queue, AttributeNames=[name])
        return int(found["Attributes"][name])

    def start_clean(self) -> None:
        """Rests, with none of the wake-ups left by earlier work to fall into the next run."""
        # A handler that still runs at the first purge may send another.
        for seconds in (0, REST_SECONDS):
            self._queues.purge_queue(QueueUrl=self._wake_queue)
            self.cloud.rest(seconds)

    def tick(self) -> Window:
        """Fires the schedule, and waits for all that follows from it."""
        self.start_clean()
        window = self.cloud.watch()
        self.cloud.local("POST", "schedule")
        self.cloud.rest(LULL_SECONDS)
        until(lambda: not self.waiting_wake_ups(), "each large target's turn")
        self.cloud.rest(LULL_SECONDS)
        return window

    def record(self, what: str, window: Window, about: str = "") -> None:
        """Keeps the timeline for `--trace`, in place of an earlier one of the same work."""
        if self._options.trace:
            self.cloud.rest(0.3)
            self.timelines[what] = trace.timeline(window, about)


@contextmanager
def installed(options: Options) -> Iterator[Deployer]:
    with clouds.fresh() as cloud:
        deployer = Deployer(cloud, options)
        yield deployer
        for what, timeline in deployer.timelines.items():
            print(f"\n{what}\n{timeline}\n", flush=True)
