import json
from pathlib import Path
from typing import Any

import pytest
from support import TRUST, Cloud, Json, eventually, launch, refused, unique, zipped
from test_launcher import is_running

#: Makes the call that its event names, with the function's own role.
CALLER = """
import boto3, botocore.config
def handler(event, context):
    config = botocore.config.Config(signature_version="s3v4") if event["service"] == "s3" else None
    answer = getattr(boto3.client(event["service"], config=config), event["call"])(**event["with"])
    return answer if isinstance(answer, str) else sorted(answer)
"""
LINGERS = 'sleep 600 & echo "$! $PWD"; wait'


class Project:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.api = cloud.client("codebuild")
        variables = [{"Name": "KEPT", "Value": "project"}, {"Name": "GIVEN", "Value": "project"}]
        properties = {
            "ServiceRole": cloud.role,
            "Source": {"Type": "NO_SOURCE", "BuildSpec": "phases: {build: {commands: [echo own]}}"},
            "Artifacts": {"Type": "NO_ARTIFACTS"},
            "Environment": {
                "Type": "LINUX_CONTAINER",
                "ComputeType": "BUILD_GENERAL1_SMALL",
                "Image": "any",
                "EnvironmentVariables": variables,
            },
        }
        resource = {"Type": "AWS::CodeBuild::Project", "Properties": properties}
        self.name = cloud.physical_ids(cloud.create({"Resources": {"Builds": resource}}))["Builds"]

    def start(self, *commands: str, variables: Json | None = None, **options: Any) -> str:
        if commands:
            buildspec = {"version": "0.2", "phases": {"build": {"commands": commands}}}
            options["buildspecOverride"] = json.dumps(buildspec)
        listed = [{"name": name, "value": value} for name, value in (variables or {}).items()]
        reply = self.api.start_build(
            projectName=self.name, environmentVariablesOverride=listed, **options
        )
        return str(reply["build"]["id"])

    def get(self, build: str) -> Json:
        return dict(self.api.batch_get_builds(ids=[build])["builds"][0])

    def outcome(self, build: str) -> str:
        eventually(lambda: self.get(build)["buildComplete"], 60)
        return str(self.get(build)["buildStatus"])

    def log(self) -> list[str]:
        return self.cloud.logs(self.name)

    def events(self) -> list[Json]:
        details = [event["detail"] for event in self.cloud.local("GET", "events")["events"]]
        return [detail for detail in details if detail.get("project-name") == self.name]


@pytest.fixture
def project(cloud: Cloud) -> Project:
    return Project(cloud)


def caller_allowed(cloud: Cloud, actions: list[str], resource: str) -> str:
    iam, role = cloud.client("iam"), unique("role")
    arn = iam.create_role(RoleName=role, AssumeRolePolicyDocument=json.dumps(TRUST))["Role"]["Arn"]
    policy = {"Statement": [{"Effect": "Allow", "Action": actions, "Resource": resource}]}
    iam.put_role_policy(RoleName=role, PolicyName="only", PolicyDocument=json.dumps(policy))
    name = unique("fn")
    cloud.functions.create_function(
        FunctionName=name,
        Role=arn,
        Runtime="python3.13",
        Handler="index.handler",
        Timeout=20,
        Code={"ZipFile": zipped("index.py", CALLER)},
    )
    cloud.at_rest(name)
    return name


def call(cloud: Cloud, caller: str, service: str, operation: str, **parameters: Any) -> Any:
    return cloud.invoke(caller, service=service, call=operation, **{"with": parameters})


def test_a_build_runs_in_one_shell_with_its_overrides(project: Project) -> None:
    build = project.start(
        "mkdir a && cd a",
        'echo "${PWD##*/} $KEPT $GIVEN"',
        variables={"GIVEN": "$(exit 1)"},
        imageOverride="own",
        environmentTypeOverride="ARM_CONTAINER",
    )
    assert project.outcome(build) == "SUCCEEDED"
    assert project.log() == ["a project $(exit 1)"]
    environment = project.get(build)["environment"]
    assert (environment["image"], environment["type"]) == ("own", "ARM_CONTAINER")
    events = project.events()
    assert [event["build-status"] for event in events] == ["IN_PROGRESS", "SUCCEEDED"]
    assert project.get(events[1]["build-id"])["id"] == build
    operations = {call["operation"] for call in project.cloud.calls(project.name)}
    assert operations == {"StartBuild", "BatchGetBuilds"}


def test_a_build_finds_the_tools_but_no_credentials(project: Project) -> None:
    tools = ["python3 -m pip --version", "node --version", "npm --version", "cargo --version"]
    assert project.outcome(project.start(*tools, "env")) == "SUCCEEDED", project.log()
    named = [line for line in project.log() if line.startswith(("AWS_", "LOCALCLOUD_"))]
    assert named == ["AWS_EC2_METADATA_DISABLED=true"]
    home = next(line for line in project.log() if line.startswith("HOME="))
    assert not Path(home.removeprefix("HOME=")).exists()


