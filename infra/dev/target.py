"""Drives one target in a sandbox: uploads drops, follows them, and invokes what they deployed."""

import json
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import apps
from sandbox import Sandbox

T = TypeVar("T")

PATIENCE_SECONDS = 120


def until(what: str, look: Callable[[], T | None]) -> T:
    """Answers the first thing that `look` finds which is not empty or false."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.2)
    return found


def control(sandbox: Sandbox, path: str, body: object = None, method: str | None = None) -> Any:
    """Calls one of the local cloud's own endpoints, which docs/local-cloud.md lists."""
    url = f"{sandbox.environment['AWS_ENDPOINT_URL']}/_local/{path}"
    content = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, content, method=method)
    # A proxy of the user's could not reach this machine's loopback address.
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return json.loads(answer.read() or "null")


class Target:
    """`key` is `stacks/<name>`, `functions/<name>` or `self`."""

    def __init__(self, sandbox: Sandbox, key: str) -> None:
        self.sandbox, self.key = sandbox, key
        self.name = key.rpartition("/")[2]
        self.function_name = f"{self.name}-Api"
        self.bucket = sandbox.outputs["DropBucket"]

    def run(self, command: str, *arguments: str, exit_code: int = 0) -> Any:
        return self.sandbox.hotdrop(command, self.key, *arguments, exit_code=exit_code)

    def upload(self, key: str, content: bytes) -> "Drop":
        written = self.sandbox.client("s3").put_object(
            Bucket=self.bucket, Key=f"{self.key}/{key}", Body=content
        )
        return Drop(self, written["VersionId"])

    def drop_template(self, template: apps.Template) -> "Drop":
        return self.upload("template.json", json.dumps(template).encode())

    def drop_code(self, build: str, path: str = "Api") -> "Drop":
        return self.upload(f"code/{path}.zip", apps.package(build))

    def app(self, build: str, **properties: Any) -> apps.Template:
        """A template with one function, whose code is inline."""
        code = {"ZipFile": apps.source(build)}
        return apps.aliased(self.function_name, code, build, **properties)

    def status(self) -> Any:
        """Reads the status from the drop bucket, which works whatever state the deployer is in."""
        s3 = self.sandbox.client("s3")
        try:
            found = s3.get_object(Bucket=self.bucket, Key=f"status/{self.key}.json")
        except s3.exceptions.NoSuchKey:
            return {"recent": []}
        return json.load(found["Body"])

    def stored_states(self) -> list[Any]:
        """Every version of the target's `state.json`, oldest first."""
        s3, bucket = self.sandbox.client("s3"), self.sandbox.outputs["StateBucket"]
        key = f"targets/{self.key}/state.json"
        pages = s3.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=key)
        versions = [version["VersionId"] for version in pages.search("Versions[]") if version]
        return [
            json.load(s3.get_object(Bucket=bucket, Key=key, VersionId=version)["Body"])
            for version in reversed(versions)
        ]

    def state(self) -> Any:
        bucket, key = self.sandbox.outputs["StateBucket"], f"targets/{self.key}/state.json"
        found = self.sandbox.client("s3").get_object(Bucket=bucket, Key=key)
        return json.load(found["Body"])["content"]["state"]

    def serves(self, qualifier: str = "live") -> str:
        """Invokes the function, and answers the name of the build that ran."""
        ran = self.sandbox.client("lambda").invoke(
            FunctionName=self.function_name, Qualifier=qualifier
        )
        answer = json.load(ran["Payload"])
        return str(answer.get("build", answer))

    def edit_function(self, **settings: object) -> None:
        """Changes the function's settings as a person would, and waits for the update."""
        functions = self.sandbox.client("lambda")
        functions.update_function_configuration(FunctionName=self.function_name, **settings)
        functions.get_waiter("function_updated_v2").wait(FunctionName=self.function_name)

    def fault(self, operation: str, kind: str, **effect: object) -> None:
        """Injects a fault into the next such call for this target's stack or function."""
        match = {"operation": operation, "resource": f"{self.name}*"}
        control(self.sandbox, "faults", {"match": match, "effect": {"kind": kind, **effect}})


@dataclass(frozen=True)
class Drop:
    target: Target
    version: str

    def report(self) -> Any:
        """The drop's deployment as the status shows it, or nothing if it shows none yet."""
        for report in self.target.status()["recent"]:
            if any(drop["version_id"] == self.version for drop in report["drops"]):
                return report
        return None

    def reaches(self, state: str) -> Any:
        def look() -> Any:
            report = self.report()
            if report and report["finished_at"] and report["state"] != state:
                ending = f"{report['state']}, not {state}: {report['error']}"
                raise SystemExit(f"a drop for {self.target.key} ended as {ending}")
            return report if report and report["state"] == state else None

        return until(f"a drop for {self.target.key} to be {state}", look)

    def succeeds(self) -> Any:
        return self.reaches("succeeded")

    def decide(self, decision: str, *, exit_code: int = 0) -> Any:
        """Runs `approve` or `reject` once the deployment waits for that."""
        waiting = self.reaches("awaiting_approval")
        return self.target.run(decision, waiting["deployment"], exit_code=exit_code)
