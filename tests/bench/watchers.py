"""Each tool's watch mode, left running. A run is timed from the save until live."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from bench import peers
from bench.cloud import Cloud, until
from bench.processes import Command
from bench.results import BenchError
from bench.workload import Build, Stack, new_build

CDK, SAM = "cdk watch", "sam sync --watch"


@contextmanager
def _running(
    command: Command, folder: Path, environment: Mapping[str, str], ready: str
) -> Iterator[None]:
    """Returns once the tool has printed `ready`."""
    log = folder.with_name(f"{folder.name}.log")
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def is_ready() -> bool:
        if process.poll() is not None:
            raise BenchError(f"{command[0]} has ended:\n{log.read_text()[-2000:]}")
        return ready in log.read_text()

    try:
        if process.stdin:
            # SAM asks whether this is a development stack, and hotdrop before it creates one.
            process.stdin.write(b"y\n")
            process.stdin.flush()
        until(is_ready, f"{command[0]} to start watching")
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Hotdrop(peers.Peer):
    """Watches a SAM template and its folder of source, as `sam sync` does."""

    name = "hotdrop"
    stack = Stack("watched")

    def __init__(self, cloud: Cloud, command: Path) -> None:
        super().__init__(cloud, self.stack.functions)
        self._command = command

    def running(self) -> AbstractContextManager[None]:
        self.write("template.json", self.stack.sam_template("src"))
        self.prepare(new_build())()
        command: Command = [self._command, "watch", "template.json", "--target", self.stack.name]
        return _running([*command, "--no-logs"], self.folder, self.cloud.environment, "live in")

    def prepare(self, build: Build) -> Callable[[], object]:
        return partial(self.write, "src/index.py", build.source.encode())


class Cdk(peers.Cdk):
    """The assembly is written before the save, so that no synthesis is timed."""

    name = CDK

    def running(self) -> AbstractContextManager[None]:
        self.write("cdk.json", {"app": "out", "watch": {"include": ["src/**"]}})
        self.prepare(new_build())()
        command: Command = [self._command, "watch", "--no-logs", "--no-notices"]
        return _running(command, self.folder, self.environment, "Total time")

    def prepare(self, build: Build) -> Callable[[], object]:
        super().prepare(build)
        return partial(self.write, "src/index.py", build.source.encode())


class Sam(peers.Sam):
    name = SAM

    def running(self) -> AbstractContextManager[None]:
        self.write("template.json", self._STACK.sam_template("src"))
        self.prepare(new_build())()
        name = self._STACK.name
        flags = ["--code", "--watch", "--no-dependency-layer", "--template", "template.json"]
        command: Command = [
            self._command,
            "sync",
            *flags,
            "--stack-name",
            name,
            "--s3-bucket",
            name,
        ]
        return _running(command, self.folder, self.environment, "Sync watch started")

    def prepare(self, build: Build) -> Callable[[], object]:
        return partial(self.write, "src/index.py", build.source.encode())
