// Three stacks in a chain. `out-trio-a` is its synthesis, and `out-trio-b` the same with BUILD = "b".
const { App, CfnOutput, Stack } = require("aws-cdk-lib");
const lambda = require("aws-cdk-lib/aws-lambda");

const app = new App({ treeMetadata: false, stackTraces: false, analyticsReporting: false });

let before;
for (const name of ["data", "api", "web"]) {
  const stack = new Stack(app, `trio-${name}`);
  const handler = new lambda.Function(stack, "Handler", {
    functionName: `trio-${name}-Handler`,
    runtime: lambda.Runtime.PYTHON_3_13,
    handler: "worker.handle",
    code: lambda.Code.fromAsset("src/worker"),
    // This makes the stack import from the one before it.
    environment: before ? { UPSTREAM: before.functionArn } : {},
  });
  new lambda.Alias(stack, "Live", { aliasName: "live", version: handler.currentVersion });
  new CfnOutput(stack, "HandlerName", { value: handler.functionName });
  before = handler;
}
