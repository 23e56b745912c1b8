"""The other tools. Each gets its input ready made, and is timed from its start until live."""

import json
import os
import shutil
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from bench import tools
from bench.cloud import PATIENCE_SECONDS, Cloud
from bench.floor import create_function
from bench.results import BenchError, Json
from bench.workload import ALIAS, Build, Stack, new_build

CDK, SAM = "cdk deploy --hotswap", "sam sync --code"


class Peer(ABC):
    name: str

    def __init__(self, cloud: Cloud, functions: list[str]) -> None:
        self.cloud = cloud
        self.functions = functions
        #: Its home and working folder.
        self.folder = cloud.folder / type(self).__name__
        self.folder.mkdir()
        #: Those of the last run.
        self.limited_calls: list[Json] = []
        self.window = cloud.watch()

    @abstractmethod
    def prepare(self, build: Build) -> Callable[[], object]:
        """Writes the tool's input, and answers the work to be timed."""

    def swap(self) -> float:
        build = new_build()
        work = self.prepare(build)
        self.cloud.rest()
        window = self.window = self.cloud.watch()
        work()
        seconds = window.live_after(self.functions, check=self._moved_nothing)
        self.limited_calls = window.limited_calls(seconds)
        self.cloud.expect(self.functions, build.label)
        return seconds

    def _moved_nothing(self) -> None:
        raise BenchError(f"{self.name} ended without moving each alias")

    @property
    def environment(self) -> dict[str, str]:
        return self.cloud.environment | {
            "PATH": os.pathsep.join([str(self.folder), str(tools.node().parent), os.defpath]),
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "LANG": "C.UTF-8",
            "AWS_ENDPOINT_URL_S3": self.cloud.endpoint,
            "CDK_S3_FORCE_PATH_STYLE": "true",
            "CDK_DISABLE_CLI_TELEMETRY": "true",
            "CDK_DISABLE_VERSION_CHECK": "true",
            "SAM_CLI_TELEMETRY": "0",
        }

    def run(self, *command: str | Path) -> str:
        ran = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            input="y\n",  # SAM asks whether this is a development stack.
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        if ran.returncode != 0:
            raise BenchError(f"{self.name} failed:\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}")
        return ran.stdout

    def write(self, name: str, content: Json | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def create_stack(self, name: str, template: Callable[[str, str, Build], Json]) -> None:
        """Makes the bucket of that name, and the stack with code from there."""
        build, s3 = new_build(), self.cloud.s3
        s3.create_bucket(Bucket=name)
        s3.put_object(Bucket=name, Key="first.zip", Body=build.package)
        s3.put_object(
            Bucket=name, Key="t.json", Body=json.dumps(template(name, "first.zip", build))
        )
        stacks = self.cloud.client("cloudformation")
        stacks.create_stack(
            StackName=name,
            TemplateURL=f"{self.cloud.endpoint}/{name}/t.json",
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
        pace = {"Delay": 0.2, "MaxAttempts": PATIENCE_SECONDS * 5}
        stacks.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig=pace)


class Cdk(Peer):
    """From a ready assembly with a zipped asset and no roles to assume: its least possible work."""

    name = CDK

    def __init__(self, cloud: Cloud, size: int = 1) -> None:
        self._stack = Stack("by-cdk", size)
        super().__init__(cloud, self._stack.functions)
        self._command = tools.installed("aws-cdk") / "node_modules" / ".bin" / "cdk"
        self.create_stack(self._stack.name, self._stack.template)

    def prepare(self, build: Build) -> Callable[[], object]:
        name, key = self._stack.name, f"{build.digest}.zip"
        files = {
            build.digest: (key, build.package),
            build.label: (
                f"{build.label}.json",
                json.dumps(self._stack.template(name, key, build)).encode(),
            ),
        }
        assets = {}
        for asset, (file, content) in files.items():
            self.write(f"out/{file}", content)
            assets[asset] = {
                "source": {"path": file, "packaging": "file"},
                "destinations": {"here": {"bucketName": name, "objectKey": file}},
            }
        template = files[build.label][0]
        artifacts = {
            "assets": {"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}},
            name: {
                "type": "aws:cloudformation:stack",
                "environment": "aws://000000000000/us-east-1",
                "properties": {
                    "templateFile": template,
                    "stackTemplateAssetObjectUrl": f"s3://{name}/{template}",
                },
                "dependencies": ["assets"],
            },
        }
        self.write("out/assets.json", {"version": "55.0.0", "files": assets})
        self.write("out/manifest.json", {"version": "55.0.0", "artifacts": artifacts})
        flags = ["--hotswap", "--no-notices", "--require-approval", "never"]
        return lambda: self.run(self._command, "deploy", "--app", "out", *flags)


class Sam(Peer):
    """From a zip, so that it builds nothing."""

    name = SAM
    _STACK = Stack("by-sam")

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud, self._STACK.functions)
        self._command = tools.installed("aws-sam-cli") / "bin" / "sam"
        self.write(".aws-sam/metadata.json", {"lastVersionCheck": time.time()})
        self.write("template.json", self._STACK.sam_template("code.zip"))
        self.create_stack(
            self._STACK.name,
            lambda bucket, key, _: self._STACK.sam_template(f"s3://{bucket}/{key}"),
        )

    def prepare(self, build: Build) -> Callable[[], object]:
        self.write("code.zip", build.package)
        name = self._STACK.name
        flags = ["--code", "--no-watch", "--no-dependency-layer", "--template", "template.json"]
        return lambda: self.run(
            self._command, "sync", *flags, "--stack-name", name, "--s3-bucket", name
        )


class AwsCli(Peer):
    name = "AWS CLI"

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud, ["by-cli"])
        self._command = tools.installed("awscli") / "bin" / "aws"
        create_function(cloud, self.functions[0])

    def prepare(self, build: Build) -> Callable[[], object]:
        package = self.write("code.zip", build.package)

        def aws(*arguments: str) -> str:
            function = ["--function-name", self.functions[0]]
            return self.run(self._command, "lambda", *arguments, *function)

        def work() -> None:
            updated = aws("update-function-code", "--publish", "--zip-file", f"fileb://{package}")
            aws("wait", "function-updated-v2")
            version = json.loads(updated)["Version"]
            aws("update-alias", "--name", ALIAS, "--function-version", version)

        return work


class CargoLambda(Peer):
    """It takes only a native program, so the function's source goes along beside an unused one."""

    name = "cargo lambda deploy"

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud, ["by-cargo-lambda"])
        create_function(cloud, self.functions[0])
        shutil.copy(shutil.which("true") or "/bin/true", self.folder / "bootstrap")
        # It asks Cargo about the workspace. The answer is ready made too.
        workspace = {
            "version": 1,
            "packages": [],
            "workspace_members": [],
            "workspace_root": str(self.folder),
            "target_directory": str(self.folder),
        }
        self.write("cargo", f"#!/bin/sh\necho '{json.dumps(workspace)}'\n".encode()).chmod(0o755)

    def prepare(self, build: Build) -> Callable[[], object]:
        self.write("index.py", build.source.encode())
        flags = ["--binary-path", "bootstrap", "--include", "index.py", "--alias", ALIAS]
        flags += ["--endpoint-url", self.cloud.endpoint]
        return lambda: self.run(tools.cargo_lambda(), "lambda", "deploy", *flags, *self.functions)
