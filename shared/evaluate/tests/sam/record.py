"""Writes recorded.jsonl: what SAM's translator makes of each case in cases.yaml.

Run `pip install aws-sam-translator pyyaml`, then this file. It makes no call to AWS.
"""

import copy
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import yaml
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator

HERE = Path(__file__).parent
LOWERED = {f"AWS::Lambda::{name}" for name in ("Function", "Version", "Alias", "LayerVersion")}


def template_of(base: dict[str, Any], case: dict[str, Any]) -> dict[str, Any]:
    template = copy.deepcopy(base)
    resources = template["Resources"]
    resources["Api"].update(case.get("attributes", {}))
    resources["Api"]["Properties"].update(case.get("function", {}))
    resources["Lib"]["Properties"].update(case.get("layer", {}))
    if "globals" in case:
        template["Globals"] = {"Function": case["globals"]}
    return template


def record(name: str, template: dict[str, Any], parameters: dict[str, str]) -> dict[str, Any]:
    translated = Translator({}, Parser()).translate(copy.deepcopy(template), parameters)
    for resource in translated["Resources"].values():
        if resource["Type"] not in LOWERED:
            # The test asks only whether these change, and with which parameters.
            resource["Properties"].get("Tags", []).sort(key=lambda tag: tag["Key"])
            text = json.dumps(resource.pop("Properties"), sort_keys=True)
            digest = hashlib.sha256(text.encode()).hexdigest()[:8]
            used = [{"Ref": key} for key in template["Parameters"] if f'"{key}"' in text]
            resource["Properties"] = {"Digest": digest, "Uses": used}
    return {"name": name, "parameters": parameters, "template": template, "translated": translated}


def main() -> None:
    os.environ["AWS_DEFAULT_REGION"] = "us-east-1"
    suite = yaml.safe_load((HERE / "cases.yaml").read_text())
    records = [
        record(name, template_of(suite["base"], case), parameters)
        for name, case in suite["cases"].items()
        for parameters in (suite["variants"] if case.get("variants") else [{}])
    ]
    lines = (json.dumps(entry, separators=(",", ":")) + "\n" for entry in records)
    (HERE / "recorded.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
