"""Decides which template a nested stack gets.

An ordinary operation reads the template from S3 again. A rollback must not, because the object may
have been overwritten since: it pins the template that the nested stack had before. A change set
that includes nested stacks pins the templates that it read.
"""

import copy
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from ministack.services.cloudformation import engine, helpers, provisioners

from localcloud.patching import Json


@dataclass(frozen=True)
class Source:
    """A nested stack's template as it was read from S3."""

    body: str
    #: The parsed template, with its `AWS::Include` snippets in place.
    expanded: Json
    #: The templates of the stacks nested in this one, by logical id.
    children: dict[str, "Source"] = field(default_factory=dict)
    #: The stack that a change set has set aside for this template.
    stack_id: str | None = field(default=None, compare=False)


_PINNED: ContextVar[Mapping[str, Source]] = ContextVar("pinned_templates")


@contextmanager
def pinning(sources: Mapping[str, Source]) -> Iterator[None]:
    """A stack operation that starts in this block uses `sources` for its nested stacks."""
    token = _PINNED.set(sources)
    try:
        yield
    finally:
        _PINNED.reset(token)


def read(url: str) -> Source:
    body, error = helpers._resolve_template({"TemplateURL": [url]})
    if error or not body:
        raise ValueError(f"S3 error: cannot read TemplateURL {url}")
    expanded = engine._apply_include_transform(engine._parse_template(body))
    if isinstance(expanded, engine._TransformFailed):
        raise ValueError(expanded.error)
    return Source(body, expanded)


def source_for(logical_id: str, properties: Json) -> Source:
    return _PINNED.get({}).get(logical_id) or read(properties.get("TemplateURL", ""))


def given_parameters(values: Json) -> list[Json]:
    """A nested stack resource's `Parameters`, in the form that a request has them."""
    return [
        {"Key": key, "Value": value if isinstance(value, str) else json.dumps(value)}
        for key, value in values.items()
    ]


def stack_tags(properties: Json) -> list[Json]:
    """A nested stack's own tags, from those of its resource."""
    tags = provisioners._tag_map(properties.get("Tags"))
    return [{"Key": k, "Value": v} for k, v in tags.items() if not k.startswith("aws:")]


def transformed(source: Source, given: list[Json]) -> Json:
    template: Json = engine._apply_transforms(copy.deepcopy(source.expanded), given)
    return template
