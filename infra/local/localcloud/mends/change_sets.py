"""Change sets respect the stack's status, take a moment, are safe to retry, and list everything."""

import asyncio
from typing import Any

from ministack.services import cloudformation
from ministack.services.cloudformation import changesets, engine, handlers, helpers

from localcloud import pace, wire
from localcloud.mends import stack_outputs
from localcloud.patching import Json, Original, Reply, wrap

_UPDATABLE = (
    "CREATE_COMPLETE",
    "CREATE_FAILED",
    "IMPORT_COMPLETE",
    "IMPORT_ROLLBACK_COMPLETE",
    "UPDATE_COMPLETE",
    "UPDATE_FAILED",
    "UPDATE_ROLLBACK_COMPLETE",
)


def _invalid(message: str) -> Reply:
    return wire.query_error(400, "ValidationError", message)


def _not_updatable(stack: Json) -> Reply:
    status = stack["StackStatus"]
    return _invalid(f"Stack:{stack['StackId']} is in {status} state and can not be updated.")


def _refusal(stack: Json | None, kind: str, name: str) -> Reply | None:
    if stack is None or stack["StackStatus"] == "DELETE_COMPLETE":
        return None
    if stack["StackStatus"] == "REVIEW_IN_PROGRESS":
        return (
            _invalid(f"Stack [{stack['StackName']}] does not exist") if kind == "UPDATE" else None
        )
    if kind == "CREATE":
        return _invalid(
            f"Stack [{stack['StackName']}] already exists and cannot be created again "
            f"with the changeSet [{name}]."
        )
    return None if stack["StackStatus"] in _UPDATABLE else _not_updatable(stack)


def _created(change_set: Json) -> Any:
    ids = f"<Id>{change_set['ChangeSetId']}</Id><StackId>{change_set['StackId']}</StackId>"
    result = f"<CreateChangeSetResult>{ids}</CreateChangeSetResult>"
    return helpers._xml(200, "CreateChangeSetResponse", result)


def requested(params: Json) -> Any:
    """The record of the change set that a request names, or None if there is no such record."""
    names = helpers._p(params, "ChangeSetName"), helpers._p(params, "StackName")
    return changesets._find_change_set(*names)[1]


def has_unlisted_changes(stack: Json, change_set: Json) -> bool:
    """Whether a change set that lists no resource still has something to do."""
    if stack_outputs.are_stale(stack):
        return True
    outputs = change_set["_template"].get("Outputs", {})
    old, new = stack["_resolved_params"], change_set["_resolved_params"]
    return bool(outputs != stack["_template"].get("Outputs", {})) or any(
        old.get(name) != new.get(name) for name, _ in engine._intrinsic_references(outputs)
    )


def _create(original: Original, params: Json) -> Any:
    name, token = helpers._p(params, "ChangeSetName"), helpers._p(params, "ClientToken")
    kind = helpers._p(params, "ChangeSetType", "UPDATE")
    stack = handlers._resolve_stack(helpers._p(params, "StackName"))
    if stack and stack["StackStatus"] != "DELETE_COMPLETE":
        params = {**params, "StackName": [stack["StackName"]]}
        _, earlier = changesets._find_change_set(name, stack["StackName"])
        if earlier and token and earlier.get("_client_token") == token:
            return _created(earlier)
    if refusal := _refusal(stack, kind, name):
        return refusal

    if stack and stack["StackStatus"] == "REVIEW_IN_PROGRESS" and kind == "CREATE":
        # MiniStack would make a second stack; to the empty one, an update adds the same things.
        params["ChangeSetType"] = ["UPDATE"]
        on_failure = params.pop("OnStackFailure", [""])[0]
    else:
        on_failure = helpers._p(params, "OnStackFailure")
    reply = original(params)
    if reply[0] != 200:
        return reply

    change_set = requested(params)
    change_set.update(
        ChangeSetType=kind,
        OnStackFailure=on_failure,
        _client_token=token,
        _role=helpers._p(params, "RoleARN"),
    )
    for parameter in change_set["Parameters"]:
        if change_set["_resolved_params"][parameter["ParameterKey"]]["NoEcho"]:
            parameter["ParameterValue"] = "****"
    nothing_to_do = "didn't contain changes" in change_set["StatusReason"]
    if stack and nothing_to_do and has_unlisted_changes(stack, change_set):
        change_set.update(Status="CREATE_COMPLETE", ExecutionStatus="AVAILABLE", StatusReason="")
    _hold(change_set)
    return reply


