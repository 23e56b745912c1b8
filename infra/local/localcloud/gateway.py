"""Stands between clients and the services: logs each call and applies the faults on it."""

import asyncio
from collections.abc import Awaitable, Callable

from ministack import app

from localcloud import calls, faults, pace, wire
from localcloud.patching import Json, Original, Reply, wrap

#: Logged for a call whose caller was killed before the call could act.
CALLER_GONE = 499

#: Each may refuse a call. They go before faults, so that a throttled call uses up no rule.
GUARDS: list[Callable[[calls.Call], Reply | None]] = []


async def _serve(
    call: calls.Call, headers: dict[str, str], act: Callable[[], Awaitable[Reply]]
) -> Reply:
    def error(status: int, code: str, message: str) -> Reply:
        return wire.error_for(call.service, headers, status, code, message)

    if latency := pace.current.call_seconds:
        await asyncio.sleep(latency)
    if delay := faults.on_call("delay"):
        await asyncio.sleep(delay["seconds"])
    for guard in GUARDS:
        if refusal := guard(call):
            return refusal

    if call.sandbox and (kill := faults.on_call("kill_caller")):
        before = kill["when"] == "before"
        reply = error(CALLER_GONE, "CallerKilled", "Injected fault") if before else await act()
        await asyncio.to_thread(call.sandbox.kill)
        return reply

    effect = faults.on_call("error", "lose_reply")
    if effect is None:
        return await act()
    if effect["kind"] == "error":
        return error(effect["status"], effect["code"], effect["message"])
    await act()
    code = {"lambda": "ServiceException", "s3": "InternalError"}.get(call.service)
    return error(500, code or "InternalFailure", "The reply was lost")


async def _dispatch(
    original: Original,
    method: str,
    path: str,
    headers: dict[str, str],
    body: bytes,
    query: Json,
    request_id: str,
) -> Reply:
    call = calls.identify(method, path, headers, body, query, request_id)
    calls.CURRENT.set(call)
    status = 500
    try:
        reply = await _serve(
            call, headers, lambda: original(method, path, headers, body, query, request_id)
        )
        status = reply[0]
        return reply
    finally:
        calls.record(call, status)


def install() -> None:
    # MiniStack's services call each other directly, so only clients come through here.
    wrap(app, "_dispatch_service_request")(_dispatch)
