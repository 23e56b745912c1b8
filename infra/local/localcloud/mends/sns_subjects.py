"""SNS takes a subject only if it is one line of fewer than 100 characters."""

import re
from typing import Any

from ministack.services import sns

from localcloud import wire
from localcloud.patching import Json, Original, wrap

_SUBJECT = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029]{0,99}")


def _publish(original: Original, request: Json) -> Any:
    if not _SUBJECT.fullmatch(sns._p(request, "Subject")):
        return wire.query_error(400, "InvalidParameter", "Invalid parameter: Subject")
    return original(request)


def install() -> None:
    wrap(sns, "_publish")(_publish)
