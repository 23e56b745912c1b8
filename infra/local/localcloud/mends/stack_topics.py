"""A stack remembers its notification topics. Nothing is published to them."""

from typing import Any

from ministack.services.cloudformation import handlers, helpers

from localcloud.mends import change_sets
from localcloud.patching import Json, Original, wrap

KEY = "NotificationARNs"


def _given(params: Json) -> list[str] | None:
    """An empty list removes the topics, and no list keeps them."""
    is_given = any(name.partition(".")[0] == KEY for name in params)
    return helpers._extract_string_members(params, KEY) if is_given else None


def _operate(original: Original, params: Json) -> Any:
    reply = original(params)
    if reply[0] == 200 and (topics := _given(params)) is not None:
        handlers._resolve_stack(helpers._p(params, "StackName"))[KEY] = topics
    return reply


def _propose(original: Original, params: Json) -> Any:
    reply = original(params)
    if reply[0] == 200 and (topics := _given(params)) is not None:
        change_set = change_sets.requested(params)
        change_set["_topics"] = topics
        differ = set(topics) != set(handlers._resolve_stack(change_set["StackId"]).get(KEY, []))
        if differ and "didn't contain changes" in change_set["StatusReason"]:
            change_set.update(
                Status="CREATE_COMPLETE", ExecutionStatus="AVAILABLE", StatusReason=""
            )
    return reply


def _execute(original: Original, params: Json) -> Any:
    change_set = change_sets.requested(params)
    reply = original(params)
    if reply[0] == 200 and "_topics" in change_set:
        handlers._resolve_stack(change_set["StackId"])[KEY] = change_set["_topics"]
    return reply


def install() -> None:
    actions = handlers._ACTION_HANDLERS
    wrap(actions, "CreateStack")(_operate)
    wrap(actions, "UpdateStack")(_operate)
    wrap(actions, "CreateChangeSet")(_propose)
    wrap(actions, "ExecuteChangeSet")(_execute)
