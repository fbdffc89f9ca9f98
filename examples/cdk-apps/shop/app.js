// Two stacks: `Store` has a table, and `Checkout` writes to it from a function in a nested stack.
// `-c tax=25` sets the tax, in percent.
const path = require("node:path");
const { App, CfnOutput, NestedStack, RemovalPolicy, Stack } = require("aws-cdk-lib");
const { AttributeType, BillingMode, Table } = require("aws-cdk-lib/aws-dynamodb");
const lambda = require("aws-cdk-lib/aws-lambda");

const app = new App();

const store = new Stack(app, "Store", { tags: { team: "shop" } });
const orders = new Table(store, "Orders", {
  partitionKey: { name: "id", type: AttributeType.STRING },
  billingMode: BillingMode.PAY_PER_REQUEST,
  removalPolicy: RemovalPolicy.DESTROY,
});
new CfnOutput(store, "TableName", { value: orders.tableName });

const checkout = new Stack(app, "Checkout", { tags: { team: "shop" } });
const till = new lambda.Function(new NestedStack(checkout, "Pricing"), "Till", {
  runtime: lambda.Runtime.NODEJS_22_X,
  code: lambda.Code.fromAsset(path.join(__dirname, "handler")),
  handler: "index.handler",
  environment: { TABLE: orders.tableName, TAX_PERCENT: String(app.node.tryGetContext("tax") ?? 20) },
});
orders.grantWriteData(till);
new CfnOutput(checkout, "FunctionName", { value: till.functionName });
