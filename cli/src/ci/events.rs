//! `--events`: one line of JSON for each thing that happens. Unlike the journal's, these lines hold no settings.

use std::sync::Arc;

use async_trait::async_trait;
use backstay_engine::progress::{Board, Change, Checker, LongWait, Observer, Preview};
use backstay_engine::provider::Failure;
use backstay_engine::provider::meter::Spent;
use backstay_engine::value::Diagnostic;
use backstay_engine::value::marker::mask_identifier;
use backstay_journal::Event;
use serde_json::{Value, json};

use super::sink::Sink;
use crate::exit::Exit;
use crate::render::Terminal;

/// Raised only when a field is taken away, or changes its meaning.
const VERSION: u32 = 1;

#[derive(Clone)]
pub struct Events {
    sink: Arc<Sink>,
    terminal: Terminal,
}

impl Events {
    pub fn start(sink: Sink, command: &str, terminal: &Terminal) -> Self {
        let events = Self { sink: Arc::new(sink), terminal: terminal.clone() };
        events.write("started", [json!({"command": command, "backstay": env!("CARGO_PKG_VERSION")})]);
        events
    }

    pub fn finish(&self, exit: Exit, result: &Value) {
        self.write("finished", [json!({"exitCode": exit as u8, "result": result})]);
    }

    pub fn sink(&self) -> &Sink {
        &self.sink
    }

    pub fn beside(&self, stack: &str, region: &str, inner: Box<dyn Observer>) -> Box<dyn Observer> {
        Box::new(Tee { events: self.clone(), place: json!({"stack": stack, "region": region}), inner })
    }

    fn write(&self, event: &str, parts: impl IntoIterator<Item = Value>) {
        let mut line = json!({"v": VERSION, "at": jiff::Timestamp::now(), "event": event});
        for part in parts {
            for (key, value) in part.as_object().into_iter().flatten() {
                line[key] = self.terminal.redacted(value);
            }
        }
        self.sink.write(&format!("{line}\n"));
    }
}

struct Tee {
    events: Events,
    place: Value,
    inner: Box<dyn Observer>,
}

impl Tee {
    fn write(&self, event: &str, fields: Value) {
        self.events.write(event, [self.place.clone(), fields]);
    }
}

#[async_trait(?Send)]
#[warn(clippy::missing_trait_methods, reason = "whatever is not passed on would be lost to the terminal")]
impl Observer for Tee {
    fn planning(&self) {
        self.inner.planning();
    }

    fn is_timing(&self) -> bool {
        self.inner.is_timing()
    }

    fn spent(&self, step: Spent) {
        self.inner.spent(step);
    }

    fn board(&self) -> Option<&Board> {
        self.inner.board()
    }

    fn planned(&self, preview: &Preview) {
        let stack = self.place["stack"].as_str().unwrap_or_default();
        self.write("planned", json!({"plan": self.events.terminal.planned(stack, preview).json}));
        self.inner.planned(preview);
    }

    async fn consents(&self, losses: &[&Change]) -> bool {
        self.inner.consents(losses).await
    }

    fn recorded(&self, event: &Event) {
        if let Some((name, fields)) = told(event) {
            self.write(name, fields);
        }
        self.inner.recorded(event);
    }

    fn recovering(&self, logical_ids: &[&str]) {
        self.write("settling", json!({"ids": logical_ids}));
        self.inner.recovering(logical_ids);
    }

    fn waiting(&self, wait: &LongWait<'_>) {
        self.write("waiting", json!({"id": wait.id, "seconds": wait.at_most.as_secs(), "command": wait.way_out}));
        self.inner.waiting(wait);
    }

    fn retrying(&self, logical_id: &str, failure: &Failure) {
        self.write("retrying", json!({"id": logical_id, "error": failure.message}));
        self.inner.retrying(logical_id, failure);
    }

    fn diagnosed(&self, diagnostic: &Diagnostic) {
        self.write("diagnostic", self.events.terminal.diagnostic_json(diagnostic));
        self.inner.diagnosed(diagnostic);
    }

    fn checker(&self) -> Option<&dyn Checker> {
        self.inner.checker()
    }
}

fn told(event: &Event) -> Option<(&'static str, Value)> {
    let step = |id: &str, kind: &str, operation, action| json!({"id": id, "type": kind, "operation": operation, "action": action});
    Some(match event {
        Event::Began(began) => ("began", json!({"kind": began.kind})),
        Event::Intent(it) => {
            ("working", step(&it.placement.logical_id, &it.resource_type, it.operation, it.change_type))
        }
        Event::Done(it) => {
            let mut fields = step(&it.logical_id, &it.resource_type, it.operation, it.change_type);
            fields["physicalId"] = mask_identifier(&it.physical.identifier).into();
            ("done", fields)
        }
        Event::Failed(it) => {
            let mut fields = step(&it.logical_id, &it.resource_type, it.operation, it.change_type);
            fields["outcome"] = json!(it.outcome);
            fields["error"] = json!(it.error);
            ("failed", fields)
        }
        Event::Applied(_) | Event::Prepared(_) => ("applied", json!({})),
        Event::Committed(closing) => ("committed", json!({"revision": closing.revision})),
        Event::RolledBack(closing) => ("rolled-back", json!({"revision": closing.revision})),
        _ => return None,
    })
}
