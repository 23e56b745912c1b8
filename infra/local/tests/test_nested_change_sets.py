from support import Cloud, Json, answering, refused, unique
from templates import changes, held, holding, nested

QUEUE = {"Type": "AWS::SQS::Queue"}


def queue_named(name: str | Json) -> Json:
    return QUEUE | {"Properties": {"QueueName": name}}


def inside(cloud: Cloud, change_set: Json, logical_id: str) -> Json:
    change = changes(change_set)[logical_id]
    ids = {"ChangeSetName": change["ChangeSetId"], "StackName": change["PhysicalResourceId"]}
    return dict(cloud.cfn.describe_change_set(**ids))


def causes(change: Json) -> list[tuple[str, ...]]:
    return [
        (d["Target"]["Name"], d["Target"]["RequiresRecreation"], d["Evaluation"], d["ChangeSource"])
        for d in change["Details"]
    ]


def test_children_are_listed_recursively_and_executed_with_the_root(cloud: Cloud) -> None:
    inner, outer = unique("inner"), unique("outer")

    def root(value: str, **more: Json) -> Json:
        grandchild = holding(value, Named=queue_named(f"{inner}-{value}"), **more)
        child = holding("same", Inner=nested(cloud, inner, grandchild))
        return {"Resources": {"Outer": nested(cloud, outer, child)}}

    stack = cloud.create(root("1", Old=QUEUE))
    child = cloud.physical_ids(stack)["Outer"]
    grandchild = cloud.physical_ids(child)["Inner"]
    template = root("2", New=QUEUE)
    assert "ChangeSetId" not in changes(cloud.propose(stack, template))["Outer"]

    top = cloud.propose(stack, template, IncludeNestedStacks=True)
    middle = inside(cloud, top, "Outer")
    bottom = inside(cloud, middle, "Inner")
    assert top["IncludeNestedStacks"] and list(changes(middle)) == ["Inner"]
    assert (middle["StackId"], bottom["StackId"]) == (child, grandchild)
    assert bottom["ParentChangeSetId"] == middle["ChangeSetId"]
    assert bottom["RootChangeSetId"] == top["ChangeSetId"]
    assert (bottom["Status"], bottom["ExecutionStatus"]) == ("CREATE_COMPLETE", "UNAVAILABLE")
    listed = changes(bottom)
    assert {name: (c["Action"], c.get("Replacement")) for name, c in listed.items()} == {
        "A": ("Modify", "False"),
        "Named": ("Modify", "True"),
        "New": ("Add", None),
        "Old": ("Remove", None),
    }
    assert listed["Named"]["Scope"] == ["Properties"]
    assert causes(listed["Named"]) == [("QueueName", "Always", "Static", "DirectModification")]
    with refused("InvalidChangeSetStatus"):
        cloud.cfn.execute_change_set(ChangeSetName=bottom["ChangeSetId"])
    with refused("ValidationError", "root change set"):
        cloud.cfn.delete_change_set(ChangeSetName=bottom["ChangeSetId"])

    root("uploaded-after-the-review")
    cloud.cfn.execute_change_set(ChangeSetName=top["ChangeSetId"])
    assert (cloud.outcome(stack), held(cloud, grandchild)) == ("UPDATE_COMPLETE", "2")
    assert inside(cloud, middle, "Inner")["ExecutionStatus"] == "EXECUTE_COMPLETE"
    unchanged = cloud.propose(stack, root("2", New=QUEUE), IncludeNestedStacks=True)
    assert "didn't contain changes" in unchanged["StatusReason"]


def test_a_new_child_waits_in_review_and_goes_with_the_root(cloud: Cloud) -> None:
    child = holding("1", Inner=nested(cloud, unique("inner"), holding("2")))
    template = {"Resources": {"Child": nested(cloud, unique("child"), child)}}
    stack = unique("stack")
    dropped, kept = (
        cloud.propose(stack, template, ChangeSetType="CREATE", IncludeNestedStacks=True)
        for _ in range(2)
    )
    orphan = inside(cloud, inside(cloud, dropped, "Child"), "Inner")
    assert changes(orphan)["A"]["Action"] == "Add"
    assert cloud.stack(orphan["StackId"])["StackStatus"] == "REVIEW_IN_PROGRESS"
    cloud.cfn.delete_change_set(ChangeSetName=dropped["ChangeSetId"])
    assert cloud.stack(orphan["StackId"])["StackStatus"] == "DELETE_COMPLETE"
    with refused("ChangeSetNotFound"):
        cloud.cfn.describe_change_set(ChangeSetName=orphan["ChangeSetId"])

    cloud.cfn.execute_change_set(ChangeSetName=kept["ChangeSetId"])
    assert cloud.outcome(stack) == "CREATE_COMPLETE"
    assert cloud.physical_ids(stack)["Child"] == changes(kept)["Child"]["PhysicalResourceId"]
    assert held(cloud, inside(cloud, inside(cloud, kept, "Child"), "Inner")["StackId"]) == "2"


