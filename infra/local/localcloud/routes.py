"""Names the operation behind a REST request, from botocore's model of the service."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qsl

from botocore.exceptions import DataNotFoundError
from botocore.loaders import Loader

from localcloud.patching import Json


@dataclass(frozen=True)
class _Route:
    operation: str
    method: str
    path: re.Pattern[str]
    query: frozenset[str]
    headers: frozenset[str]
    deprecated: bool


def _route(operation: Json, shapes: Json) -> _Route:
    template, _, fixed_query = operation["http"]["requestUri"].partition("?")
    pattern = re.sub(r"\{(\w+)\+\}", r"(?P<\1>.+)", template.rstrip("/"))
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)
    shape = shapes.get(operation.get("input", {}).get("shape"), {})
    required = [shape["members"][name] for name in shape.get("required", [])]

    def required_in(location: str) -> set[str]:
        return {m["locationName"] for m in required if m.get("location") == location}

    fixed = {key for key, _ in parse_qsl(fixed_query, keep_blank_values=True)}
    return _Route(
        operation["name"],
        operation["http"]["method"],
        re.compile(pattern + "/?", re.DOTALL),
        frozenset(fixed | required_in("querystring")),
        frozenset(name.lower() for name in required_in("header")),
        operation.get("deprecated", False),
    )


@cache
def _routes(service: str) -> list[_Route]:
    try:
        model = Loader().load_service_model(service, "service-2")
    except DataNotFoundError:
        return []
    routes = [_route(operation, model["shapes"]) for operation in model["operations"].values()]
    # Operations share paths (PutObject, CopyObject, UploadPart): the most demanding one wins.
    return sorted(routes, key=lambda r: (-len(r.query) - len(r.headers), r.deprecated))


def match(
    service: str, method: str, path: str, query: Collection[str], headers: Collection[str]
) -> tuple[str, Mapping[str, str]]:
    """The operation's name and the values in its path; an empty name if nothing fits."""
    for route in _routes(service):
        if (
            route.method == method
            and route.query.issubset(query)
            and route.headers.issubset(headers)
            and (found := route.path.fullmatch(path))
        ):
            return route.operation, found.groupdict()
    return "", {}
