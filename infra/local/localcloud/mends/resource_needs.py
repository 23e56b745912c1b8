"""The rights that CloudFormation needs to create, update, delete or read one resource.

A resource whose type is neither in `resource_types.TYPES` nor a custom resource needs none.
"""

from collections.abc import Iterable

from localcloud.mends import resource_types, rights, templates
from localcloud.mends.resource_types import TYPES, Resource
from localcloud.mends.rights import Need
from localcloud.patching import Json

_FUNCTION = "AWS::Lambda::Function"
_STACK = "AWS::CloudFormation::Stack"

#: For each type that reads from S3: the property, and its members for bucket, key and version.
_S3_INPUTS = {
    "AWS::ApiGateway::RestApi": ("BodyS3Location", "Bucket", "Key", "Version"),
    "AWS::ApiGatewayV2::Api": ("BodyS3Location", "Bucket", "Key", "Version"),
    _FUNCTION: ("Code", "S3Bucket", "S3Key", "S3ObjectVersion"),
    "AWS::Lambda::LayerVersion": ("Content", "S3Bucket", "S3Key", "S3ObjectVersion"),
    "AWS::StepFunctions::StateMachine": ("DefinitionS3Location", "Bucket", "Key", "Version"),
}
#: These properties need an action of their own when they change, but none at a create.
_UPDATERS = {
    "AWS::ApiGateway::Method": {"Integration": "PUT"},
    "AWS::ApiGateway::RestApi": dict.fromkeys(("Body", "BodyS3Location"), "PUT"),
    "AWS::ApiGatewayV2::Api": dict.fromkeys(("Body", "BodyS3Location"), "PUT"),
    _FUNCTION: dict.fromkeys(("Architectures", "Code"), "UpdateFunctionCode"),
}


def to_create(resource: Resource) -> list[Need]:
    if (kind := TYPES.get(resource.kind)) is None:
        return _service_token(resource)
    setters = [action for key, action in kind.setters.items() if resource.properties.get(key)]
    return _own(resource, [kind.create, *setters]) + _inputs(resource, set(resource.properties))


def to_update(resource: Resource, old: Json) -> list[Need]:
    new = resource.properties
    changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    if resource.kind == _STACK:
        # Every update reads a nested template again, since its content may have changed.
        changed.add("TemplateURL")
    if (kind := TYPES.get(resource.kind)) is None:
        return _service_token(resource) if changed else []
    setters = {**kind.setters, **_UPDATERS.get(resource.kind, {})}
    actions = {setters.get(key, kind.update) for key in changed - {"Tags"}}
    return _own(resource, sorted(actions)) + _inputs(resource, changed)


def to_delete(resource: Resource) -> list[Need]:
    kind = TYPES.get(resource.kind)
    return _own(resource, [kind.delete]) if kind else _service_token(resource)


def to_read(resource: Resource) -> list[Need]:
    kind = TYPES.get(resource.kind)
    return _own(resource, [kind.read]) if kind else []


def _own(resource: Resource, actions: Iterable[str]) -> list[Need]:
    kind, conditions = TYPES[resource.kind], {}
    if resource.kind == "AWS::Lambda::EventSourceMapping":
        function = resource_types.function_arn(resource.text("FunctionName"))
        conditions["lambda:FunctionArn"] = function
    return [
        Need(f"{kind.service}:{action}", arn, conditions)
        for action in filter(None, actions)
        for arn in kind.arns(resource)
    ]


def _service_token(resource: Resource) -> list[Need]:
    if not resource.kind.startswith(("Custom::", "AWS::CloudFormation::CustomResource")):
        return []
    token = resource.text("ServiceToken")
    return [Need("sns:Publish" if ":sns:" in token else "lambda:InvokeFunction", token)]


def _inputs(resource: Resource, written: set[str]) -> list[Need]:
    """The rights on the other things that the properties in `written` name."""
    kind, needs = TYPES[resource.kind], []
    if kind.role in written and (role := resource.text(kind.role)):
        needs.append(rights.to_pass(role, kind.service))
    if resource.kind == "AWS::IAM::ManagedPolicy" and "Roles" in written:
        needs += [Need("iam:AttachRolePolicy", role) for role in resource_types.roles_of(resource)]
    if resource.kind == "AWS::ECS::TaskDefinition":
        roles = [
            resource.text(key) for key in ("ExecutionRoleArn", "TaskRoleArn") if key in written
        ]
        needs += [rights.to_pass(role, "ecs-tasks") for role in roles]
    if kind.service == "appsync":
        uris = [resource.text(key) for key in sorted(written) if key.endswith("S3Location")]
        paths = [uri.removeprefix("s3://") for uri in uris if uri]
        needs += [Need("s3:GetObject", resource_types.arn("s3", path)) for path in paths]
    if resource.kind == _STACK:
        needs.append(_read_object(*templates.s3_location(resource.text("TemplateURL"))))
    if resource.kind in _S3_INPUTS:
        key, *members = _S3_INPUTS[resource.kind]
        location = resource.properties.get(key)
        if key in written and isinstance(location, dict) and members[0] in location:
            needs.append(_read_object(*(location.get(member) for member in members)))
    return needs


def _read_object(bucket: object, key: object, version: object) -> Need:
    action = "s3:GetObjectVersion" if version else "s3:GetObject"
    return Need(action, resource_types.arn("s3", f"{bucket}/{key}"))
