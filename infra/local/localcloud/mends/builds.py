"""CodeBuild runs a build's commands on the host, and says on the bus how it ended."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from typing import Any

import yaml
from ministack.core import iam_actions
from ministack.services import codebuild

from localcloud import build_runner, bus, calls, sandboxes, wire
from localcloud.patching import Json, Original, Reply, later, wrap

_PHASES = ("install", "pre_build", "build", "post_build")
_TOKEN_SECONDS = 300
_OVERRIDES = {
    "imageOverride": "image",
    "environmentTypeOverride": "type",
    "computeTypeOverride": "computeType",
    "registryCredentialOverride": "registryCredential",
    "imagePullCredentialsTypeOverride": "imagePullCredentialsType",
}

#: What finds the host's tools. The launcher hands it over, as the emulator's `HOME` is not its own.
_HOST_VARIABLES: dict[str, str] = {}
_LOCK = threading.RLock()
#: By build id, while they run.
_RUNNERS: dict[str, subprocess.Popen[bytes]] = {}


@dataclass(frozen=True)
class _Start:
    time: float
    request: Json
    build: Json


#: By the project's ARN and the idempotency token.
_STARTS: dict[tuple[str, str], _Start] = {}


def _answer(**members: Any) -> Reply:
    return 200, {"Content-Type": "application/x-amz-json-1.1"}, json.dumps(members).encode()


def _invalid(message: str) -> Reply:
    return wire.json_error(400, "InvalidInputException", message)


def _start(original: Original, request: Json) -> Reply:
    project = codebuild._projects.get(request.get("projectName", ""))
    if project is None:
        refusal: Reply = original(request)
        return refusal
    variables = request.get("environmentVariablesOverride", [])
    if any(variable["name"].startswith("CODEBUILD_") for variable in variables):
        return _invalid("No user environment variables can start with CODEBUILD_")
    token = (project["arn"], request.get("idempotencyToken", ""))
    with _LOCK:
        earlier = _STARTS.get(token)
        if earlier and time.monotonic() - earlier.time < _TOKEN_SECONDS:
            if earlier.request != request:
                return _invalid("Parameter mismatch: the idempotency token has been used")
            return _answer(build=earlier.build)
        build = _new_build(project, request)
        codebuild._builds[build["id"]] = build
        if token[1]:
            _STARTS[token] = _Start(time.monotonic(), request, build)
        later(0, lambda: _run(build))
        return _answer(build=build)


def _new_build(project: Json, request: Json) -> Json:
    build: Json = codebuild._make_build_record(project, codebuild._build_id(project["name"]))
    del build["endTime"]
    environment = build["environment"] | {
        member: request[override] for override, member in _OVERRIDES.items() if override in request
    }
    variables = [
        *environment.get("environmentVariables", []),
        *request.get("environmentVariablesOverride", []),
    ]
    by_name = {variable["name"]: {"type": "PLAINTEXT"} | variable for variable in variables}
    buildspec = request.get("buildspecOverride", build["source"].get("buildspec", ""))
    return build | {
        "buildStatus": "IN_PROGRESS",
        "buildComplete": False,
        "currentPhase": "BUILD",
        "phases": [{"phaseType": "BUILD", "startTime": build["startTime"]}],
        "source": build["source"] | {"buildspec": buildspec},
        "environment": environment | {"environmentVariables": list(by_name.values())},
        "timeoutInMinutes": request.get("timeoutInMinutesOverride", build["timeoutInMinutes"]),
    }


def _launch(build: Json) -> subprocess.Popen[bytes]:
    buildspec = yaml.safe_load(build["source"]["buildspec"])
    phases = [buildspec["phases"].get(phase, {}) for phase in _PHASES]
    commands = [command for phase in phases for command in phase.get("commands", [])]
    variables = {
        **buildspec.get("env", {}).get("variables", {}),
        **{it["name"]: it["value"] for it in build["environment"]["environmentVariables"]},
        "CODEBUILD_BUILD_ID": build["id"],
        "CODEBUILD_BUILD_ARN": build["arn"],
    }
    # Commands share one shell, and the first that fails ends the build.
    script = "".join(f"eval {shlex.quote(command)} || exit\n" for command in commands)
    return subprocess.Popen(
        [sys.executable, "-I", build_runner.__file__, script],
        env=_HOST_VARIABLES | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def _run(build: Json) -> None:
    with _LOCK:
        if build["buildComplete"]:
            return
        _announce(build)
        try:
            runner = _RUNNERS[build["id"]] = _launch(build)
        except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, OSError) as error:
            _finish(build, "FAILED", "YAML_FILE_ERROR", f"The buildspec cannot be run: {error!r}")
            return
    later(build["timeoutInMinutes"] * 60, lambda: _finish(build, "TIMED_OUT"))
    assert runner.stdout
    with runner.stdout as output:
        for line in output:
            text = line.decode(errors="replace").rstrip("\r\n")
            sandboxes.LOGS.append({"function": build["projectName"], "line": text})
    if runner.wait() == 0:
        _finish(build, "SUCCEEDED")
    else:
        _finish(build, "FAILED", "COMMAND_EXECUTION_ERROR", "Error while executing command")


def _finish(build: Json, status: str, code: str = "", message: str = "") -> None:
    """The first outcome stands: a stopped build's commands fail afterwards."""
    with _LOCK:
        if build["buildComplete"]:
            return
        runner = _RUNNERS.pop(build["id"], None)
        if runner and runner.stdin:
            runner.stdin.close()
        now = int(time.time())
        contexts = [{"statusCode": code, "message": message}]
        build["phases"][0] |= {"phaseStatus": status, "endTime": now, "contexts": contexts}
        build |= {
            "buildStatus": status,
            "buildComplete": True,
            "currentPhase": "COMPLETED",
            "endTime": now,
        }
        _announce(build)


