//! One client for every AWS service, driven by botocore's service models.
//!
//! A call is validated against the model, encoded in the service's protocol, sent to the endpoint that the service's
//! rules choose, and decoded. Signing, credentials and connections are the smithy runtime's.

mod batch;
mod bundle;
mod classify;
mod config;
mod customize;
mod endpoint;
mod error;
mod http;
mod mfa;
pub mod model;
pub(crate) mod pace;
mod paginate;
mod path;
mod presign;
mod role;
#[cfg(test)]
mod tests;
mod traits;
pub(crate) mod transport;
mod validate;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use backstay_engine::provider::meter::Use;
use backstay_engine::provider::schedule::Crowd;
use backstay_engine::provider::{CallContext, FailureKind};
use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;

pub use self::batch::BatchCall;
use self::batch::Batches;
pub(crate) use self::classify::classify;
pub use self::config::{assuming, in_local_account, in_region, local_config, user_config};
use self::endpoint::Endpoint;
pub use self::endpoint::partition;
pub use self::error::CallError;
pub use self::http::keep_connections;
use self::model::{Model, Operation};
use self::pace::Lane;
use self::paginate::Listing;
pub use self::role::Role;
use self::transport::Transport;
use self::wire::{Fault, Reply, Request};

/// The client only smooths over blips. Longer waits belong to the engine, which knows the deadline and the graph.
const MAX_ATTEMPTS: u32 = 4;
const RESEND_WINDOW: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

const NO_REGION: &str = "no AWS region is set. Pass --region, set AWS_REGION, or add a region to the profile.";

type Dated = (Value, Option<jiff::Timestamp>);

/// Sees the calls of a client, and may answer them in the service's place.
pub trait Tap: Send + Sync {
    /// An answer is used only if the input fits the model.
    fn answer(&self, service: &str, operation: &str, input: &Value) -> Option<Result<Value, CallError>>;

    /// Hears how a call that it did not answer went.
    fn hear(&self, service: &str, operation: &str, input: &Value, reply: &Result<Value, CallError>);
}

/// Clones share their connections, credentials and batches.
#[derive(Clone)]
pub struct Client {
    config: Arc<SdkConfig>,
    transport: Arc<Transport>,
    region: Arc<str>,
    tap: Option<Arc<dyn Tap>>,
    is_paced: bool,
    batches: Arc<Batches>,
    context: CallContext,
}

impl Client {
    pub fn new(config: &SdkConfig) -> Client {
        let region = config.region().map_or("", |region| region.as_ref()).into();
        Client {
            config: Arc::new(config.clone()),
            transport: Arc::new(Transport::new(config)),
            region,
            tap: None,
            is_paced: true,
            batches: Arc::default(),
            context: CallContext::default(),
        }
    }

    pub fn in_context(&self, context: &CallContext) -> Client {
        Client { context: context.clone(), ..self.clone() }
    }

    pub fn context(&self) -> &CallContext {
        &self.context
    }

    pub fn tapped(self, tap: Arc<dyn Tap>) -> Client {
        Client { tap: Some(tap), batches: Arc::default(), ..self }
    }

    /// For calls that must never queue behind others, such as those that keep a lease.
    pub fn unpaced(self) -> Client {
        Client { is_paced: false, ..self }
    }

    /// The waits that poll `operation`, or with none the service at large.
    pub fn crowd(&self, service: &'static str, operation: &'static str) -> Crowd {
        pace::crowd(self.config.endpoint_url().unwrap_or_default(), &self.region, service, operation)
    }

    /// Empty if none is configured. Every call then fails, and says how to set one.
    pub fn region(&self) -> &str {
        &self.region
    }

    pub fn in_region(&self, region: &str) -> Client {
        Client { region: region.into(), ..self.clone() }
    }

    /// `service` is botocore's name: `sqs`, `logs`, `events`. Blobs are base64 text and timestamps RFC 3339 text.
    /// A null member is an absent one. A write whose outcome is unknown is never sent again.
    pub async fn call(&self, service: &str, operation: &str, input: Value) -> Result<Value, CallError> {
        Ok(self.call_dated(service, operation, input).await?.0)
    }

    /// The reply, and the time by the service's clock.
    pub async fn call_dated(&self, service: &str, operation: &str, input: Value) -> Result<Dated, CallError> {
        self.invoke(find(service, operation)?, input).await
    }

    /// For an operation whose `Body` is a blob, which is then neither encoded nor copied. No tap sees it.
    pub async fn upload(
        &self,
        service: &str,
        operation: &str,
        mut input: Value,
        body: Bytes,
    ) -> Result<Value, CallError> {
        input["Body"] = "".into();
        Ok(self.exchange(find(service, operation)?, input, Some(body)).boxed().await?.0)
    }

    /// S3 names a bucket's region in a header, even when it refuses the request.
    pub async fn bucket_region(&self, bucket: &str) -> Option<String> {
        let operation = find("s3", "HeadBucket").ok()?;
        let (endpoint, request) = self.prepare(operation, serde_json::json!({"Bucket": bucket}), None).ok()?;
        let reply = self.transport.send(operation, &endpoint, &request).await.ok()?;
        reply.headers.get("x-amz-bucket-region").map(str::to_owned)
    }

    /// Follows the model's paginator, if the operation has one, and gives one reply with the results joined.
    pub async fn call_all(&self, service: &str, operation: &str, mut input: Value) -> Result<Value, CallError> {
        let found = find(service, operation)?;
        let Some(paginator) = &found.traits.paginator else { return Ok(self.invoke(found, input).await?.0) };
        let mut listing = Listing::new(paginator);
        loop {
            let (page, _) = self.invoke(found, input.clone()).await?;
            if !listing.add(page, &mut input).map_err(|reason| CallError::refused(service, operation, reason))? {
                return Ok(listing.finish());
            }
        }
    }

