import pytest
from support import Cloud, Json, refused, unique
from templates import holding


def producing(value: str) -> Json:
    return holding("same") | {"Outputs": {"Name": {"Value": value}}}


def output_of(stack: str) -> Json:
    return {"Fn::GetStackOutput": {"StackName": stack, "OutputName": "Name"}}


@pytest.mark.parametrize("by_change_set", [True, False])
def test_a_changed_stack_output_replaces_its_user_without_being_listed(
    cloud: Cloud, by_change_set: bool
) -> None:
    producer = cloud.create(producing(unique("queue")))
    queue = {"Type": "AWS::SQS::Queue", "Properties": {"QueueName": output_of(producer)}}
    template = {"Resources": {"Queue": queue}}
    stack = cloud.create(template)
    before = cloud.physical_ids(stack)["Queue"]
    assert "didn't contain changes" in cloud.propose(stack, template)["StatusReason"]
    with refused("ValidationError", "No updates"):
        cloud.cfn.update_stack(StackName=stack, UsePreviousTemplate=True)

    name = unique("queue")
    assert cloud.update(producer, producing(name)) == "UPDATE_COMPLETE"
    assert cloud.physical_ids(stack)["Queue"] == before
    if by_change_set:
        proposal = cloud.propose(stack, template)
        assert (proposal["ExecutionStatus"], proposal["Changes"]) == ("AVAILABLE", [])
        cloud.cfn.execute_change_set(ChangeSetName=proposal["ChangeSetId"])
    else:
        cloud.cfn.update_stack(StackName=stack, UsePreviousTemplate=True)
    assert cloud.outcome(stack) == "UPDATE_COMPLETE"
    assert cloud.physical_ids(stack)["Queue"].endswith(f"/{name}")
    assert before not in cloud.sqs.list_queues()["QueueUrls"]


def test_an_output_that_passes_on_a_stack_output_follows_it(cloud: Cloud) -> None:
    producer = cloud.create(producing("1"))
    template = holding("same") | {"Outputs": {"Copy": {"Value": output_of(producer)}}}
    stack = cloud.create(template)
    assert cloud.update(producer, producing("2")) == "UPDATE_COMPLETE"
    assert cloud.update(stack, template) == "UPDATE_COMPLETE"
    assert cloud.stack(stack)["Outputs"][0]["OutputValue"] == "2"
