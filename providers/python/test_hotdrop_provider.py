from types import SimpleNamespace
from typing import Any

import pytest
from hotdrop_provider import (
    CheckFailure,
    CheckResult,
    ConfigureRequest,
    CreateResult,
    DiffResult,
    InitError,
    Properties,
    ReadResult,
    ResourceProvider,
    UpdateResult,
    create_handler,
)

OLDS, NEWS = {"o": "1"}, {"id_": "2"}


def event(method: str, **config: str) -> Properties:
    return {"method": method, "config": config, "id": "i", "olds": OLDS, "news": NEWS}


@pytest.mark.parametrize(
    ("method", "arguments", "result", "answer"),
    [
        (
            "check",
            (OLDS, NEWS),
            CheckResult(NEWS, [CheckFailure("p", "r")]),
            {"inputs": NEWS, "failures": [{"property": "p", "reason": "r"}]},
        ),
        (
            "diff",
            ("i", OLDS, NEWS),
            DiffResult(replaces=["p"], delete_before_replace=True),
            {"replaces": ["p"], "deleteBeforeReplace": True},
        ),
        ("create", (NEWS,), CreateResult("i", NEWS), {"id": "i", "outs": NEWS}),
        ("create", (NEWS,), {"id": "i"}, {"id": "i"}),
        ("read", ("i", OLDS), ReadResult("i", OLDS), {"id": "i", "props": OLDS}),
        ("update", ("i", OLDS, NEWS), UpdateResult(), {}),
        ("delete", ("i", OLDS), "ignored", {}),
    ],
)
def test_each_method_speaks_the_protocol(
    method: str, arguments: tuple[Any, ...], result: object, answer: Properties
) -> None:
    def respond(*given: object) -> object:
        assert given == arguments
        return result

    assert create_handler(SimpleNamespace(**{method: respond}))(event(method), None) == answer


@pytest.mark.parametrize("provider", [object(), ResourceProvider()])
@pytest.mark.parametrize("method", ["diff", "configure", "__init__"])
def test_a_missing_or_foreign_method_is_unimplemented(provider: object, method: str) -> None:
    assert create_handler(provider)(event(method), None) == {"unimplemented": True}


def test_configure_runs_for_another_configuration_and_after_a_failure() -> None:
    seen = []

    class Zoned(ResourceProvider):
        def configure(self, req: ConfigureRequest) -> None:
            seen.append(req.config.require("zone"))

    handler = create_handler(Zoned())
    for zone in "aab":
        handler(event("read", zone=zone), None)
    assert "lacks `zone`" in handler(event("read"), None)["error"]["message"]
    handler(event("read", zone="b"), None)
    assert seen == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("raised", "error"),
    [
        (NotImplementedError("deep"), {"message": "NotImplementedError: deep"}),
        (
            InitError("no", "i", OLDS, ["cold"]),
            {"message": "no", "id": "i", "properties": OLDS, "reasons": ["cold"]},
        ),
    ],
)
def test_an_exception_becomes_an_error(raised: Exception, error: Properties) -> None:
    def create(_props: Properties) -> None:
        raise raised

    assert create_handler(SimpleNamespace(create=create))(event("create"), None) == {"error": error}