def _hold(change_set: Json) -> None:
    """Keeps the outcome back for a moment, so that a client has to poll as it must on AWS."""
    waiting = {"Status": "CREATE_IN_PROGRESS", "ExecutionStatus": "UNAVAILABLE", "StatusReason": ""}
    outcome = {key: change_set[key] for key in waiting}
    change_set.update(waiting)
    stack = cloudformation._stacks[change_set["StackName"]]
    last_updated = stack["LastUpdatedTime"]

    def reveal() -> None:
        change_set.update(outcome)
        if outcome["ExecutionStatus"] == "AVAILABLE" and stack["LastUpdatedTime"] != last_updated:
            change_set["ExecutionStatus"] = "OBSOLETE"

    asyncio.get_running_loop().call_later(pace.current.change_set_seconds, reveal)


def _execute(original: Original, params: Json) -> Any:
    arn, change_set = changesets._find_change_set(
        helpers._p(params, "ChangeSetName"), helpers._p(params, "StackName")
    )
    stack = change_set and cloudformation._stacks.get(change_set["StackName"])
    if not stack:
        return original(params)
    token = helpers._p(params, "ClientRequestToken")
    executed_with = stack.setdefault("_execute_tokens", {})
    if token and executed_with.get(token) == arn:
        return helpers._xml(200, "ExecuteChangeSetResponse", "<ExecuteChangeSetResult/>")
    if token and token in executed_with:
        message = f"ClientRequestToken {token} was already used for another operation"
        return wire.query_error(400, "TokenAlreadyExistsException", message)
    if change_set["Status"] != "CREATE_COMPLETE":
        message = (
            f"ChangeSet [{arn}] cannot be executed in its current status of "
            f"[{change_set['Status']}]"
        )
        return wire.query_error(400, "InvalidChangeSetStatus", message)
    ready = stack["StackStatus"] in (*_UPDATABLE, "REVIEW_IN_PROGRESS")
    if change_set["ExecutionStatus"] == "AVAILABLE" and not ready:
        return _not_updatable(stack)
    reply = original(params)
    if reply[0] == 200:
        executed_with[token] = stack["ChangeSetId"] = arn
        if change_set["_role"]:
            stack["RoleARN"] = change_set["_role"]
    return reply


def _find(original: Original, name: str, stack_name: str = "") -> Any:
    stack = handlers._resolve_stack(stack_name)
    return original(name, stack["StackName"] if stack else stack_name)


def _comparable(original: Original, template: Json, parameters: Json, *args: Any) -> Any:
    """The resources as they are compared: without those switched off, and with what they use."""
    resolved = original(template, parameters, *args)
    if not resolved:
        return resolved
    conditions = engine._evaluate_conditions(template, parameters)
    written = template.get("Resources", {})
    resources = {}
    for logical_id, resource in resolved["Resources"].items():
        if not conditions.get(resource.get("Condition"), True):
            continue
        properties = dict(resource["Properties"] or {})
        for key, value in (written[logical_id].get("Properties") or {}).items():
            # MiniStack evaluates attributes of different resources alike, hiding a moved alias.
            used = [str(r) for r in engine._intrinsic_references(value) if r[0] in written]
            if used and key in properties:
                properties[key] = [properties[key], sorted(set(used))]
        resources[logical_id] = {**resource, "Properties": properties}
    return {"Resources": resources}


def install() -> None:
    wrap(handlers._ACTION_HANDLERS, "CreateChangeSet")(_create)
    wrap(handlers._ACTION_HANDLERS, "ExecuteChangeSet")(_execute)
    wrap(changesets, "_find_change_set")(_find)
    wrap(changesets, "_resolve_props_for_diff")(_comparable)
