//! Drift, as text and as JSON.

use std::fmt::Write;

use anstyle::Style;
use backstay_engine::drift::{Observation, Reason, Status};
use backstay_engine::schema::Difference;
use serde_json::{Value, json};

use super::{DIM, GREEN, RED, Terminal, YELLOW, inert};
use crate::exit::Outcome;

impl Terminal {
    pub fn observed(&self, stack: &str, observations: &[Observation]) -> Outcome {
        let mut text = String::new();
        let width = observations.iter().map(|each| each.id.len()).max().unwrap_or(0);
        for Observation { id, resource_type, status } in observations {
            let ((name, style), id) = (label(status), inert(id));
            let why = reason(status).map(|reason| format!("  ({reason})")).unwrap_or_default();
            let _ = writeln!(text, "{style}{name:10}{style:#}  {id:width$}  {DIM}{}{DIM:#}{why}", inert(resource_type));
            for Difference { path, expected, actual } in differences(status) {
                let _ = writeln!(
                    text,
                    "    {}: expected {}, found {}",
                    self.plain(path),
                    self.brief(expected),
                    self.brief(actual)
                );
            }
        }
        let count = |name| observations.iter().filter(|each| label(&each.status).0 == name).count();
        let [synced, drifted, deleted, unobserved] = ["in-sync", "drifted", "deleted", "unobserved"].map(count);
        let _ =
            write!(text, "{stack}: {synced} in sync, {drifted} drifted, {deleted} deleted, {unobserved} unobserved.");
        let resources = observations.iter().map(|Observation { id, resource_type, status }| {
            let message = if let Status::Unobserved(_, message) = status { message.as_ref() } else { None };
            json!({
                "id": id,
                "type": resource_type,
                "status": label(status).0,
                "reason": reason(status),
                "message": message,
                "differences": differences(status),
            })
        });
        Outcome::done(text, json!({"stack": stack, "resources": resources.collect::<Value>()}))
    }
}

fn label(status: &Status) -> (&'static str, Style) {
    match status {
        Status::InSync => ("in-sync", GREEN),
        Status::Drifted(_) => ("drifted", YELLOW),
        Status::Deleted => ("deleted", RED),
        Status::Unobserved(..) => ("unobserved", DIM),
    }
}

fn reason(status: &Status) -> Option<&'static str> {
    let Status::Unobserved(reason, _) = status else { return None };
    Some(match reason {
        Reason::UnsupportedType => "unsupported-type",
        Reason::NoCredentials => "no-credentials",
        Reason::AccessDenied => "access-denied",
        Reason::ReadFailed => "read-failed",
    })
}

fn differences(status: &Status) -> &[Difference] {
    if let Status::Drifted(differences) = status { differences } else { &[] }
}
