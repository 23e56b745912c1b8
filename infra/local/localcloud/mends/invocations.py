"""Every trigger reaches the right version, with its alias's retries and failure destination."""

import json
import threading
import time
from contextvars import ContextVar
from typing import Any

from ministack.services import eventbridge, lambda_svc

from localcloud.mends import aliases, function_updates
from localcloud.patching import Json, Original, wrap

POLL_SECONDS = 0.08

#: Where the thread that runs an Invoke call leaves the version that it chose.
_EXECUTED: ContextVar[list[str]] = ContextVar("executed")


def _addressed(record: Json) -> tuple[Json | None, str | None]:
    """The function and qualifier that the invoker named."""
    arn = record.get("config", record)["FunctionArn"]
    _, _, _, region, account, _, name, *qualifier = arn.split(":")
    return lambda_svc._functions.get_scoped(account, region, name), next(iter(qualifier), None)


def _execute(original: Original, record: Json, event: Any) -> Any:
    """Picks the version at the last moment, so that a retry follows an alias that has moved."""
    function, qualifier = _addressed(record)
    config = record.get("config", record)
    if function is None:
        return {"error": True, "body": {"errorType": "ResourceNotFoundException"}}
    alias = function["aliases"].get(qualifier)
    version = aliases.choose_version(alias) if alias else qualifier or "$LATEST"
    chosen = function.get("serving") if version == "$LATEST" else function["versions"].get(version)
    if chosen is None:
        return {"error": True, "body": {"errorType": "ResourceNotFoundException"}}
    _EXECUTED.get([]).append(version)
    resolved = {
        "config": {**chosen["config"], "FunctionArn": config["FunctionArn"]},
        "code_zip": chosen["code_zip"],
        "concurrency": function["concurrency"],
    }
    return original(resolved, event)


async def _invoke(
    original: Original,
    name: str,
    event: Any,
    headers: Json,
    path_qualifier: str | None = None,
    query_params: Json | None = None,
) -> Any:
    qualifier = lambda_svc._qualifier_from_path_or_query(path_qualifier, query_params)
    _, config = lambda_svc._get_func_record_for_qualifier(name, qualifier)
    if config and config["State"] != "Active":
        return function_updates.not_active(config)
    executed: list[str] = []
    _EXECUTED.set(executed)
    reply = await original(name, event, headers, path_qualifier, query_params)
    if reply[0] == 200 and executed:
        reply[1]["X-Amz-Executed-Version"] = executed[0]
    return reply


def _invoke_async(original: Original, record: Json, event: Any) -> None:
    function, qualifier = _addressed(record)
    by_qualifier = function["event_invoke_configs"] if function else {}
    if qualifier in (None, "$LATEST"):
        settings = by_qualifier.get("$LATEST") or by_qualifier.get("")
    else:
        settings = by_qualifier.get(qualifier)
    original({"config": record["config"], "event_invoke_config": settings}, event)


def _invoke_rule_target(original: Original, arn: str, payload: str) -> None:
    """EventBridge invokes asynchronously, so a function that fails is tried again."""
    record, _, _ = lambda_svc._get_func_record_for_ref(arn)
    if record is None:
        original(arn, payload)
    else:
        lambda_svc.invoke_async_with_retry(record, json.loads(payload))


def _wake_poller() -> None:
    # Left alone, it looks for delayed and retried messages once a second.
    while True:
        time.sleep(POLL_SECONDS)
        if lambda_svc._esms.has_any():
            lambda_svc._esm_wake.set()


def install() -> None:
    wrap(lambda_svc, "_execute_function")(_execute)
    wrap(lambda_svc, "_invoke")(_invoke)
    wrap(lambda_svc, "invoke_async_with_retry")(_invoke_async)
    wrap(eventbridge, "_dispatch_to_lambda")(_invoke_rule_target)
    lambda_svc._ESM_BACKOFF_SECONDS = POLL_SECONDS
    lambda_svc._ESM_IDLE_WAKE_GAP_SECONDS = 0.01
    threading.Thread(target=_wake_poller, daemon=True).start()
