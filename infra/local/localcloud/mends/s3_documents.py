"""State machine definitions and API bodies are read from S3 only when their location changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ministack.services import s3
from ministack.services.cloudformation import engine, provisioners

from localcloud.patching import Json, Original, wrap


@dataclass(frozen=True)
class _Document:
    """Gives a resource type's handlers the inline form of a document that is in S3."""

    location_property: str
    inline_property: str
    parse: Callable[[str], Any]
    #: The text that each resource was last given, by physical id.
    texts: dict[str, str | None] = field(default_factory=dict)

    def read(self, properties: Json) -> str | None:
        location = properties.get(self.location_property)
        if not location:
            return None
        bucket, key = location.get("Bucket"), location.get("Key")
        data: bytes | None = s3._get_object_data(bucket, key, location.get("Version"))
        if data is None:
            raise ValueError(f"{self.location_property} object not found: s3://{bucket}/{key}")
        return data.decode(errors="replace")

    def inline(self, properties: Json, text: str | None) -> Json:
        if text is None:
            return properties
        others = {key: value for key, value in properties.items() if key != self.location_property}
        return others | {self.inline_property: self.parse(text)}

    def create(self, original: Original, logical_id: str, properties: Json, stack: str) -> Any:
        text = self.read(properties)
        physical_id, attributes = original(logical_id, self.inline(properties, text), stack)
        self.texts[physical_id] = text
        return physical_id, attributes

    def update(self, original: Original, physical_id: str, old: Json, new: Json, *args: Any) -> Any:
        before = self.texts.get(physical_id)
        moved = old.get(self.location_property) != new.get(self.location_property)
        text = self.read(new) if moved or before is None else before
        physical_id, attributes = original(
            physical_id, self.inline(old, before), self.inline(new, text), *args
        )
        self.texts[physical_id] = text
        return physical_id, attributes


_DOCUMENTS = {
    "AWS::ApiGateway::RestApi": _Document("BodyS3Location", "Body", engine._parse_template),
    "AWS::StepFunctions::StateMachine": _Document("DefinitionS3Location", "DefinitionString", str),
}


def install() -> None:
    for resource_type, document in _DOCUMENTS.items():
        handlers = provisioners._RESOURCE_HANDLERS[resource_type]
        wrap(handlers, "create")(document.create)
        wrap(handlers, "update")(document.update)
