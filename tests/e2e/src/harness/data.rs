//! Queues and tables, and the data in them that a deployment must not lose.

use aws_sdk_sqs::types::QueueAttributeName;

use super::{LocalCloud, block_on};

impl LocalCloud {
    fn queue_url(&self, queue: &str) -> Option<String> {
        block_on(self.aws.sqs().get_queue_url().queue_name(queue).send()).ok()?.queue_url
    }

    /// Answers `None` if there is no such queue.
    pub fn queue_attribute(&self, queue: &str, name: &str) -> Option<String> {
        let name = QueueAttributeName::from(name);
        let request = self.aws.sqs().get_queue_attributes().queue_url(self.queue_url(queue)?);
        block_on(request.attribute_names(name.clone()).send()).unwrap().attributes?.remove(&name)
    }

    #[track_caller]
    pub fn send_message(&self, queue: &str) {
        let url = self.queue_url(queue).unwrap_or_else(|| panic!("there is no queue {queue}"));
        block_on(self.aws.sqs().send_message().queue_url(url).message_body("order").send())
            .unwrap();
    }

    /// Whether the queue exists, and holds the one message that was sent to it.
    pub fn has_message(&self, queue: &str) -> bool {
        self.queue_attribute(queue, "ApproximateNumberOfMessages").as_deref() == Some("1")
    }

    /// Writes an item to a table that [`super::template::table`] makes, as soon as that exists.
    pub fn put_item(&self, table: &str) {
        let script = "dynamodb.get_waiter('table_exists').wait(TableName=sys.argv[1], WaiterConfig={'Delay': 0.1, 'MaxAttempts': 600})\n\
                      dynamodb.put_item(TableName=sys.argv[1], Item={'id': {'S': 'order'}})";
        self.boto3("dynamodb", script, &[table]);
    }

    /// Whether the table exists, and holds the one item that was written to it.
    pub fn has_item(&self, table: &str) -> bool {
        let script = "try: print(dynamodb.scan(TableName=sys.argv[1])['Count'])\n\
                      except dynamodb.exceptions.ResourceNotFoundException: pass";
        self.boto3("dynamodb", script, &[table]).trim() == "1"
    }
}
