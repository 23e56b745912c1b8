"""A stack's project folder, deployed and rolled back with the real `hotdrop` command."""

import json

from bench.cloud import Window
from bench.deployer import NAME, Deployer, Run
from bench.results import BenchError
from bench.workload import ALIAS, Build, Stack, new_build

#: Longer than S3's event takes at AWS's pace, so that no run meets the event of the run before.
EVENT_REST_SECONDS = 1.5


class Project:
    def __init__(self, hotdrop: Deployer, stack: Stack) -> None:
        """Creates the stack."""
        self.hotdrop, self.cloud, self.stack = hotdrop, hotdrop.cloud, stack
        self._folder = self.cloud.folder / stack.name
        self._folder.mkdir()
        self.write(new_build())
        self.push()

    def write(self, build: Build) -> Build:
        """The package is a ready zip, as it is for the peers, so that no zipping is timed."""
        (self._folder / "code.zip").write_bytes(build.package)
        template = self.stack.template_with("code.zip", build)
        (self._folder / "template.json").write_text(json.dumps(template))
        return build

    def _run(self, *arguments: str) -> Window:
        """Runs the command to its end. The window opens at the command's start."""
        window = self.cloud.watch()
        try:
            self.hotdrop.command(*arguments)
        except SystemExit as failure:
            raise BenchError(str(failure)) from failure
        return window

    def push(self) -> Window:
        return self._run("push", str(self._folder / "template.json"), "--target", self.stack.name)

    def push_good_then_bad(self) -> Build:
        """Pushes two new builds, and returns the first, which a rollback must bring back."""
        good = self.write(new_build())
        self.push()
        self.write(new_build())
        self.push()
        return good

    def roll_back(self) -> Window:
        return self._run("rollback", self.stack.name)

    def settle(self) -> None:
        self._run("settle", self.stack.name)

    def ask(self, command: str, invocation_type: str = "RequestResponse") -> None:
        """Sends the deployer a command about this stack, by a manual invoke."""
        self.cloud.functions.invoke(
            FunctionName=f"{NAME}-invoke",
            Qualifier=ALIAS,
            InvocationType=invocation_type,
            Payload=json.dumps({"command": command, "target": f"stacks/{self.stack.name}"}),
        )

    def start_settle(self) -> Window:
        """Asks for a settle, and leaves no command running that would follow it."""
        window = self.cloud.watch()
        self.ask("settle", "Event")
        return window

    def rest(self) -> None:
        self.cloud.rest(EVENT_REST_SECONDS)
        self.hotdrop.start_clean()

    def swap(self, build: Build, *, cold: bool = False) -> Run:
        """Times a push from rest, and checks it."""
        self.write(build)
        self.rest()
        if cold:
            self.cloud.local("DELETE", "processes")
            self.cloud.rest()
        return self.timed_push(build, f"A {'cold' if cold else 'warm'} push of {self.stack.name}")

    def timed_push(self, build: Build, what: str) -> Run:
        """Pushes the build that has been written, which must go live by a hotswap."""
        window = self.push()
        if (route := self.hotdrop.status(self.stack)["route"]) != "hotswap":
            raise BenchError(f"{self.stack.name}: expected a hotswap, found the route {route}")
        seconds = window.live_after(self.stack.functions)
        self.hotdrop.record(what, window)
        self.cloud.expect(self.stack.functions, build.label)
        return Run(seconds, window)
