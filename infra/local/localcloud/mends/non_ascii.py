"""GetTemplate and DescribeStacks show `?` for each non-ASCII code point. The stack keeps it."""

import json

from ministack.services.cloudformation import handlers

from localcloud.patching import Json, Original, Reply, wrap


def _mask(original: Original, params: Json) -> Reply:
    status, headers, body = original(params)
    return status, headers, body.decode().encode("ascii", errors="replace")


def _processed_template(original: Original, record: Json) -> str:
    """MiniStack writes a transformed template with JSON escapes, which `_mask` would not see."""
    body: str = original(record)
    if body == record.get("_template_body"):
        return body
    return json.dumps(json.loads(body), ensure_ascii=False)


def install() -> None:
    wrap(handlers, "_processed_template_body")(_processed_template)
    for action in ("DescribeStacks", "GetTemplate"):
        wrap(handlers._ACTION_HANDLERS, action)(_mask)
