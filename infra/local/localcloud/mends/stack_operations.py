"""Stack operations last a moment, one at a time, and can be cancelled, slowed or made to stick."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from ministack.services import cloudformation
from ministack.services.cloudformation import handlers, helpers, stacks

from localcloud import faults, wire
from localcloud.mends.stack_events import announce
from localcloud.patching import Json, Original, wrap

OPERATION_SECONDS = 0.3

#: A deletion is accepted in these, and waits its turn.
_BEING_CREATED = ("CREATE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS")


async def _take_time(stack: Json) -> None:
    """Holds the stack in its status before any resource is touched."""
    if "ParentId" in stack:
        return
    slow = faults.on_call("slow_stack")
    end = time.monotonic() + (slow["seconds"] if slow else OPERATION_SECONDS)
    while time.monotonic() < end and not stack.get("_cancel_requested"):
        await asyncio.sleep(0.02)


async def _deploy(
    original: Original,
    name: str,
    arn: str,
    template: Json,
    parameters: Json,
    *args: Any,
    **how: Any,
) -> None:
    stack = cloudformation._stacks[name]
    await _take_time(stack)
    if stack.pop("_cancel_requested", False):
        stacks.CLIENT_REQUEST_TOKEN.set(stack.pop("_cancel_token", ""))
        nothing_done = {
            "is_update": True,
            "cancelled": True,
            "previous_stack": how["previous_stack"],
            "template": template,
            "param_values": parameters,
        }
        await stacks._roll_back_operation(name, arn, stack, nothing_done)
        return
    await original(name, arn, template, parameters, *args, **how)
    # A request that came after the last resource must not cancel the next operation.
    stack.pop("_cancel_requested", None)
    if stack["StackStatus"] in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        stack["Description"] = template.get("Description", "")


def _delete(original: Original, name: str, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, None]:
    stack = cloudformation._stacks[name]
    # Announced now and not by the task, so that the caller's next read already shows it.
    if stack["StackStatus"] not in _BEING_CREATED:
        announce(stack, "DELETE_IN_PROGRESS", "User Initiated")

    async def run() -> None:
        while stack["StackStatus"] in _BEING_CREATED:
            await asyncio.sleep(0.02)
        announce(stack, "DELETE_IN_PROGRESS", "User Initiated")
        await _take_time(stack)
        await original(name, *args, **kwargs)

    return run()


def _stick(stack: Json) -> bool:
    """Fails the rollback if a fault rule says so."""
    if "ParentId" in stack or not faults.on_call("fail_rollback"):
        return False
    announce(stack, "UPDATE_ROLLBACK_IN_PROGRESS")
    failed = ", ".join(stack.get("_rollback_failed", {}))
    reason = f"The following resource(s) failed to update: [{failed}]."
    announce(stack, "UPDATE_ROLLBACK_FAILED", reason)
    return True


async def _roll_back(
    original: Original, name: str, arn: str, stack: Json, operation: Json, *args: Any, **kwargs: Any
) -> None:
    if not operation.get("is_update"):
        await original(name, arn, stack, operation, *args, **kwargs)
        return
    previous = operation["previous_stack"]
    # What ContinueUpdateRollback may be told to skip.
    stack["_rollback_failed"] = {
        logical_id: resource
        for logical_id, resource in stack["_resources"].items()
        if logical_id == operation.get("failed_logical_id")
        or resource["Properties"] != previous["_resources"].get(logical_id, resource)["Properties"]
    }
    if _stick(stack):
        stack["_stuck_rollback"] = operation
        return
    del stack["_rollback_failed"]
    await original(name, arn, stack, operation, *args, **kwargs)
    stack["_conditions"] = previous.get("_conditions", {})


def _continue_rollback(
    original: Original, name: str, arn: str, skipped: frozenset[str]
) -> Coroutine[Any, Any, None]:
    stack = cloudformation._stacks[name]
    announce(stack, "UPDATE_ROLLBACK_IN_PROGRESS", "User Initiated")

    async def run() -> None:
        await _take_time(stack)
        if operation := stack.pop("_stuck_rollback", None):
            operation["created"] = [i for i in operation.get("created", []) if i not in skipped]
            if operation.get("failed_logical_id") in skipped:
                operation["failed_update"] = None
            await stacks._roll_back_operation(name, arn, stack, operation)
        elif not _stick(stack):
            await original(name, arn, skipped)

    return run()


def _delete_stack(original: Original, params: Json) -> Any:
    stack = handlers._resolve_stack(helpers._p(params, "StackName"))
    status = stack["StackStatus"] if stack else ""
    if status == "DELETE_IN_PROGRESS":
        return helpers._xml(200, "DeleteStackResponse", "")
    if status.startswith("UPDATE_") and status.endswith("_IN_PROGRESS"):
        message = f"Stack [{stack['StackName']}] cannot be deleted while in status {status}"
        return wire.query_error(400, "ValidationError", message)
    return original(params)


def install() -> None:
    wrap(stacks, "_deploy_stack_async")(_deploy)
    wrap(stacks, "_delete_stack_async")(_delete)
    wrap(stacks, "_roll_back_operation")(_roll_back)
    wrap(stacks, "_continue_update_rollback_async")(_continue_rollback)
    wrap(handlers._ACTION_HANDLERS, "DeleteStack")(_delete_stack)
