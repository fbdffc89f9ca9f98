//! Keeps the tracing spans that have ended, and spells them as OTLP does.

use std::fmt::Debug;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::app::entropy;

use crate::render::writer::safe_json;

/// Bounds the memory that a collector can cost by not answering.
const MOST_WAITING: usize = 50_000;

#[derive(Clone)]
pub struct Collector {
    trace: String,
    /// The span of the program that started backstay.
    caller: Option<String>,
    /// The run's span. It is the parent of what other tasks do, such as writing the journal.
    root: String,
    ended: Arc<Mutex<Vec<Kept>>>,
}

pub struct Kept {
    name: &'static str,
    id: String,
    parent: Option<String>,
    start: Timestamp,
    end: Timestamp,
    fields: Map<String, Value>,
}

impl Collector {
    /// `caller` holds the ids of a trace and a span.
    pub fn new(caller: Option<(String, String)>) -> Self {
        let (trace, caller) = caller.unzip();
        let trace = trace.unwrap_or_else(|| new_id() + &new_id());
        Self { trace, caller, root: new_id(), ended: Arc::default() }
    }

    /// The spans that have ended since the last call.
    pub fn take(&self) -> Vec<Value> {
        let ended = std::mem::take(&mut *self.ended.lock().unwrap_or_else(PoisonError::into_inner));
        ended.into_iter().map(|span| self.encode(&span, &safe_json(&span.fields.clone().into()))).collect()
    }

    fn encode(&self, span: &Kept, fields: &Value) -> Value {
        const INTERNAL: u8 = 1;
        const CLIENT: u8 = 3;
        const ERROR: u8 = 2;
        let text = |key: &str| fields[key].as_str().unwrap_or_default();
        let (name, kind) = match span.name {
            "run" => (format!("backstay {}", text("command")), INTERNAL),
            "resource" => (format!("{} {}", fields["action"].as_str().unwrap_or("keep"), text("id")), INTERNAL),
            "call" => (format!("{}.{}", text("service"), text("operation")), CLIENT),
            other => (other.to_owned(), INTERNAL),
        };
        let given = fields.as_object().into_iter().flatten().filter(|(key, _)| *key != "error");
        let system = (kind == CLIENT).then(|| attribute("rpc.system", &"aws-api".into()));
        let attributes = given.map(|(key, value)| attribute(&conventional(key), value)).chain(system);
        json!({
            "traceId": self.trace,
            "spanId": span.id,
            "parentSpanId": span.parent.as_deref().unwrap_or_default(),
            "name": name,
            "kind": kind,
            "startTimeUnixNano": span.start.as_nanosecond().to_string(),
            "endTimeUnixNano": span.end.as_nanosecond().to_string(),
            "attributes": attributes.collect::<Value>(),
            "status": fields.get("error").map_or(json!({}), |error| json!({"code": ERROR, "message": error})),
        })
    }
}

pub fn attribute(key: &str, value: &Value) -> Value {
    let value = if value.is_number() { json!({"intValue": value.to_string()}) } else { json!({"stringValue": value}) };
    json!({"key": key, "value": value})
}

fn conventional(field: &str) -> String {
    match field {
        "service" => "rpc.service".to_owned(),
        "operation" => "rpc.method".to_owned(),
        "status" => "http.response.status_code".to_owned(),
        "exit" => "process.exit.code".to_owned(),
        _ => format!("backstay.{field}"),
    }
}

fn new_id() -> String {
    format!("{:016x}", entropy().max(1))
}

impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Collector {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let (id, parent) = if span.name() == "run" {
            (self.root.clone(), self.caller.clone())
        } else {
            let parent = span.parent().and_then(|parent| parent.extensions().get::<Kept>().map(|it| it.id.clone()));
            (new_id(), parent.or_else(|| Some(self.root.clone())))
        };
        let start = Timestamp::now();
        let mut kept = Kept { name: span.name(), id, parent, start, end: start, fields: Map::new() };
        attributes.record(&mut kept);
        span.extensions_mut().insert(kept);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(kept) = span.extensions_mut().get_mut::<Kept>()
        {
            values.record(kept);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(kept) = context.span(&id).and_then(|span| span.extensions_mut().remove::<Kept>()) else { return };
        let mut ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        if ended.len() < MOST_WAITING || kept.id == self.root {
            ended.push(Kept { end: Timestamp::now(), ..kept });
        }
    }
}

impl Visit for Kept {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.insert(field.name().to_owned(), value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.fields.insert(field.name().to_owned(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
