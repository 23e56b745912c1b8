"""A provider whose resources are files. See ../README.md."""

import json
import threading
import uuid
from pathlib import Path
from typing import Any

from hotdrop_provider import (
    CheckFailure,
    CheckResult,
    ConfigureRequest,
    DiffResult,
    InitError,
    Properties,
    ReadResult,
    ResourceProvider,
    create_handler,
)

BUILD = "a"
INPUTS = ("value", "zone", "name", "fail")


class Files(ResourceProvider):
    def configure(self, req: ConfigureRequest) -> None:
        self.folder = Path(req.config.require("folder"))
        self.folder.mkdir(parents=True, exist_ok=True)
        self._log("configure")

    def check(self, olds: Properties, news: Properties) -> CheckResult:
        self._log("check", olds=olds, news=news)
        is_invalid = news.get("value") == "invalid"
        return CheckResult(news, [CheckFailure("value", "is not allowed")] if is_invalid else [])

    def diff(self, id_: str, olds: Properties, news: Properties) -> DiffResult:
        self._log("diff", id=id_, olds=olds, news=news)
        changed = [name for name in INPUTS if olds.get(name) != news.get(name)]
        replaces = [name for name in changed if name in ("zone", "name")]
        return DiffResult(bool(changed), replaces, ["stable"], "name" in changed)

    def create(self, props: Properties) -> Any:
        self._log("create", news=props)
        return self._write(f"thing-{uuid.uuid4()}", props)

    def read(self, id_: str, props: Properties) -> ReadResult:
        self._log("read", id=id_, olds=props)
        file = self._file(id_)
        return ReadResult(id_, json.loads(file.read_text())) if file.exists() else ReadResult()

    def update(self, id_: str, olds: Properties, news: Properties) -> Any:
        self._log("update", id=id_, olds=olds, news=news)
        return self._write(id_, news)

    def delete(self, id_: str, props: Properties) -> None:
        self._log("delete", id=id_, olds=props)
        self._file(id_).unlink(missing_ok=True)

    def _write(self, id_: str, inputs: Properties) -> Any:
        match inputs.get("fail"):
            case "throw":
                raise RuntimeError("told to fail")
            case "hang":
                threading.Event().wait()
            case "nonsense":
                return "nonsense"
        self._file(id_).write_text(json.dumps(inputs))
        outs = {"stable": id_, "echo": inputs.get("value", "")}
        if inputs.get("fail") == "init":
            raise InitError("told to fail", id_, outs, ["it never became ready"])
        return {"id": id_, "outs": outs}

    def _file(self, id_: str) -> Path:
        return self.folder / f"{id_}.json"

    def _log(self, method: str, **arguments: object) -> None:
        with (self.folder / "calls.jsonl").open("a") as log:
            log.write(json.dumps({"method": method, "build": BUILD, **arguments}) + "\n")


handler = create_handler(Files())
