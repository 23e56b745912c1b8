"""Lambda's rate limits on calls that manage functions."""

import time

from localcloud import gateway, wire
from localcloud.calls import Call
from localcloud.patching import Reply


class _Bucket:
    """Holds one second's worth of calls."""

    def __init__(self, per_second: int) -> None:
        self._rate = per_second
        self._tokens = float(per_second)
        self._filled = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._rate, self._tokens + (now - self._filled) * self._rate)
        self._filled = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


_SHARED = _Bucket(15)
_OWN = {"GetFunction": _Bucket(100), "GetPolicy": _Bucket(15)}


def _throttle(call: Call) -> Reply | None:
    if call.service != "lambda" or call.operation.startswith("Invoke"):
        return None
    if _OWN.get(call.operation, _SHARED).take():
        return None
    return wire.json_error(
        429, "TooManyRequestsException", "Rate exceeded", Reason="CallerRateLimitExceeded"
    )


def install() -> None:
    gateway.GUARDS.append(_throttle)
