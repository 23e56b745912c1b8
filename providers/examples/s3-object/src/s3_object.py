"""`Custom::S3Object`: a text file in a bucket, such as the settings of a web app."""

import mimetypes

import boto3
from hotdrop_provider import (
    CheckFailure,
    CheckResult,
    CreateResult,
    DiffResult,
    Properties,
    ReadResult,
    ResourceProvider,
    UpdateResult,
    create_handler,
)

PLACE = ("Bucket", "Key")
INPUTS = (*PLACE, "Body", "ContentType")


class S3Object(ResourceProvider):
    def __init__(self) -> None:
        self.s3 = boto3.client("s3")

    def check(self, _olds: Properties, news: Properties) -> CheckResult:
        guessed, _ = mimetypes.guess_type(str(news.get("Key")))
        inputs = {"ContentType": guessed or "text/plain", **news}
        unknown = [CheckFailure(name, "is not known") for name in news if name not in INPUTS]
        not_text = [name for name in INPUTS if not isinstance(inputs.get(name), str)]
        missing = [CheckFailure(name, "must be given, and be text") for name in not_text]
        return CheckResult(inputs, unknown + missing)

    def diff(self, _id: str, olds: Properties, news: Properties) -> DiffResult:
        changed = [name for name in INPUTS if olds[name] != news[name]]
        replaces = [name for name in changed if name in PLACE]
        return DiffResult(changes=bool(changed), replaces=replaces, stables=["Uri"])

    def create(self, props: Properties) -> CreateResult:
        outs = self._put(props)
        return CreateResult(outs["Uri"], outs)

    def read(self, id_: str, props: Properties) -> ReadResult:
        try:
            found = self.s3.get_object(Bucket=props["Bucket"], Key=props["Key"])
        except (self.s3.exceptions.NoSuchKey, self.s3.exceptions.NoSuchBucket):
            return ReadResult()
        body = found["Body"].read().decode(errors="replace")
        return ReadResult(id_, {"Body": body, "ContentType": found["ContentType"]})

    def update(self, _id: str, _olds: Properties, news: Properties) -> UpdateResult:
        return UpdateResult(self._put(news))

    def delete(self, _id: str, props: Properties) -> None:
        self.s3.delete_object(Bucket=props["Bucket"], Key=props["Key"])

    def _put(self, props: Properties) -> Properties:
        written = self.s3.put_object(**{**props, "Body": props["Body"].encode()})
        return {"Uri": f"s3://{props['Bucket']}/{props['Key']}", "ETag": written["ETag"]}


handler = create_handler(S3Object())
