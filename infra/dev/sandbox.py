"""A local cloud with hotdrop installed, for the demo, `make watch` and the checks."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import boto3
import localcloud
from package import write_package

PROJECT = Path(__file__).resolve().parents[2]
BUILD = PROJECT / "target" / "debug"

_MAKING_CLIENT = threading.Lock()


@dataclass
class Sandbox:
    environment: dict[str, str]
    command: Path
    outputs: dict[str, str]
    #: Where the command runs. By default, here.
    folder: Path | None = None

    def hotdrop(self, *arguments: str, exit_code: int = 0) -> Any:
        """Runs the command, which must end with that code, and answers its JSON document."""
        ran = subprocess.run(
            [self.command, "--json", *arguments],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if ran.returncode != exit_code:
            ending = f"exited with {ran.returncode}, not {exit_code}"
            raise SystemExit(f"hotdrop {' '.join(arguments)} {ending}:\n{ran.stdout}{ran.stderr}")
        return json.loads(ran.stdout)

    def apply_policy(self, by_target: Mapping[str, Mapping[str, object]]) -> None:
        """Nothing settles by itself unless its entry says so, so no settle comes unforeseen."""
        entries = [{"match": target, **entry} for target, entry in by_target.items()]
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump({"defaults": {"settle_after": "never"}, "targets": entries}, file)
            file.flush()
            self.hotdrop("config", "apply", file.name)

    def client(self, service: str) -> Any:
        # Threads may share a client of boto3's, but may not make clients at the same time.
        with _MAKING_CLIENT:
            return _client(service, self.environment["AWS_ENDPOINT_URL"])


@cache
def _client(service: str, endpoint: str) -> Any:
    return boto3.client(
        service,
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id="test",
        aws_secret_access_key="test",
    )


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"{what}: expected {wanted!r}, found {found!r}")
    # One write keeps the line whole when several threads print.
    print(f"  {what}: {found}\n", end="", flush=True)


def environment_for(cloud: localcloud.LocalCloud) -> dict[str, str]:
    """A profile or a deployer's name of the user's own must not lead anywhere else."""
    own = ("AWS_", "HOTDROP_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return inherited | cloud.environment


@contextmanager
def installed(
    command: Path = BUILD / "hotdrop", package: Path | None = None, *, auth: bool = True
) -> Iterator[Sandbox]:
    """By default, of the development build. All of it is gone when the block ends."""
    with localcloud.running(auth=auth) as cloud, tempfile.TemporaryDirectory() as folder:
        if package is None:
            package = Path(folder) / "bootstrap.zip"
            write_package(BUILD / "bootstrap", package, level=1)
        sandbox = Sandbox(environment_for(cloud), command, {})
        sandbox.outputs = sandbox.hotdrop("install", "--package", str(package))["outputs"]
        yield sandbox
