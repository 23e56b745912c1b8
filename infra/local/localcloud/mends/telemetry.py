"""Each invocation leaves AWS's metrics and log lines, under the request id that its caller saw."""

import math
import time
import uuid
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ministack import app
from ministack.core import lambda_runtime
from ministack.services import cloudwatch, cloudwatch_logs, lambda_svc

from localcloud import calls
from localcloud.patching import Json, Original, wrap


@dataclass
class _Run:
    """The clock of one invocation, and the log stream of the process that serves it."""

    began: float
    ended: float | None = None
    init_ms: float | None = None
    stream: str | None = None

    def stop(self) -> float:
        """Stops the clock if it still runs, and returns the duration in milliseconds."""
        self.ended = self.ended or time.monotonic()
        return round((self.ended - self.began) * 1000, 2)


_RUN: ContextVar[_Run | None] = ContextVar("run", default=None)
#: The log stream of the process that is starting.
_NEW_STREAM: ContextVar[str | None] = ContextVar("new_stream", default=None)


def _default_group(config: Json) -> str:
    return f"/aws/lambda/{config['FunctionName']}"


def _group(config: Json) -> str:
    return (config.get("LoggingConfig") or {}).get("LogGroup") or _default_group(config)


def _new_stream(config: Json) -> str:
    # Functions can share a custom group, so its streams carry the function's name.
    name = "" if _group(config) == _default_group(config) else config["FunctionName"]
    day = time.strftime("%Y/%m/%d", time.gmtime())
    return f"{day}/{name}[{config['Version']}]{uuid.uuid4().hex}"


def _spawn(original: Original, worker: Any, *args: Any, **kwargs: Any) -> None:
    worker.log_stream = _new_stream(worker.config)
    token, began = _NEW_STREAM.set(worker.log_stream), time.monotonic()
    try:
        original(worker, *args, **kwargs)
    finally:
        _NEW_STREAM.reset(token)
        if run := _RUN.get():
            run.began, run.ended = time.monotonic(), None
            run.init_ms = (run.began - began) * 1000


def _environment(original: Original, config: Json) -> Json:
    # Every kind of worker adds the credentials to its environment, so the names go with them.
    variables: Json = original(config)
    if stream := _NEW_STREAM.get():
        variables["AWS_LAMBDA_LOG_GROUP_NAME"] = _group(config)
        variables["AWS_LAMBDA_LOG_STREAM_NAME"] = stream
    return variables


def _invoke(original: Original, worker: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(worker, *args, **kwargs)
    finally:
        if run := _RUN.get():
            run.stream = getattr(worker, "log_stream", None)


def _stop_clock(original: Original, *args: Any, **kwargs: Any) -> Any:
    """Collecting a function's output and ending its process are not the function's time."""
    if run := _RUN.get():
        run.stop()
    return original(*args, **kwargs)


def _log_lines(config: Json, request_id: str, run: _Run, result: Json) -> list[str]:
    output = result["log"].split("\n") if result.get("log") else []
    error = result.get("body") if result.get("error") else None
    if isinstance(error, dict) and str(error.get("errorMessage", "")) not in result.get("log", ""):
        # A function that did not start, or whose process was ended, could not log the reason.
        output.append(f"[ERROR] {error.get('errorType')}: {error['errorMessage']}")
    report = [
        f"REPORT RequestId: {request_id}",
        f"Duration: {run.stop():.2f} ms",
        f"Billed Duration: {math.ceil(run.stop() + (run.init_ms or 0))} ms",
        f"Memory Size: {config['MemorySize']} MB",
        f"Max Memory Used: {lambda_svc._probe_peak_memory_mb(config)} MB",
    ]
    if run.init_ms is not None:
        report.append(f"Init Duration: {run.init_ms:.2f} ms")
    lines = [
        f"START RequestId: {request_id} Version: {config['Version']}",
        *(line for line in output if line),
        f"END RequestId: {request_id}",
        "\t".join(report) + "\t",
    ]
    return [f"{line}\n" for line in lines]


def _store_log(group: str, stream: str, lines: list[str]) -> None:
    names = {"logGroupName": group, "logStreamName": stream}
    # Each of these two answers with an error, and changes nothing, if the name is taken.
    cloudwatch_logs._create_log_group(names)
    cloudwatch_logs._create_log_stream(names)
    now = int(time.time() * 1000)
    events = [{"timestamp": now, "message": line} for line in lines]
    cloudwatch_logs._put_log_events(names | {"logEvents": events})


def _dimensions(config: Json) -> list[dict[str, str]]:
    name, version = config["FunctionName"], config["Version"]
    resource = config["FunctionArn"].partition(":function:")[2]
    by_resource = {"FunctionName": name, "Resource": resource}
    found = [{}, {"FunctionName": name}, by_resource]
    if resource not in (name, f"{name}:{version}"):
        found.append(by_resource | {"ExecutedVersion": version})
    return found


def _store_metrics(config: Json, started: float, duration_ms: float, failed: bool) -> None:
    for dimensions in _dimensions(config):
        for metric, unit, value in (
            ("Invocations", "Count", 1),
            ("Errors", "Count", failed),
            ("Throttles", "Count", 0),
            ("Duration", "Milliseconds", duration_ms),
        ):
            cloudwatch._store_datum(
                "AWS/Lambda", metric, dimensions, started, unit, value, None, None, None
            )


def _dispatch(
    original: Original, record: Json, config: Json, event: Any, request_id: str, started: float
) -> Json:
    call = calls.CURRENT.get()
    if call and (call.operation, call.resource) == ("Invoke", config["FunctionName"]):
        request_id = call.request_id
    run = _Run(time.monotonic())
    token = _RUN.set(run)
    try:
        result: Json = original(record, config, event, request_id, started)
    finally:
        _RUN.reset(token)
    if result.get("throttle"):
        return result
    lines = _log_lines(config, request_id, run, result)
    # Writing where requests are served keeps these from racing with a client's read.
    soon = app._MAIN_LOOP.call_soon_threadsafe
    soon(_store_log, _group(config), run.stream or _new_stream(config), lines)
    soon(_store_metrics, config, started, run.stop(), bool(result.get("error")))
    return result | {"log": "".join(lines)}


def _count_throttle(
    _original: Original, name: str, duration_ms: float, error: bool, throttle: bool
) -> None:
    # MiniStack reports a throttled Invoke twice, and only the first report has no duration.
    if throttle and not duration_ms:
        cloudwatch.record_metric("AWS/Lambda", "Throttles", 1, "Count", {"FunctionName": name})


def install() -> None:
    wrap(lambda_svc, "_execute_function_dispatch")(_dispatch)
    wrap(lambda_svc, "_emit_lambda_metrics")(_count_throttle)
    wrap(lambda_svc, "_emit_lambda_logs")(lambda *_, **__: None)
    wrap(lambda_runtime, "execution_credentials")(_environment)
    wrap(lambda_runtime, "_signal")(_stop_clock)
    wrap(lambda_runtime.Worker, "_drain_stderr_bounded")(_stop_clock)
    for kind in (lambda_runtime.Worker, lambda_runtime.ProvidedWorker):
        wrap(kind, "_spawn")(_spawn)
        wrap(kind, "invoke")(_invoke)