def _announce(build: Json) -> None:
    environment, status = build["environment"], build["buildStatus"]
    detail = {
        "build-status": "FAILED" if status == "TIMED_OUT" else status,
        "project-name": build["projectName"],
        "build-id": build["arn"],
        "current-phase": build["currentPhase"],
        "version": "1",
        "additional-information": {
            "build-complete": build["buildComplete"],
            "environment": {
                "image": environment.get("image"),
                "type": environment.get("type"),
                "environment-variables": environment["environmentVariables"],
            },
        },
    }
    kind, match = "CodeBuild Build State Change", ("build", build["projectName"])
    bus.publish("aws.codebuild", kind, build["arn"], detail, fault_match=match)


def _find(id_or_arn: str) -> Json | None:
    build: Json | None = codebuild._builds.get(id_or_arn.rpartition(":build/")[2])
    return build


def _get(_original: Original, request: Json) -> Reply:
    with _LOCK:
        found = {name: _find(name) for name in request.get("ids", [])}
        return _answer(
            builds=[build for build in found.values() if build],
            buildsNotFound=[name for name, build in found.items() if not build],
        )


def _stop(_original: Original, request: Json) -> Reply:
    with _LOCK:
        build = _find(request.get("id", ""))
        if build is None:
            return wire.json_error(400, "ResourceNotFoundException", "Build not found")
        _finish(build, "STOPPED")
        return _answer(build=build)


def _resource(original: Original, service: str, *request: Any) -> Any:
    """IAM checks a call about a build against the build's project."""
    call = calls.CURRENT.get()
    if service == "codebuild" and call and call.operation in ("BatchGetBuilds", "StopBuild"):
        *_, region, account = request
        return f"arn:aws:codebuild:{region}:{account}:project/{call.resource}"
    return original(service, *request)


def install() -> None:
    _HOST_VARIABLES.update(json.loads(os.environ.pop("LOCALCLOUD_BUILD_VARIABLES")))
    wrap(codebuild, "_start_build")(_start)
    wrap(codebuild, "_batch_get_builds")(_get)
    wrap(codebuild, "_stop_build")(_stop)
    wrap(iam_actions, "extract_resource_arn")(_resource)
