// Answers a custom resource request. Inline functions require this module, as they do under CloudFormation.

exports.SUCCESS = "SUCCESS";
exports.FAILED = "FAILED";

exports.send = (event, context, status, data, physicalResourceId, noEcho) =>
  new Promise((resolve) => {
    const body = JSON.stringify({
      Status: status,
      Reason: `See the log stream ${context.logStreamName}`,
      PhysicalResourceId: physicalResourceId || context.logStreamName,
      StackId: event.StackId,
      RequestId: event.RequestId,
      LogicalResourceId: event.LogicalResourceId,
      NoEcho: Boolean(noEcho),
      Data: data,
    });
    const finish = (outcome) => {
      console.log(outcome);
      resolve();
      context.done?.();
    };
    const transport = require(event.ResponseURL.startsWith("http:") ? "http" : "https");
    // The URL is signed for an empty content type.
    const headers = { "content-type": "", "content-length": Buffer.byteLength(body) };
    transport
      .request(event.ResponseURL, { method: "PUT", headers }, (reply) => {
        reply.resume();
        finish(`answered ${status}: HTTP ${reply.statusCode}`);
      })
      .on("error", (error) => finish(`could not answer ${status}: ${error}`))
      .end(body);
  });
