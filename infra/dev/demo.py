"""`make demo`: four uploads to S3 and a rollback, and what hotdrop makes of each."""

import io
import json
import os
import sys
import textwrap
import time
import zipfile
from typing import Any

from sandbox import PROJECT, Sandbox, installed

TARGET = "stacks/hello"
TEMPLATE = (PROJECT / "infra" / "examples" / "hello" / "template.yaml").read_text()
NEW_CODE = 'def handler(event, context):\n    return {"greeting": "hello again"}\n'
BROKEN_CODE = 'def handler(event, context):\n    return {"greeting": helo}\n'
QUEUE = "  Inbox:\n    Type: AWS::SQS::Queue\n\nOutputs:"
PATIENCE_SECONDS = 120
STRONG, FAINT, RED, GREEN, YELLOW = 1, 2, 31, 32, 33


def paint(style: int, text: str) -> str:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{style}m{text}\x1b[0m" if coloured else text


def report(label: str, text: str) -> None:
    print(f"  {paint(FAINT, f'{label:8}')} {text}", flush=True)


def zipped(source: str) -> bytes:
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("index.py", source)
    return package.getvalue()


def outcome_of(sandbox: Sandbox, s3: Any, version: str) -> Any:
    """Follows a drop as an uploader would, through the status that the deployer publishes."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < give_up:
        try:
            found = s3.get_object(Bucket=sandbox.outputs["DropBucket"], Key=f"status/{TARGET}.json")
            for deployment in json.load(found["Body"])["recent"]:
                carries_it = any(drop["version_id"] == version for drop in deployment["drops"])
                if carries_it and deployment["finished_at"]:
                    return deployment
        except s3.exceptions.NoSuchKey:
            pass
        time.sleep(0.02)
    raise SystemExit("the deployment did not end")


def upload(sandbox: Sandbox, key: str, body: bytes, ending: str = "succeeded") -> None:
    report("upload", f"{TARGET}/{key}")
    s3 = sandbox.client("s3")
    start = time.monotonic()
    written = s3.put_object(Bucket=sandbox.outputs["DropBucket"], Key=f"{TARGET}/{key}", Body=body)
    show(sandbox, outcome_of(sandbox, s3, written["VersionId"]), start, ending)


def show(sandbox: Sandbox, deployment: Any, start: float, ending: str = "succeeded") -> None:
    seconds = time.monotonic() - start
    if deployment["state"] != ending:
        raise SystemExit(f"the deployment ended as {deployment['state']}: {deployment['error']}")
    route = deployment["route"].replace("_", " ")
    route = paint(GREEN if route == "hotswap" else YELLOW, route)
    if ending == "succeeded":
        report("route", f"{route}, live after {seconds:.1f} s")
    else:
        report("route", f"{route}, {paint(RED, 'undone')} after {seconds:.1f} s")
        cause = deployment["error"]["message"].splitlines()[0]
        report("why", textwrap.fill(cause, 68).replace("\n", "\n" + " " * 11))
    alias = sandbox.hotdrop("outputs", TARGET)["outputs"]["Greeter"]
    report(
        "returns", sandbox.client("lambda").invoke(FunctionName=alias)["Payload"].read().decode()
    )


def step(title: str) -> None:
    print(f"\n{paint(STRONG, title)}")


def main() -> None:
    print("Starting the local cloud, and installing hotdrop in it ...", flush=True)
    with installed() as sandbox:
        sandbox.apply_policy({TARGET: {"probes": {"Greeter": {}}}})
        step("1. A new stack")
        upload(sandbox, "template.yaml", TEMPLATE.encode())
        step("2. New code")
        upload(sandbox, "code/Greeter.zip", zipped(NEW_CODE))
        step("3. Broken code: a test call (the probe) stops it before any caller sees it")
        upload(sandbox, "code/Greeter.zip", zipped(BROKEN_CODE), "rolled_back")
        step("4. Back to the first release")
        report("run", "hotdrop rollback hello")
        start = time.monotonic()
        show(sandbox, sandbox.hotdrop("rollback", TARGET), start)
        step("5. A new queue, which only CloudFormation can add")
        upload(sandbox, "template.yaml", TEMPLATE.replace("Outputs:", QUEUE).encode())
    print("\nThese are an emulator's times: on AWS a change set takes about a minute.")
    print("The local cloud has been removed.")


if __name__ == "__main__":
    main()
