import json

import pytest
from support import ACCOUNT, Cloud, eventually, refused, unique


def test_a_subject_reaches_a_queue(cloud: Cloud) -> None:
    sns, name = cloud.client("sns"), unique("news")
    topic, queue = (
        sns.create_topic(Name=name)["TopicArn"],
        f"arn:aws:sqs:us-east-1:{ACCOUNT}:{name}",
    )
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": queue,
    }
    attributes = {"Policy": json.dumps({"Statement": [statement]})}
    url = cloud.sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue)
    sns.publish(TopicArn=topic, Subject="é" * 99, Message="body")
    [message] = eventually(lambda: cloud.sqs.receive_message(QueueUrl=url).get("Messages"))
    envelope = json.loads(message["Body"])
    assert (envelope["Subject"], envelope["Message"]) == ("é" * 99, "body")


@pytest.mark.parametrize("subject", ["a\nb", "a\r", "a\tb", "a\x7f", "a\u2028b", "x" * 100])
def test_a_bad_subject_is_refused(cloud: Cloud, subject: str) -> None:
    sns = cloud.client("sns")
    topic = sns.create_topic(Name=unique("news"))["TopicArn"]
    with refused("InvalidParameter", "Invalid parameter: Subject"):
        sns.publish(TopicArn=topic, Subject=subject, Message="body")
