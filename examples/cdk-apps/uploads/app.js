// A bucket that announces new objects on a queue, and is emptied when the stack is destroyed.
// `-c prefix=reports/` chooses which objects are announced.
const { App, CfnOutput, RemovalPolicy, Stack } = require("aws-cdk-lib");
const { Bucket, EventType } = require("aws-cdk-lib/aws-s3");
const { SqsDestination } = require("aws-cdk-lib/aws-s3-notifications");
const { Queue } = require("aws-cdk-lib/aws-sqs");

const stack = new Stack(new App(), "Uploads");

const arrivals = new Queue(stack, "Arrivals");
const bucket = new Bucket(stack, "Files", { removalPolicy: RemovalPolicy.DESTROY, autoDeleteObjects: true });
bucket.addEventNotification(EventType.OBJECT_CREATED, new SqsDestination(arrivals), {
  prefix: stack.node.tryGetContext("prefix") ?? "inbox/",
});

new CfnOutput(stack, "BucketName", { value: bucket.bucketName });
new CfnOutput(stack, "QueueUrl", { value: arrivals.queueUrl });
