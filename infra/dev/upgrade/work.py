"""Work that one build leaves under way for another to finish.

Each kind has a stack of its own, whose function goes from the build `a` to the build `b`.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import apps
from sandbox import Sandbox, expect
from target import Drop, Target


class Work(ABC):
    #: The drop of the build `b`.
    drop: Drop

    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self.stack = Target(sandbox, f"stacks/{name}")
        self.policy: Mapping[str, object] = {}

    def expect(self, what: str, found: object, wanted: object) -> None:
        expect(f"{self.stack.name}: {what}", found, wanted)

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def check_under_way(self) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...


class UnsettledPin(Work):
    def begin(self) -> None:
        self.stack.drop_template(self.stack.app("a")).succeeds()
        self.drop = self.stack.drop_code("b")
        self.drop.succeeds()

    def check_under_way(self) -> None:
        status = self.stack.run("status")
        self.expect("pins, settled", (status["pins"], status["settled"]), (["Api"], False))
        self.expect("serves", self.stack.serves(), "b")
        self.expect("the stack records the pin", self.is_recorded(), False)

    def finish(self) -> None:
        self.expect("settled", self.stack.run("settle")["settled"], True)
        self.expect("the stack records the pin", self.is_recorded(), True)
        self.expect("serves", self.stack.serves(), "b")

    def is_recorded(self) -> bool:
        template = self.stack.sandbox.client("cloudformation").get_template(
            StackName=self.stack.name
        )
        return self.drop.version in json.dumps(template["TemplateBody"])


class Canary(Work):
    def __init__(self, sandbox: Sandbox, name: str, step_seconds: int) -> None:
        super().__init__(sandbox, name)
        self.policy = {"canary": {"steps": [40, 60], "interval": f"{step_seconds}s"}}

    def begin(self) -> None:
        self.stack.drop_template(self.stack.app("a")).succeeds()
        self.drop = self.stack.drop_code("b")
        self.drop.reaches("verifying")

    def check_under_way(self) -> None:
        self.expect("state", self.drop.report()["state"], "verifying")
        seen: set[str] = set()
        for _ in range(100):
            seen.add(self.stack.serves())
            if len(seen) > 1:
                break
        self.expect("serves", sorted(seen), ["a", "b"])

    def expect_all_traffic_on(self, build: str) -> None:
        alias = self.stack.sandbox.client("lambda").get_alias(
            FunctionName=self.stack.function_name, Name="live"
        )
        weights = (alias.get("RoutingConfig") or {}).get("AdditionalVersionWeights") or {}
        self.expect("weights", weights, {})
        self.expect("serves", self.stack.serves(), build)
        self.expect("$LATEST serves", self.stack.serves("$LATEST"), build)


class EndingCanary(Canary):
    """Its two steps together must last longer than the upgrade."""

    def finish(self) -> None:
        self.drop.succeeds()
        self.expect_all_traffic_on("b")


class CancelledCanary(Canary):
    def __init__(self, sandbox: Sandbox, name: str) -> None:
        super().__init__(sandbox, name, step_seconds=3600)

    def finish(self) -> None:
        self.stack.run("cancel")
        self.expect("error", self.drop.reaches("rolled_back")["error"]["code"], "cancelled")
        self.expect_all_traffic_on("a")


class AwaitedApproval(Work):
    """A change set that waits because it would remove a queue."""

    def begin(self) -> None:
        queue = {**apps.QUEUE, "Properties": {"QueueName": self.stack.name}}
        self.stack.drop_template(apps.with_resources(self.stack.app("a"), Queue=queue)).succeeds()
        self.drop = self.stack.drop_template(self.stack.app("b"))
        self.drop.reaches("awaiting_approval")
        (self.change_set,) = self.waiting_change_sets()

    def check_under_way(self) -> None:
        self.expect("state", self.drop.report()["state"], "awaiting_approval")
        self.expect("serves, has its queue", (self.stack.serves(), self.has_queue()), ("a", True))

    def finish(self) -> None:
        self.drop.decide("approve")
        self.drop.succeeds()
        self.expect("serves, has its queue", (self.stack.serves(), self.has_queue()), ("b", False))
        stacks = self.stack.sandbox.client("cloudformation")
        executed = stacks.describe_stacks(StackName=self.stack.name)["Stacks"][0]["ChangeSetId"]
        self.expect("the change set that waited was executed", executed == self.change_set, True)

    def waiting_change_sets(self) -> list[str]:
        listed = self.stack.sandbox.client("cloudformation").list_change_sets(
            StackName=self.stack.name
        )
        sets: list[Any] = listed["Summaries"]
        return [one["ChangeSetId"] for one in sets if one["ExecutionStatus"] == "AVAILABLE"]

    def has_queue(self) -> bool:
        urls = self.stack.sandbox.client("sqs").list_queues().get("QueueUrls", [])
        return any(url.endswith(f"/{self.stack.name}") for url in urls)


def lasting_work(sandbox: Sandbox, prefix: str) -> list[Work]:
    """The kinds that stay under way until a command finishes them."""
    return [
        UnsettledPin(sandbox, f"{prefix}-pin"),
        CancelledCanary(sandbox, f"{prefix}-cancelled-canary"),
        AwaitedApproval(sandbox, f"{prefix}-approval"),
    ]


def for_each(work: Sequence[Work], step: Callable[[Work], object]) -> None:
    """Takes the step for all of the work at once, since most of it is waiting."""
    with ThreadPoolExecutor(len(work)) as pool:
        list(pool.map(step, work))