def test_a_value_from_a_sibling_is_unknown_and_a_literal_is_not(cloud: Cloud) -> None:
    outputs = {"Outputs": {"Name": {"Value": unique("queue")}}}
    producer = nested(cloud, unique("producer"), holding("1") | outputs)
    names = ("Passed", "Literal", "Fixed")
    consumer = {
        "Parameters": {name: {"Type": "String"} for name in names},
        "Resources": {f"{name}Queue": queue_named({"Ref": name}) for name in names},
    }
    fixed, key = unique("fixed"), unique("consumer")

    def root() -> Json:
        passed = {"Fn::GetAtt": ["Producer", "Outputs.Name"]}
        values = {"Passed": passed, "Literal": unique("literal"), "Fixed": fixed}
        child = nested(cloud, key, consumer, Parameters=values)
        return {"Resources": {"Producer": producer, "Consumer": child}}

    top = cloud.propose(cloud.create(root()), root(), IncludeNestedStacks=True)
    assert (top["ExecutionStatus"], changes(top)["Consumer"]["Replacement"]) == (
        "AVAILABLE",
        "False",
    )
    assert "didn't contain changes" in inside(cloud, top, "Producer")["StatusReason"]
    listed = changes(inside(cloud, top, "Consumer"))
    replacements = {name: change["Replacement"] for name, change in listed.items()}
    assert replacements == {"LiteralQueue": "True", "PassedQueue": "Conditional"}
    assert causes(listed["PassedQueue"]) == [
        ("QueueName", "Always", "Dynamic", "ParameterReference")
    ]


def test_a_broken_child_fails_the_root(cloud: Cloud) -> None:
    key = unique("child")
    template = {"Resources": {"Child": nested(cloud, key, holding("1"))}}
    stack = cloud.create(template)
    nested(cloud, key, {"Resources": {"A": {"Type": "No::Such::Type"}}})
    top = cloud.propose(stack, template, IncludeNestedStacks=True)
    child = inside(cloud, top, "Child")
    assert top["Status"] == child["Status"] == "FAILED"
    assert f"Nested change set {child['ChangeSetId']} was not" in top["StatusReason"]
    assert "Unrecognized resource types" in child["StatusReason"]


def test_a_sam_child_takes_parameters_and_tags_from_its_parent(cloud: Cloud) -> None:
    function = {
        "Runtime": "python3.13",
        "Handler": "index.handler",
        "CodeUri": {"Bucket": cloud.bucket, "Key": {"Ref": "Key"}},
        "Description": {"Ref": "Queue"},
        "AutoPublishAlias": "live",
    }
    child = {
        "Transform": "AWS::Serverless-2016-10-31",
        "Parameters": {
            "Key": {"Type": "String"},
            "Queue": {"Type": "String", "AllowedPattern": "arn:.*"},
        },
        "Resources": {"Fn": {"Type": "AWS::Serverless::Function", "Properties": function}},
    }
    stack, key = unique("stack"), unique("child")

    def root(answer: str) -> Json:
        code = cloud.upload(answering(answer), f"{key}-{answer}")["S3Key"]
        values = {"Key": code, "Queue": {"Fn::GetAtt": ["Queue", "Arn"]}}
        return {
            "Resources": {"Queue": QUEUE, "Child": nested(cloud, key, child, Parameters=values)}
        }

    options: Json = {"IncludeNestedStacks": True, "Tags": [{"Key": "team", "Value": "a"}]}
    assert cloud.update(stack, root("a"), ChangeSetType="CREATE", **options) == "CREATE_COMPLETE"
    assert "didn't contain changes" in cloud.propose(stack, root("a"), **options)["StatusReason"]
    top = cloud.propose(stack, root("b"), **options)
    listed = changes(inside(cloud, top, "Child"))
    assert {cause[0] for cause in causes(listed["Fn"])} == {"Code"}
    assert "FnRole" not in listed
    cloud.cfn.execute_change_set(ChangeSetName=top["ChangeSetId"])
    assert cloud.outcome(stack) == "UPDATE_COMPLETE"
    assert (
        cloud.invoke(cloud.physical_ids(cloud.physical_ids(stack)["Child"])["FnAliaslive"]) == "b"
    )
