const { App, CfnOutput, NestedStack, Stack } = require("aws-cdk-lib");
const lambda = require("aws-cdk-lib/aws-lambda");
const sqs = require("aws-cdk-lib/aws-sqs");

const runtime = lambda.Runtime.PYTHON_3_13;
const app = new App({ treeMetadata: false, stackTraces: false });

// `shop-api` sorts first but must be deployed second, since it imports this queue.
const queues = new Stack(app, "shop-queues");
const orders = new sqs.Queue(queues, "Orders");

const stack = new Stack(app, "shop-api", { tags: { team: "shop" } });
const retries = new sqs.Queue(stack, "Retries");
const layer = new lambda.LayerVersion(stack, "Shared", {
  code: lambda.Code.fromAsset("src/layer"),
  compatibleRuntimes: [runtime],
});
const api = new lambda.Function(stack, "Api", {
  runtime,
  handler: "handler.handle",
  code: lambda.Code.fromAsset("src/api"),
  layers: [layer],
  environment: { ORDERS_URL: orders.queueUrl, RETRIES_URL: retries.queueUrl },
});
orders.grantSendMessages(api);
new lambda.Alias(stack, "Live", { aliasName: "live", version: api.currentVersion });

const jobs = new NestedStack(stack, "Jobs");
const worker = new lambda.Function(jobs, "Worker", {
  runtime,
  handler: "worker.handle",
  code: lambda.Code.fromAsset("src/worker"),
  environment: { RETRIES_URL: retries.queueUrl },
});

new CfnOutput(stack, "ApiName", { value: api.functionName });
new CfnOutput(stack, "WorkerName", { value: worker.functionName });
