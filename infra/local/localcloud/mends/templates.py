"""Reads a template from any form of S3 URL, and gives the SAM transform its parameters."""

import copy
import re
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ministack.core.responses import get_account_id, get_region
from ministack.services import s3
from ministack.services.cloudformation import engine, helpers

from localcloud import wire
from localcloud.patching import Json, Original, wrap

_BUCKET_IN_HOST = re.compile(r"(.+)\.s3(?:[.-][a-z0-9-]+)*\.(?:amazonaws\.com(?:\.cn)?|localhost)")


def s3_location(url: str) -> tuple[str, str, str | None]:
    """The bucket, the key and the version that an S3 URL names."""
    parts = urlsplit(url)
    path = unquote(parts.path).removeprefix("/")
    if in_host := _BUCKET_IN_HOST.fullmatch(parts.hostname or ""):
        bucket, key = in_host[1], path
    else:
        bucket, _, key = path.partition("/")
    return bucket, key, parse_qs(parts.query).get("versionId", [None])[0]


def _resolve_document(original: Original, params: Json, body: str, url: str, label: str) -> Any:
    location = helpers._p(params, url)
    if helpers._p(params, body) or not location:
        return original(params, body, url, label)
    data = s3._get_object_data(*s3_location(location))
    if data is None:
        problem = f"S3 error: The specified key does not exist. {url}: {location}"
    elif len(data) > helpers.TEMPLATE_URL_MAX_BYTES:
        problem = f"{label} may not exceed {helpers.TEMPLATE_URL_MAX_BYTES} bytes in size."
    else:
        return data.decode(errors="replace"), None
    return None, wire.query_error(400, "ValidationError", problem)


def _transform(
    original: Original,
    template: Json,
    given: list[Json] | None = None,
    previous: Json | None = None,
) -> Any:
    """SAM names a Version after resolved values, so a changed parameter publishes a new one."""
    if engine._SAM_TRANSFORM not in engine.declared_transforms(template):
        return original(template, given, previous)
    # Imported late: it takes a second or two, and most stacks do without.
    from samtranslator.translator.transform import transform

    rest = original(engine._without_transform(template, engine._SAM_TRANSFORM), given, previous)
    if isinstance(rest, engine._TransformFailed):
        return rest
    values = {"AWS::Region": get_region(), "AWS::AccountId": get_account_id()}
    try:
        parameters = engine._resolve_parameters(rest, given or [], previous)
    except ValueError:
        # ValidateTemplate has no values, and other callers report the problem themselves.
        parameters = {}
    values |= {name: parameter["Value"] for name, parameter in parameters.items()}
    return transform(copy.deepcopy(rest), values, engine._NO_IAM_POLICY_LOADER)


def install() -> None:
    wrap(helpers, "_resolve_document")(_resolve_document)
    wrap(engine, "_apply_transforms")(_transform)
