//! `drift`, `outputs` and `resources`. They take no lock and write nothing.

use backstay_engine::diagnostic::Diagnostic;
use backstay_engine::drift::{Observation, Reason, Status};

use crate::app::App;
use crate::exit::{Exit, Outcome, Problem};

pub async fn drift(app: &App) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let key = app.require_stack(&site).await?;
    let state = site.state(&key).await?;
    let observations = match app.engine_of(&site, &key).await? {
        Ok(engine) => engine.drift(&state).await,
        Err(failure) => {
            let serving = state.current.keys().filter_map(|id| state.serving(id));
            serving.map(|object| Observation::new(object, Status::from(&failure))).collect()
        }
    };
    if state.run.is_some() {
        app.terminal.say("A run is unfinished. Drift is measured against what it has done so far.");
    }
    let outcome = app.terminal.observed(&key.name, &observations);
    let outcome = match observations.iter().find_map(read_failure) {
        None => outcome,
        Some(first) => outcome
            .but(Problem::new(Exit::Unsettled, Diagnostic::general(format!("not everything could be read: {first}")))),
    };
    let drifted = observations.iter().any(|each| matches!(each.status, Status::Drifted(_) | Status::Deleted));
    Ok(if drifted { Outcome { exit: Exit::Differences, ..outcome } } else { outcome })
}

/// A type that nobody can read is no failure.
fn read_failure(observation: &Observation) -> Option<&String> {
    match &observation.status {
        Status::Unobserved(reason, message) if *reason != Reason::UnsupportedType => message.as_ref(),
        _ => None,
    }
}

pub async fn outputs(app: &App) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let key = app.require_stack(&site).await?;
    Ok(app.terminal.outputs(&key.name, &site.state(&key).await?))
}

pub async fn resources(app: &App) -> Result<Outcome, Problem> {
    let site = app.site().await?;
    let key = app.require_stack(&site).await?;
    Ok(app.terminal.resources(&key.name, &site.state(&key).await?))
}
