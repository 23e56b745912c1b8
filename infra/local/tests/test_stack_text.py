import json

import pytest
from support import CAPABILITIES, Cloud, Json, unique
from templates import held, holding

TEXT, MASKED = "Grüße 日本 🚀", "Gr??e ?? ?"


@pytest.mark.parametrize("transform", [{}, {"Transform": "AWS::LanguageExtensions"}])
def test_non_ascii_text_reads_back_masked_and_is_deployed_intact(
    cloud: Cloud, transform: Json
) -> None:
    def template(text: str) -> Json:
        document = holding("") | transform
        document["Resources"]["A"]["Properties"]["Value"] = {"Fn::Sub": text + "|${Word}|${Round}"}
        return document | {
            "Description": text,
            "Parameters": {"Word": {"Type": "String"}, "Round": {"Type": "String", "Default": "1"}},
            "Outputs": {"Text": {"Value": text}},
        }

    stack = unique("stack")
    request = {"StackName": stack, "Capabilities": CAPABILITIES}
    body = json.dumps(template(TEXT), ensure_ascii=False)
    word = {"ParameterKey": "Word", "ParameterValue": TEXT}
    tags = [{"Key": "team", "Value": "Grüße"}]
    cloud.cfn.create_stack(**request, TemplateBody=body, Parameters=[word], Tags=tags)
    assert (cloud.outcome(stack), held(cloud, stack)) == ("CREATE_COMPLETE", f"{TEXT}|{TEXT}|1")

    described = cloud.stack(stack)
    assert described["Description"] == described["Outputs"][0]["OutputValue"] == MASKED
    assert described["Parameters"][0]["ParameterValue"] == MASKED
    assert described["Tags"] == [{"Key": "team", "Value": "Gr??e"}]
    for stage in ("Original", "Processed"):
        read = cloud.cfn.get_template(StackName=stack, TemplateStage=stage)["TemplateBody"]
        assert read["Description"] == MASKED

    kept = {"ParameterKey": "Word", "UsePreviousValue": True}
    same = cloud.propose(stack, template(TEXT), Parameters=[kept], Tags=tags)
    assert "didn't contain changes" in same["StatusReason"]
    assert cloud.propose(stack, template(MASKED), Parameters=[kept])["Changes"]
    if transform:
        # The previous template of such a stack has its parameter values built in.
        return
    parameters = [kept, {"ParameterKey": "Round", "ParameterValue": "2"}]
    cloud.cfn.update_stack(**request, UsePreviousTemplate=True, Parameters=parameters)
    assert (cloud.outcome(stack), held(cloud, stack)) == ("UPDATE_COMPLETE", f"{TEXT}|{TEXT}|2")
    on_resource = cloud.client("ssm").list_tags_for_resource(
        ResourceType="Parameter", ResourceId=cloud.physical_ids(stack)["A"]
    )
    assert tags[0] in on_resource["TagList"]
