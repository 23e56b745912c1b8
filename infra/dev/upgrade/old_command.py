"""Runs the old command against whichever build serves.

Finishing the work under way has already run `settle`, `cancel` and `approve`.
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sandbox import Sandbox, expect
from target import Target


def check_everyday_commands(stack: Target) -> None:
    """The stack must have served the build `a` first, and serve `b` now."""
    first_release = min(stack.run("history")["deployments"], key=lambda one: one["started_at"])
    with tempfile.TemporaryDirectory() as folder:
        template = Path(folder) / "template.json"
        template.write_text(json.dumps(stack.app("c")))
        arguments = (str(template), "--target", stack.key)
        plan = stack.sandbox.hotdrop("plan", *arguments)
        changed = {change["logical_id"] for change in plan["changes"]}
        expect("plan", (plan["route"], "Api" in changed, stack.serves()), ("hotswap", True, "b"))
        pushed = stack.sandbox.hotdrop("push", *arguments)
        expect("push", (pushed["route"], stack.serves()), ("hotswap", "c"))
    expect("status", stack.run("status")["release"], pushed["release"])

    stack.run("rollback", "--to", first_release["release"])
    expect("rollback to the first release", stack.serves(), "a")
    alias = stack.run("outputs")["outputs"]["Api"]
    expect("outputs", alias.rpartition(":function:")[2], f"{stack.function_name}:live")
    refusal = stack.run("cancel", exit_code=1)["error"]["code"]
    expect("cancel with nothing under way", refusal, "nothing_to_cancel")
    _check_drift(stack)


def _check_drift(stack: Target) -> None:
    stack.edit_function(MemorySize=256)
    drifted = stack.run("drift", exit_code=1)["drifted"]
    found = [(one["logical_id"], one["properties"]) for one in drifted]
    expect("drift", found, [("Api", ["MemorySize"])])
    stack.run("drift", "--repair")
    functions = stack.sandbox.client("lambda")
    memory = functions.get_function_configuration(FunctionName=stack.function_name)["MemorySize"]
    expect("drift --repair", memory, 128)


def check_all_is_well(sandbox: Sandbox, stacks: Sequence[Target]) -> None:
    listed = {status["target"] for status in sandbox.hotdrop("status")["targets"]}
    expect("missing from the status", [one.key for one in stacks if one.key not in listed], [])
    expect("drifted", [found for one in stacks for found in one.run("drift")["drifted"]], [])
    expect("doctor", sandbox.hotdrop("doctor")["healthy"], True)
