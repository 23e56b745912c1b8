"""S3's notifications name the caller that changed the object."""

from typing import Any

from ministack.core import iam_evaluator
from ministack.services import s3

from localcloud import calls
from localcloud.patching import Original, wrap


def _notify(original: Original, *args: Any, **kwargs: Any) -> None:
    call = calls.CURRENT.get()
    if call and (caller := iam_evaluator.resolve_caller_identity(call.access_key)):
        identity = {"userIdentity": {"principalId": f"AWS:{caller['userId']}"}}
        kwargs["record_extra"] = identity | (kwargs.get("record_extra") or {})
    original(*args, **kwargs)


def install() -> None:
    wrap(s3, "_fire_s3_event")(_notify)
