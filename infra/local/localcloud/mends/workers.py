"""Function processes finish the invocation that they are serving, and answer without delay."""

from collections.abc import Callable
from typing import Any

from ministack.core import lambda_runtime

from localcloud.patching import Json, Original, later, wrap


def _latest_pool(config: Json) -> str:
    # Each state of `$LATEST` has a pool, so that old and new code never share a process.
    return f"$LATEST-{config['RevisionId']}"


def _retire(name: str, doomed: Callable[[str, str, str], bool]) -> None:
    """Takes a function's pools out of service, chosen by account, region and qualifier."""
    with lambda_runtime._lock:
        retired = []
        for key in list(lambda_runtime._workers):
            account, region, function, qualifier = key.split(":")
            if function == name and doomed(account, region, qualifier):
                retired += lambda_runtime._workers.pop(key)
        for worker in retired:
            worker.retired = True
        idle = [worker for worker in retired if not worker.in_use]
    if idle:
        later(0, lambda: lambda_runtime.kill_workers(idle))


def retire_stale(config: Json) -> None:
    """Retires the processes that run an earlier state of `$LATEST` than `config`."""
    _, _, _, region, account, *_ = config["FunctionArn"].split(":")
    current = _latest_pool(config)
    _retire(
        config["FunctionName"],
        lambda a, r, q: (a, r) == (account, region) and q.startswith("$LATEST") and q != current,
    )


def _invalidate(
    _original: Original,
    name: str,
    qualifier: str | None = None,
    account: str | None = None,
    region: str | None = None,
) -> None:
    _retire(name, lambda a, r, q: (account or a, region or r, qualifier or q) == (a, r, q))


def _acquire(
    original: Original, name: str, config: Json, code: bytes, qualifier: str = "$LATEST"
) -> Any:
    return original(
        name, config, code, _latest_pool(config) if qualifier == "$LATEST" else qualifier
    )


def _release(original: Original, worker: Any) -> None:
    original(worker)
    if getattr(worker, "retired", False):
        later(0, worker.kill)


def _drain_briefly(original: Original, worker: Any, first_line_wait: float = 0.005) -> Any:
    # MiniStack holds every reply for 50 ms in case the function has printed something.
    return original(worker, first_line_wait)


def _runtime_api(original: Original, *args: Any) -> Any:
    handler = original(*args)
    # An event's headers and body are written apart, which otherwise costs 40 ms.
    handler.disable_nagle_algorithm = True
    return handler


def install() -> None:
    wrap(lambda_runtime, "invalidate_worker")(_invalidate)
    wrap(lambda_runtime, "acquire_worker")(_acquire)
    wrap(lambda_runtime, "release_worker")(_release)
    wrap(lambda_runtime.Worker, "_drain_stderr_bounded")(_drain_briefly)
    wrap(lambda_runtime.ProvidedWorker, "_build_handler_class")(_runtime_api)
