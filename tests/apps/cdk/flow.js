// An app of its own, so that the assembly of `app.js` keeps its two stacks.
const { readFileSync } = require("node:fs");
const { App, CfnOutput, NestedStack, Stack } = require("aws-cdk-lib");
const lambda = require("aws-cdk-lib/aws-lambda");
const sfn = require("aws-cdk-lib/aws-stepfunctions");
const tasks = require("aws-cdk-lib/aws-stepfunctions-tasks");

const runtime = lambda.Runtime.PYTHON_3_13;
const [, build] = readFileSync("src/api/handler.py", "utf8").match(/^BUILD = "(.*)"$/m);
const app = new App({ treeMetadata: false, stackTraces: false });

const stack = new Stack(app, "shop-flow");
const api = new lambda.Function(stack, "Api", {
  runtime,
  handler: "handler.handle",
  code: lambda.Code.fromAsset("src/api"),
});

const jobs = new NestedStack(stack, "Jobs");
const worker = new lambda.Function(jobs, "Worker", {
  runtime,
  handler: "worker.handle",
  code: lambda.Code.fromAsset("src/worker"),
});

const steps = new tasks.LambdaInvoke(stack, "Ask", { lambdaFunction: api })
  .next(new tasks.LambdaInvoke(stack, "Work", { lambdaFunction: worker }))
  .next(new sfn.Pass(stack, "Label", { result: sfn.Result.fromObject({ build }) }));
const flow = new sfn.StateMachine(stack, "Flow", {
  definitionBody: sfn.DefinitionBody.fromChainable(steps),
});

new CfnOutput(stack, "ApiName", { value: api.functionName });
new CfnOutput(stack, "WorkerName", { value: worker.functionName });
new CfnOutput(stack, "FlowArn", { value: flow.stateMachineArn });