def test_the_first_failure_ends_a_build(project: Project) -> None:
    assert project.outcome(project.start("echo one", "false", "echo two")) == "FAILED"
    assert project.log() == ["one"]
    assert project.events()[-1]["build-status"] == "FAILED"
    assert project.outcome(project.start(buildspecOverride="phases: [")) == "FAILED"


def test_a_token_starts_one_build(project: Project) -> None:
    build = project.start(idempotencyToken="once")
    assert project.start(idempotencyToken="once") == build
    with refused("InvalidInputException", "mismatch"):
        project.start("echo other", idempotencyToken="once")
    assert project.outcome(build) == "SUCCEEDED"
    assert project.log() == ["own"]


def test_stopping_ends_what_a_build_started(project: Project) -> None:
    build = project.start(LINGERS)
    child, folder = eventually(project.log)[0].split(" ", 1)
    assert project.api.stop_build(id=build)["build"]["buildStatus"] == "STOPPED"
    eventually(lambda: not is_running(int(child)) and not Path(folder).exists())
    assert project.outcome(build) == "STOPPED"
    assert [event["build-status"] for event in project.events()] == ["IN_PROGRESS", "STOPPED"]


@pytest.mark.usefixtures("shared_cloud")
def test_builds_end_with_a_launcher_that_is_killed() -> None:
    with launch("--exit-with-stdin") as launcher:
        assert launcher.stdout
        project = Project(Cloud(json.loads(launcher.stdout.readline())["endpoint"]))
        project.start(LINGERS)
        child, folder = eventually(project.log)[0].split(" ", 1)
        launcher.kill()
    eventually(lambda: not is_running(int(child)) and not Path(folder).exists())


def test_a_rule_hears_of_the_end_of_a_build(cloud: Cloud, project: Project) -> None:
    events, rule = cloud.client("events"), unique("rule")
    function = cloud.new_function(
        zipped("index.py", "def handler(e, c):\n  print(e['detail']['build-status'])")
    )
    pattern = {
        "source": ["aws.codebuild"],
        "detail-type": ["CodeBuild Build State Change"],
        "detail": {"project-name": [project.name], "build-status": ["SUCCEEDED"]},
    }
    events.put_rule(Name=rule, EventPattern=json.dumps(pattern))
    events.put_targets(
        Rule=rule, Targets=[{"Id": "a", "Arn": cloud.config(function)["FunctionArn"]}]
    )
    project.start()
    assert eventually(lambda: cloud.logs(function)) == ["SUCCEEDED"]


def test_a_role_needs_rights_on_the_project_alone(cloud: Cloud, project: Project) -> None:
    arn = project.api.batch_get_projects(names=[project.name])["projects"][0]["arn"]
    caller = caller_allowed(cloud, ["codebuild:*Build", "codebuild:BatchGetBuilds"], arn)
    build, other = project.start(), Project(cloud).start()
    assert "build" in call(cloud, caller, "codebuild", "start_build", projectName=project.name)
    assert "builds" in call(cloud, caller, "codebuild", "batch_get_builds", ids=[build])
    assert "build" in call(cloud, caller, "codebuild", "stop_build", id=build)
    assert "AccessDenied" in str(call(cloud, caller, "codebuild", "stop_build", id=other))


def test_presigned_urls_carry_the_rights_of_their_signer(cloud: Cloud, project: Project) -> None:
    actions = ["s3:GetObject", "s3:GetObjectVersion", "s3:PutObject"]
    signer = caller_allowed(cloud, actions, f"arn:aws:s3:::{cloud.bucket}/builds/*")

    def signed(method: str, key: str, **more: str) -> Any:
        target = {"Bucket": cloud.bucket, "Key": key, **more}
        return call(
            cloud, signer, "s3", "generate_presigned_url", ClientMethod=method, Params=target
        )

    content = bytes(range(256)) * 8192
    version = cloud.upload(content, "builds/source")["S3ObjectVersion"]
    cloud.upload(b"newer", "builds/source")
    urls = {
        "SOURCE": signed("get_object", "builds/source", VersionId=version),
        "OUTPUT": signed("put_object", "builds/output"),
        "FOREIGN": signed("put_object", "elsewhere"),
    }
    build = project.start(
        'curl -fsS --output file "$SOURCE"',
        'curl -fsS --upload-file file "$OUTPUT"',
        'curl -s --output /dev/null --write-out "%{http_code}" --upload-file file "$FOREIGN"',
        variables=urls,
    )
    assert (project.outcome(build), project.log()) == ("SUCCEEDED", ["403"])
    assert cloud.s3.get_object(Bucket=cloud.bucket, Key="builds/output")["Body"].read() == content
