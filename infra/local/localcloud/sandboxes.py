"""Knows the processes that run functions: which one signed a call, and what each printed."""

import os
import secrets
import select
import threading
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from queue import Empty, Queue
from subprocess import TimeoutExpired
from typing import IO, Any

from ministack.core import lambda_runtime
from ministack.services import lambda_svc, sts

from localcloud.patching import Json, Original, wrap

LOGS: list[dict[str, str]] = []


@dataclass
class Sandbox:
    """One start of a function's process."""

    function: str
    worker: Any

    def kill(self) -> None:
        process = self.worker._proc
        # MiniStack restarts a dead worker in place, and the new process is not the caller.
        if process is not None and self.worker.sandbox is self:
            process.kill()
            with suppress(TimeoutExpired):
                process.wait(1)


BY_ACCESS_KEY: dict[str, Sandbox] = {}
_STARTING: ContextVar[Sandbox | None] = ContextVar("starting", default=None)


def end_all() -> None:
    """Ends the processes of every function, so that the next invocation of each is cold."""
    for function in lambda_svc._functions.all_values():
        lambda_runtime.invalidate_worker(function["config"]["FunctionName"])


def _record(function: str, line: str) -> None:
    LOGS.append({"function": function, "line": line.rstrip("\r\n")})


class _Output:
    """Moves a process's output from its pipe to `LOGS` and to the queue that MiniStack reads."""

    def __init__(self, function: str, stream: IO[Any], tail: Queue[str]) -> None:
        self._function = function
        self._tail = tail
        self._descriptor = os.dup(stream.fileno())
        self._unfinished = b""
        self._ended = False
        self._lock = threading.Lock()

    def _readable(self, milliseconds: int | None) -> bool:
        poll = select.poll()
        poll.register(self._descriptor, select.POLLIN)
        return bool(poll.poll(milliseconds))

    def follow(self) -> None:
        while not self._ended:
            self._readable(None)
            self.catch_up()
        os.close(self._descriptor)

    def catch_up(self) -> None:
        """Returns once every line that the process has written so far is in the queue."""
        with self._lock:
            if self._ended or not self._readable(0):
                return
            # One read of this size empties a pipe.
            chunk = os.read(self._descriptor, 1 << 20)
            *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
            self._ended = not chunk
            if self._ended and self._unfinished:
                lines.append(self._unfinished)
            for raw in lines:
                line = raw.decode(errors="replace").rstrip("\r")
                _record(self._function, line)
                if self._tail.full():
                    with suppress(Empty):
                        self._tail.get_nowait()
                self._tail.put(line)


def _spawn(original: Original, worker: Any, *args: Any, **kwargs: Any) -> None:
    worker.sandbox = Sandbox(worker.func_name, worker)
    token = _STARTING.set(worker.sandbox)
    try:
        original(worker, *args, **kwargs)
    finally:
        _STARTING.reset(token)


def _credentials(original: Original, config: Json) -> Any:
    """A key for each process, so that a signature names the process and not only its role."""
    sandbox = _STARTING.get()
    if sandbox is None:
        return original(config)
    account = config["FunctionArn"].split(":")[4]
    role = config["Role"].rpartition("/")[2]
    key = "ASIA" + secrets.token_hex(8).upper()
    secret, token = secrets.token_hex(20), secrets.token_hex(32)
    sts.register_session(
        key,
        {
            "Arn": f"arn:aws:sts::{account}:assumed-role/{role}/{sandbox.function}",
            "UserId": f"{sts._role_id(config['Role'])}:{sandbox.function}",
            "SecretAccessKey": secret,
            "SessionToken": token,
        },
    )
    BY_ACCESS_KEY[key] = sandbox
    return {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": token}


def _read_interpreter_output(_original: Original, worker: Any) -> None:
    if process := worker._proc:
        output = worker.output = _Output(worker.func_name, process.stderr, worker._stderr_queue)
        output.follow()


def _read_bootstrap_output(_original: Original, worker: Any, stream: IO[bytes], tail: Any) -> None:
    with stream:
        output = worker.output = _Output(worker.func_name, stream, tail)
    output.follow()


def _drain(original: Original, worker: Any, *args: Any, **kwargs: Any) -> Any:
    # On a busy machine, an invocation's last lines would otherwise be logged with the next one.
    if output := getattr(worker, "output", None):
        output.catch_up()
    return original(worker, *args, **kwargs)


def install() -> None:
    wrap(lambda_runtime, "execution_credentials")(_credentials)
    wrap(lambda_runtime.Worker, "_spawn")(_spawn)
    wrap(lambda_runtime.Worker, "_read_stderr")(_read_interpreter_output)
    wrap(lambda_runtime.Worker, "_drain_stderr")(_drain)
    wrap(lambda_runtime.Worker, "_drain_stderr_bounded")(_drain)
    wrap(lambda_runtime.ProvidedWorker, "_spawn")(_spawn)
    wrap(lambda_runtime.ProvidedWorker, "_pump_output")(_read_bootstrap_output)
