//! The tracing span of one resource's step. It holds names only, and never a property.

use backstay_journal::{Intent, Operation};
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::Stop;
use crate::provider::meter::{Meter, Spent};
use crate::session::Engine;

/// Runs the step for `logical_id`, traced, and reports the time that it booked on `meter`.
pub(super) async fn step<T>(
    engine: &Engine,
    logical_id: &str,
    meter: &Meter,
    work: impl Future<Output = Result<T, Stop>> + Unpin,
) -> Result<T, Stop> {
    let span = tracing::info_span!(
        "resource",
        stack = engine.stack_name,
        id = logical_id,
        resource_type = Empty,
        action = Empty,
        error = Empty
    );
    let began = (engine.clock)();
    let outcome = work.instrument(span.clone()).await;
    if engine.observer.is_timing() {
        let stack = engine.stack_name.clone();
        let ended = (engine.clock)();
        engine.observer.spent(Spent { stack, logical_id: logical_id.to_owned(), began, ended, times: meter.times() });
    }
    if let Some(cause) = outcome.as_ref().err().and_then(|stop| stop.diagnostics().first()) {
        span.record("error", cause.message.as_str());
    }
    outcome
}

/// Says what the current step turned out to do.
pub(super) fn intends(intent: &Intent) {
    let action = match intent.operation {
        Operation::Delete => "delete",
        Operation::Create | Operation::Update => intent.change_type.name(),
    };
    Span::current().record("resource_type", &intent.resource_type).record("action", action);
}
