"""Turns a provider object into a Lambda handler. Copy this file beside your code:

handler = create_handler(MyProvider())
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any

Properties = dict[str, Any]


@dataclass
class Config:
    """The resource's `ProviderConfig`."""

    values: Mapping[str, Any]

    def get(self, key: str, default: Any = None) -> Any:
        return self.values.get(key, default)

    def require(self, key: str) -> Any:
        if key not in self.values:
            raise ValueError(f"ProviderConfig lacks `{key}`")
        return self.values[key]


@dataclass
class ConfigureRequest:
    config: Config


@dataclass
class CheckFailure:
    property_: str
    reason: str


@dataclass
class CheckResult:
    inputs: Properties | None = None
    failures: Sequence[CheckFailure] = ()


@dataclass
class DiffResult:
    changes: bool | None = None
    replaces: Sequence[str] | None = None
    stables: Sequence[str] | None = None
    delete_before_replace: bool | None = None


@dataclass
class CreateResult:
    id_: str
    outs: Properties | None = None


@dataclass
class ReadResult:
    """Without an id, the resource is gone."""

    id_: str | None = None
    outs: Properties | None = None


@dataclass
class UpdateResult:
    outs: Properties | None = None


class InitError(Exception):
    """The resource exists but does not work. It is recorded, so that it can be deleted."""

    def __init__(
        self,
        message: str,
        id_: str,
        properties: Properties | None = None,
        reasons: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.resource = {"id": id_, "properties": properties, "reasons": list(reasons)}


class _Unimplemented(Exception):
    """Not `NotImplementedError`: one from deep inside `delete` must not pass for a success."""


class ResourceProvider:
    """An optional base class, for its types. A method that is left out gets its default."""

    def configure(self, req: ConfigureRequest, /) -> None:
        """Runs before the first call, and again whenever the configuration is another."""

    def check(self, olds: Properties, news: Properties, /) -> CheckResult:
        raise _Unimplemented

    def diff(self, id_: str, olds: Properties, news: Properties, /) -> DiffResult:
        raise _Unimplemented

    def create(self, props: Properties, /) -> CreateResult:
        raise _Unimplemented

    def read(self, id_: str, props: Properties, /) -> ReadResult:
        raise _Unimplemented

    def update(self, id_: str, olds: Properties, news: Properties, /) -> UpdateResult:
        raise _Unimplemented

    def delete(self, id_: str, props: Properties, /) -> None:
        raise _Unimplemented


# The fields of the event that each method takes, in order.
_ARGUMENTS = {
    "check": ("olds", "news"),
    "diff": ("id", "olds", "news"),
    "create": ("news",),
    "read": ("id", "olds"),
    "update": ("id", "olds", "news"),
    "delete": ("id", "olds"),
}
_WIRE_NAMES = {"id_": "id", "property_": "property", "delete_before_replace": "deleteBeforeReplace"}


def create_handler(provider: object) -> Callable[[Properties, object], Any]:
    """A method may answer with a result class, or with the protocol's JSON as a dict."""
    configured: Properties | None = None

    def handler(event: Properties, _context: object) -> Any:
        nonlocal configured
        name = event.get("method", "")
        if name not in _ARGUMENTS or not hasattr(provider, name):
            return {"unimplemented": True}
        try:
            config = event.get("config") or {}
            if config != configured and hasattr(provider, "configure"):
                # One that fails half-way leaves no configuration in force.
                configured = None
                provider.configure(ConfigureRequest(Config(deepcopy(config))))
                configured = config
            answer = getattr(provider, name)(*(event[field] for field in _ARGUMENTS[name]))
            return {} if name == "delete" or answer is None else _encode(answer)
        except _Unimplemented:
            return {"unimplemented": True}
        except InitError as error:
            return {"error": {"message": str(error), **error.resource}}
        except Exception as error:
            return {"error": {"message": f"{type(error).__name__}: {error}"}}

    return handler


def _encode(answer: Any) -> Any:
    if isinstance(answer, ReadResult):
        return {"id": answer.id_, "props": answer.outs}
    if is_dataclass(answer) and not isinstance(answer, type):
        return asdict(answer, dict_factory=_with_wire_names)
    return answer


def _with_wire_names(fields: list[tuple[str, Any]]) -> Properties:
    return {_WIRE_NAMES.get(name, name): value for name, value in fields if value is not None}
