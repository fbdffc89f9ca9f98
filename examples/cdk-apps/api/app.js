// A REST API that counts visits: GET /ada answers with a greeting, and with how often Ada has called.
const path = require("node:path");
const { App, CfnOutput, RemovalPolicy, Stack } = require("aws-cdk-lib");
const { LambdaRestApi } = require("aws-cdk-lib/aws-apigateway");
const { AttributeType, BillingMode, Table } = require("aws-cdk-lib/aws-dynamodb");
const lambda = require("aws-cdk-lib/aws-lambda");

const stack = new Stack(new App(), "Visits");

const table = new Table(stack, "Counts", {
  partitionKey: { name: "visitor", type: AttributeType.STRING },
  billingMode: BillingMode.PAY_PER_REQUEST,
  removalPolicy: RemovalPolicy.DESTROY,
});

const handler = new lambda.Function(stack, "Greeter", {
  runtime: lambda.Runtime.NODEJS_22_X,
  code: lambda.Code.fromAsset(path.join(__dirname, "handler")),
  handler: "index.handler",
  environment: { TABLE: table.tableName },
});
table.grantReadWriteData(handler);

const api = new LambdaRestApi(stack, "Api", { handler, cloudWatchRole: false });

new CfnOutput(stack, "ApiId", { value: api.restApiId });
