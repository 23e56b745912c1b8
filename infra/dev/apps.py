"""Small functions and templates for the checks to drop."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

Template = dict[str, Any]

ROLE = "arn:aws:iam::000000000000:role/app"
QUEUE = {"Type": "AWS::SQS::Queue"}
#: The policy under which a build named `wrong` fails its probe.
PROBED = {"probes": {"Api": {"expect": {"ok": True}}}}


def source(build: str) -> str:
    """A handler that answers with the name of its build."""
    answer = {"build": build, "ok": build != "wrong"}
    return f"def handler(event, context): return {answer!r}\n"


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    """Equal files give equal zips, so the entries have no time of their own."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text)
    return content.getvalue()


def package(build: str) -> bytes:
    return zipped({"index.py": source(build)})


def function(name: str, code: dict[str, str], **properties: Any) -> dict[str, Any]:
    settings = {"Role": ROLE, "Runtime": "python3.12", "Handler": "index.handler", "Code": code}
    return {
        "Type": "AWS::Lambda::Function",
        "Properties": {"FunctionName": name, **settings, **properties},
    }


def aliased(name: str, code: dict[str, str], label: str, **properties: Any) -> Template:
    """The function `Api` behind the alias `live`. `label` ends the id of its Version."""
    version, of_api = f"ApiVersion{label}", {"FunctionName": {"Ref": "Api"}}
    alias = {**of_api, "Name": "live", "FunctionVersion": {"Fn::GetAtt": [version, "Version"]}}
    return {
        "Resources": {
            "Api": function(name, code, **properties),
            version: {"Type": "AWS::Lambda::Version", "Properties": of_api},
            "ApiAlias": {"Type": "AWS::Lambda::Alias", "Properties": alias},
        },
        "Outputs": {"Api": {"Value": {"Ref": "ApiAlias"}}},
    }


def with_resources(template: Template, **resources: Any) -> Template:
    return template | {"Resources": template["Resources"] | resources}
