//! What a run did, and what a stack has.

use backstay_engine::progress::{Change, Report};
use backstay_engine::value::Diagnostic;
use backstay_engine::value::marker::{mask_identifier, mask_output, mask_text};
use backstay_journal::{ChangeType, Condition, Object, Outputs, State};
use serde_json::{Value, json};

use super::facts::{is_retained, tally};
use super::text::{some_of, wrap};
use super::{BOLD, GREEN, Terminal, inert, screen, table};
use crate::exit::{Exit, Outcome, Problem};

impl Terminal {
    pub fn reported(&self, stack: &str, verb: &str, report: Report) -> Outcome {
        let json = json!({
            "stack": stack,
            "revision": report.revision,
            "changes": self.changes_json(stack, &report.changes),
            "outputs": outputs_json(&report.outputs),
            "summary": tally(&report.changes),
            "committed": !report.uncommitted,
            "pendingDeletes": report.pending.iter().map(|each| json!({"id": each.id, "type": each.resource_type})).collect::<Value>(),
            "notAwaited": report.not_awaited,
            "notes": report.notes,
        });
        let (stack, say) = (inert(stack), |line: &str| self.say(&wrap(line, screen::talk_columns())));
        if report.uncommitted {
            say(&format!(
                "{BOLD}Applied {stack}{BOLD:#}: {}. Nothing old has been cleaned up.",
                tally(&report.changes)
            ));
            say("`backstay commit` finishes the deploy, and `backstay rollback --uncommitted` undoes it.");
        } else if !report.changes.is_empty() || report.notes.is_empty() {
            say(&format!(
                "{GREEN}{BOLD}{verb} {stack}{BOLD:#}: {}. Revision {}.",
                tally(&report.changes),
                report.revision
            ));
        }
        let retained = report.changes.iter().filter(|change| is_retained(change) && !report.uncommitted);
        let name = |change: &Change| match change.action {
            ChangeType::Replace => format!("the old {}", change.id),
            _ => change.id.clone(),
        };
        let retained: Vec<String> = retained.map(name).collect();
        if !retained.is_empty() {
            say(&format!("Retained, and still in the account: {}.", inert(&some_of(&retained, 20))));
        }
        if !report.not_awaited.is_empty() {
            let ids = inert(&report.not_awaited.join(", "));
            say(&format!("Not awaited: {ids}. A failure to become ready will not be rolled back."));
        }
        for note in &report.notes {
            say(&self.plain(note));
        }
        let outcome = Outcome::done(outputs_text(&report.outputs), json);
        let pending = (!report.pending.is_empty()).then(|| {
            Diagnostic::general(report.pending_summary()).with_hint("fix the cause; every later run tries again")
        });
        let diagnostics: Vec<_> = pending.into_iter().chain(report.stranded).collect();
        if diagnostics.is_empty() {
            return outcome;
        }
        outcome.but(Problem { exit: Exit::Unsettled, causes: report.causes, diagnostics, rolled_back: false })
    }

    /// In a commit window, the outputs are those of the deploy that waits.
    pub fn outputs(&self, stack: &str, state: &State) -> Outcome {
        let outputs = state.window().map_or(&state.committed.outputs, |window| &window.outputs);
        if outputs.is_empty() {
            self.say("The stack has no outputs.");
        }
        Outcome::done(outputs_text(outputs), json!({"stack": stack, "outputs": outputs_json(outputs)}))
    }

    pub fn resources(&self, stack: &str, state: &State) -> Outcome {
        let mut objects: Vec<&Object> = state.objects.values().map(|object| &**object).collect();
        objects.sort_by_key(|object| (!state.is_current(object), object.logical_id()));
        if objects.is_empty() {
            self.say("The stack has no resources.");
        }
        let row = |object: &&Object| {
            let remark = Some(standing(state, object)).filter(|standing| *standing != "serving").unwrap_or_default();
            [object.logical_id(), &object.resource_type, &mask_identifier(&object.physical.identifier), remark]
                .map(inert)
                .to_vec()
        };
        let entry = |object: &&Object| {
            json!({
                "id": object.logical_id(),
                "type": object.resource_type,
                "physicalId": mask_identifier(&object.physical.identifier),
                "ref": mask_text(&object.physical.reference.0),
                "route": object.provisioned_by,
                "status": standing(state, object),
            })
        };
        let (serving, others) = objects.split_at(state.current.len());
        let list = |objects: &[&Object]| objects.iter().map(entry).collect::<Value>();
        let json = json!({"stack": stack, "resources": list(serving), "leftovers": list(others)});
        Outcome::done(table("", &objects.iter().map(row).collect::<Vec<_>>()), json)
    }
}

pub(super) fn standing(state: &State, object: &Object) -> &'static str {
    match state.disposals.get(&object.generation) {
        _ if object.condition == Condition::Missing => "deleted",
        _ if state.protected.contains(&object.generation) => "protected",
        _ if state.is_current(object) => "serving",
        Some(disposal) if disposal.deletes() => "pending-delete",
        Some(_) => "kept",
        None => "displaced",
    }
}

pub(super) fn outputs_json(outputs: &Outputs) -> Value {
    outputs.iter().map(|(name, output)| (name.clone(), Value::from(mask_output(output)))).collect()
}

fn outputs_text(outputs: &Outputs) -> String {
    let rows: Vec<_> = outputs.iter().map(|(name, output)| vec![inert(name), inert(mask_output(output))]).collect();
    table("", &rows)
}
