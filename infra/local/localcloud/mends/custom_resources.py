"""Tells a custom resource to undo its own failed request, as CloudFormation's rollback does."""

import contextlib
import threading
from typing import Any

from ministack.services.cloudformation import custom_resource

from localcloud.patching import Json, Original, wrap

# MiniStack drops a failed answer, and with it the physical id that the Delete needs.
_last = threading.local()


def _register_token(original: Original, token: str) -> Any:
    signal = original(token)
    _last.request = custom_resource._pending[token]
    return signal


def _invoke_custom_resource(
    original: Original, request_type: str, logical_id: str, props: Json, *rest: Any, **named: Any
) -> Any:
    try:
        return original(request_type, logical_id, props, *rest, **named)
    except RuntimeError:
        made = (_last.request["result"] or {}).get("PhysicalResourceId")
        with contextlib.suppress(RuntimeError):
            if request_type == "Create" and made:
                original("Delete", logical_id, props, *rest, physical_id=made)
            elif request_type == "Update":
                swapped = named | {"old_props": props}
                original("Update", logical_id, named["old_props"], *rest, **swapped)
        raise


def install() -> None:
    wrap(custom_resource, "register_token")(_register_token)
    wrap(custom_resource, "invoke_custom_resource")(_invoke_custom_resource)
