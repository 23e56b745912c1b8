"""Errors in the wire format that each kind of client expects."""

import json
from xml.sax.saxutils import escape

import cbor2

from localcloud.patching import Reply


def json_error(status: int, code: str, message: str, **members: str) -> Reply:
    headers = {"Content-Type": "application/json", "x-amzn-errortype": code}
    return status, headers, json.dumps({"__type": code, "message": message, **members}).encode()


def query_error(status: int, code: str, message: str) -> Reply:
    fault = "Sender" if status < 500 else "Receiver"
    error = f"<Error><Type>{fault}</Type>{_xml_members(code, message)}</Error>"
    return status, {"Content-Type": "text/xml"}, f"<ErrorResponse>{error}</ErrorResponse>".encode()


def error_for(service: str, request: dict[str, str], status: int, code: str, message: str) -> Reply:
    """An error in the protocol of the request whose headers are `request`."""
    if service == "s3":
        body = f"<Error>{_xml_members(code, message)}</Error>"
        return status, {"Content-Type": "application/xml"}, body.encode()
    if "smithy-protocol" in request:
        headers = {"Content-Type": "application/cbor", "smithy-protocol": "rpc-v2-cbor"}
        return status, headers, cbor2.dumps({"__type": code, "message": message})
    if "x-www-form-urlencoded" in request.get("content-type", ""):
        return query_error(status, code, message)
    return json_error(status, code, message)


def _xml_members(code: str, message: str) -> str:
    return f"<Code>{escape(code)}</Code><Message>{escape(message)}</Message>"
