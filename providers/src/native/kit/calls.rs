//! The calls that a provider makes through its [`Kit`].

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::mapper::Mapper;
use super::{Arc, BatchCall, Failure, FailureKind, Kit, Result, Tree, found, merged};
use crate::client::CallError;

impl Kit {
    pub async fn call(&self, operation: &str, input: Value) -> Result<Value> {
        Ok(self.send(operation, &input).await??)
    }

    /// Calls `operation` with those properties that it takes.
    pub async fn call_with(&self, operation: &str, properties: &Value) -> Result<Value> {
        self.call(operation, self.request(operation, properties)?).await
    }

    /// Every page of a listing, joined.
    pub async fn list(&self, operation: &str, input: Value) -> Result<Value> {
        Ok(self.context.client.call_all(self.spec.service, operation, self.fit(operation, &input)?).await?)
    }

    /// The reply to a batch that held `key`, or `None` if the caller is to make a call of its own.
    pub async fn batched(&self, call: &'static BatchCall, key: &str) -> Result<Option<Arc<Value>>> {
        self.context.client.batched(self.spec.service, call, key).await
    }

    /// `None` if the service does not find the thing.
    pub async fn get(&self, operation: &str, input: Value) -> Result<Option<Value>> {
        found(self.call(operation, input).await)
    }

    /// Succeeds if the thing is gone already.
    pub async fn remove(&self, operation: &str, input: Value) -> Result<()> {
        self.get(operation, input).await.map(drop)
    }

    /// Null if the reply is not `needed`, or if the service does not find the thing.
    pub async fn get_if(&self, needed: bool, operation: &str, input: Value) -> Result<Value> {
        Ok(if needed { self.get(operation, input).await?.unwrap_or_default() } else { Value::Null })
    }

    /// Sets a sub-configuration of `target` by passing `value` as `member`, or removes it if `value` is blank.
    pub async fn put_or_remove(
        &self,
        [put, delete]: [&str; 2],
        target: &Value,
        member: &str,
        value: &Value,
    ) -> Result<()> {
        if value.is_blank() {
            return self.remove(delete, target.clone()).await;
        }
        self.call(put, merged(target, &json!({member: value}))).await.map(drop)
    }

    /// `None` if the service answers with one of these error codes.
    pub async fn call_unless(&self, codes: &[&str], operation: &str, input: Value) -> Result<Option<Value>> {
        match self.send(operation, &input).await? {
            Err(error) if codes.contains(&error.code.as_str()) => Ok(None),
            reply => Ok(Some(reply?)),
        }
    }

    /// For a caller that tells errors apart by their code.
    pub async fn send(&self, operation: &str, input: &Value) -> Result<Result<Value, CallError>> {
        Ok(self.context.client.call(self.spec.service, operation, self.fit(operation, input)?).await)
    }

    /// The text of the object at a template's `Bucket`, `Key`, `Version` and `ETag`.
    pub async fn s3_text(&self, location: &Value) -> Result<String> {
        let pin = json!({"VersionId": location["Version"], "IfMatch": location["ETag"].or(&location["Etag"])});
        let url = format!("s3://{}/{}", location["Bucket"].text(), location["Key"].text());
        let reply = self.context.client.call("s3", "GetObject", merged(&location.pick(&["Bucket", "Key"]), &pin)).await;
        let reply = reply.map_err(Failure::from).map_err(|failure| {
            // It is not the resource that is missing.
            let kind = if failure.kind == FailureKind::NotFound { FailureKind::Other } else { failure.kind };
            Failure::rejected(kind, format!("cannot read {url}: {failure}"))
        })?;
        let text = BASE64_STANDARD.decode(reply["Body"].text()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        text.ok_or_else(|| Failure::other(format!("{url} is not UTF-8 text")))
    }

    /// Input written by hand gets the mapper's conversions too, but all of it must fit.
    fn fit(&self, operation: &str, input: &Value) -> Result<Value> {
        let (input, refused) = Mapper::fit(input, self.input(operation)?, &[]);
        match refused.first() {
            None => Ok(input),
            Some(path) => Err(Failure::other(format!("{} {operation} does not take {path}", self.spec.service))),
        }
    }
}