    /// Boxed, or the compiler would go through the runtime's whole future again for each of the many callers.
    fn invoke(&self, operation: &'static Operation, input: Value) -> BoxFuture<'_, Result<Dated, CallError>> {
        Box::pin(self.through_tap(operation, input))
    }

    async fn through_tap(&self, operation: &'static Operation, mut input: Value) -> Result<Dated, CallError> {
        let Some(tap) = &self.tap else { return self.exchange(operation, input, None).await };
        let (service, name) = (operation.model.service.as_str(), operation.name);
        if let Some(answer) = tap.answer(service, name, &input) {
            check(operation, &mut input).map_err(|reason| CallError::refused(service, name, reason))?;
            return Ok((answer?, None));
        }
        let reply = self.exchange(operation, input.clone(), None).await;
        tap.hear(service, name, &input, &reply.clone().map(|(reply, _)| reply));
        reply
    }

    async fn exchange(
        &self,
        operation: &'static Operation,
        input: Value,
        body: Option<Bytes>,
    ) -> Result<Dated, CallError> {
        let (endpoint, request) = self
            .prepare(operation, input, body)
            .map_err(|reason| CallError::refused(&operation.model.service, operation.name, reason))?;
        let (origin, service) = (endpoint.url.origin(), operation.model.service.as_str());
        let lane = self.is_paced.then(|| Lane::of(&origin, &endpoint.signing_region, service, operation.name));
        let mut resends = 0;
        let mut spent = Duration::ZERO;
        loop {
            let turn = match &lane {
                Some(lane) => {
                    let turn = lane.turn(&self.context, !error::is_read(operation)).await;
                    Some(turn.ok_or_else(|| CallError::gave_up(operation))?)
                }
                None => None,
            };
            let began = Instant::now();
            let outcome = self.attempt(operation, &endpoint, &request).await;
            spent += began.elapsed();
            let error = outcome.as_ref().err();
            if let Some(turn) = turn.filter(|_| error.is_none_or(|error| error.status.is_some()))
                && turn.answered(error.is_some_and(|error| error.kind() == FailureKind::Throttled))
            {
                continue;
            }
            match error.map(CallError::kind) {
                None if !error::is_read(operation) => self.context.note_written(),
                Some(FailureKind::NotFound) => self.context.note_missed(),
                _ => {}
            }
            if !error.is_some_and(CallError::can_resend) || resends + 1 == MAX_ATTEMPTS || spent >= RESEND_WINDOW {
                return outcome;
            }
            let _busy = self.context.meter.start(Use::Retries);
            tokio::time::sleep((FIRST_BACKOFF * (1 << resends)).mul_f64(0.5 + fastrand::f64())).await;
            resends += 1;
        }
    }

    fn prepare(
        &self,
        operation: &'static Operation,
        mut input: Value,
        body: Option<Bytes>,
    ) -> Result<(Endpoint, Request), String> {
        if self.region.is_empty() {
            return Err(NO_REGION.to_owned());
        }
        check(operation, &mut input)?;
        let mut request = wire::encode(operation, &input)?;
        if let Some(body) = body {
            request.set_body(body);
        }
        customize::request(operation, &mut request)?;
        Ok((endpoint::resolve(&self.config, &self.region, operation, &input)?, request))
    }

    async fn attempt(
        &self,
        operation: &'static Operation,
        endpoint: &Endpoint,
        request: &Request,
    ) -> Result<Dated, CallError> {
        let started = Instant::now();
        let span = call_span(&operation.model.service, operation.name);
        let reply = self.transport.send(operation, endpoint, request).instrument(span.clone()).await;
        tracing::debug!(
            service = operation.model.service,
            operation = operation.name,
            status = reply.as_ref().ok().map(|reply| reply.status),
            elapsed = ?started.elapsed(),
            "AWS call"
        );
        let reply = reply.map_err(|silence| CallError::unanswered(operation, endpoint, silence));
        let reply = reply.inspect_err(|_| _ = span.record("error", "no reply"))?;
        span.record("status", reply.status);
        let date = reply.headers.get("date").and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        Ok((interpret(operation, &reply).inspect_err(|error| _ = span.record("error", &error.code))?, date))
    }
}

/// For one request. Its `error` is a code, since a message can echo a secret.
pub(crate) fn call_span(service: &str, operation: &str) -> tracing::Span {
    tracing::info_span!("call", service, operation, status = tracing::field::Empty, error = tracing::field::Empty)
}

fn find(service: &str, operation: &str) -> Result<&'static Operation, CallError> {
    Model::load(service)
        .and_then(|model| model.operation(operation))
        .map_err(|error| CallError::refused(service, operation, error.to_string()))
}

fn check(operation: &'static Operation, input: &mut Value) -> Result<(), String> {
    customize::input(operation, input)?;
    validate::check(operation.input, input)
}

fn interpret(operation: &Operation, reply: &Reply) -> Result<Value, CallError> {
    if let Some(fault) = Fault::find(operation, reply) {
        return Err(CallError::answered(operation, reply.status, fault));
    }
    let mut output =
        wire::decode(operation, reply).map_err(|reason| CallError::unreadable(operation, reply.status, &reason))?;
    customize::output(operation, &mut output);
    Ok(output)
}
