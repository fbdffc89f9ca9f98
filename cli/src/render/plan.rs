//! Plans, as text and as JSON.

use std::fmt::Write;

use anstyle::Style;
use backstay_engine::progress::{Change, Direction, OutputChange, Preview};
use backstay_engine::schema::Difference;
use backstay_engine::value::marker::{mask_output, mask_text};
use backstay_journal::{ChangeType, Disposal, Output, Route};
use serde_json::{Value, json};

use super::diff::Contrast;
use super::facts::{self, AccessFact, Warning};
use super::report::outputs_json;
use super::text::{pad, width, wrap};
use super::{BOLD, CYAN, DIM, GREEN, RED, Terminal, YELLOW, inert, screen, table};
use crate::exit::Outcome;

/// What goes before a logical id in the list of changes.
const LEAD: usize = "  ! may replace ".len();

impl Terminal {
    pub fn planned(&self, stack: &str, preview: &Preview) -> Outcome {
        let output_change = |change: &OutputChange| json!({"name": change.name, "before": shown(change.before.as_ref()), "after": shown(change.after.as_ref())});
        let undoing = preview.undoing.iter().map(|step| {
            json!({"id": step.id, "type": step.resource_type, "operation": step.operation, "becomes": step.becomes})
        });
        let facts = self.facts(preview);
        let json = json!({
            "stack": stack,
            "revision": preview.revision,
            "changes": self.changes_json(stack, &preview.changes),
            "outputs": outputs_json(&preview.outputs),
            "leftovers": self.changes_json(stack, &preview.leftovers),
            "outputChanges": preview.output_changes.iter().map(output_change).collect::<Value>(),
            "steps": undoing.collect::<Value>(),
            "notes": preview.notes,
            "summary": facts.summary,
            "access": facts.access,
            "dataLoss": facts.data_loss,
            "irreversible": facts.irreversible,
        });
        let columns = screen::data_columns();
        let steps = wrap(&self.journaled_steps(preview), columns);
        Outcome { is_titled: steps.is_empty(), ..Outcome::done(steps + &self.plan_text(stack, preview, columns), json) }
    }

    pub(super) fn plan_text(&self, stack: &str, preview: &Preview, columns: Option<usize>) -> String {
        let title = match preview.direction {
            Direction::Forward => "Plan for",
            Direction::Destroy => "Plan to destroy",
            Direction::Undo => "Plan to roll back",
        };
        let mut text = format!("{BOLD}{title} {}{BOLD:#}\n", inert(stack));
        let widest = |of: fn(&Change) -> &str| {
            preview.changes.iter().chain(&preview.leftovers).map(|change| width(of(change))).max().unwrap_or(0)
        };
        let (ids, types) = (widest(|change| &change.id), widest(|change| &change.resource_type));
        let ids = Some(ids).filter(|ids| columns.is_none_or(|columns| LEAD + ids + 2 + types <= columns));
        text.extend(preview.changes.iter().map(|change| self.change_text(stack, change, ids)));
        if !preview.leftovers.is_empty() {
            text.push_str("Left over from earlier runs:\n");
            text.extend(preview.leftovers.iter().map(|change| self.change_text(stack, change, ids)));
        }
        for change in
            preview.output_changes.iter().filter(|change| change.before.is_some() || preview.changes.is_empty())
        {
            let [before, after] = [&change.before, &change.after].map(|output| shown(output.as_ref()));
            let change_text = match self.contrast(&before, &after) {
                Contrast::Parts(lines) => format!("\n    {}", lines.join("\n    ")),
                Contrast::Whole(before, after) => format!(" {before} -> {after}"),
            };
            let _ = writeln!(text, "  {CYAN}output{CYAN:#} {}:{change_text}", inert(&change.name));
        }
        let facts = self.facts(preview);
        let sections = [
            access_text(&facts.access),
            warnings_text("Data loss", &facts.data_loss),
            warnings_text("Cannot be undone", &facts.irreversible),
        ]
        .concat();
        text.extend([sections.as_str(), if sections.is_empty() { "" } else { "\n" }]);
        text.extend(preview.notes.iter().map(|note| self.plain(note) + "\n"));
        let end = if preview.is_empty() { "No changes.".to_owned() } else { format!("In all: {}.", facts.summary) };
        wrap(&(text + &end), columns)
    }

    fn journaled_steps(&self, preview: &Preview) -> String {
        let row = |step: &backstay_engine::progress::Undoing| {
            let operation = super::history::word(step.operation);
            vec![operation, self.plain(&step.id), self.plain(&step.resource_type), format!("-> {}", step.becomes)]
        };
        let rows: Vec<_> = preview.undoing.iter().map(row).collect();
        if rows.is_empty() {
            String::new()
        } else {
            format!("{BOLD}Journaled steps, the last first{BOLD:#}\n{}", table("  ", &rows))
        }
    }

    /// `ids` is the width of their column, if there is room for columns.
    fn change_text(&self, stack: &str, change: &Change, ids: Option<usize>) -> String {
        let stays = change.action == ChangeType::Delete && facts::is_retained(change);
        let (sign, style) = if stays { ('<', CYAN) } else { symbol(change.action) };
        let (action, id, resource_type) = (facts::action(change), inert(&change.id), inert(&change.resource_type));
        let route = if change.route == Route::CloudControl { " through Cloud Control" } else { "" };
        let construct =
            self.constructs.path(stack, &change.id).map(|path| format!("  {}", inert(&path))).unwrap_or_default();
        let about = format!("{DIM}{resource_type}{route}{DIM:#}{construct}");
        let mut text = match ids {
            Some(ids) => format!("  {style}{sign} {action:11}{style:#} {}  {about}\n", pad(&id, ids)),
            None => format!("  {style}{sign} {action}{style:#} {id}\n      {about}\n"),
        };
        let mut detail = |style: Style, line: &str| {
            let _ = writeln!(text, "      {style}{line}{style:#}");
        };
        if let Some(from) = &change.moved_from {
            detail(Style::new(), &format!("was {}", inert(from)));
        }
        if !change.causes.is_empty() {
            detail(YELLOW, &format!("because of: {}", self.phrase(&change.causes.join(", "))));
        }
        for difference in &change.differences {
            let is_cause = change.causes.iter().any(|cause| overlaps(cause, &difference.path));
            let remark = if is_cause { format!("  {YELLOW}(replaces it){YELLOW:#}") } else { String::new() };
            for line in self.difference(difference, change.origins.get(&difference.path), &remark) {
                detail(Style::new(), &line);
            }
        }
        if !change.overwrites.is_empty() {
            detail(
                YELLOW,
                &format!("overwrites a change made by hand: {}", self.phrase(&change.overwrites.join(", "))),
            );
        }
        let which = if change.action == ChangeType::Replace { "the old resource" } else { "the resource" };
        match change.disposal {
            Some(Disposal::Release) => detail(CYAN, &format!("{which} is retained, and leaves the stack")),
            Some(Disposal::Keep) => detail(CYAN, &format!("{which} is retained, for the next deploy to take back")),
            Some(Disposal::Snapshot) => detail(CYAN, "a final snapshot is taken"),
            Some(Disposal::Delete) | None => {}
        }
        if change.deletes_first {
            detail(RED, "deletes the old resource first: not losslessly reversible");
        }
        if change.loses_data {
            detail(RED.bold(), "loses data");
        }
        change.note.inspect(|note| detail(CYAN, note));
        text
    }

    pub(super) fn changes_json(&self, stack: &str, changes: &[Change]) -> Value {
        let difference = |each: &Difference| json!({"path": self.vault.redact(&each.path), "before": self.redacted(&each.expected), "after": self.redacted(&each.actual)});
        let change = |change: &Change| {
            json!({
                "id": change.id,
                "type": change.resource_type,
                "construct": self.constructs.path(stack, &change.id),
                "action": change.action,
                "certain": change.certain,
                "route": change.route,
                "previousType": change.previous_type,
                "movedFrom": change.moved_from,
                "causes": change.causes,
                "differences": change.differences.iter().map(difference).collect::<Value>(),
                "overwrites": change.overwrites.iter().map(|path| self.vault.redact(path)).collect::<Value>(),
                "oldResource": change.disposal,
                "deletesFirst": change.deletes_first,
                "losesData": change.loses_data,
                "note": change.note,
            })
        };
        changes.iter().map(change).collect()
    }
}

/// Whether a cause, a dotted path with `*` for any item, lies within the path of a difference or holds it.
fn overlaps(cause: &str, path: &str) -> bool {
    let keys = path.split(['.', '[']).map(|key| if key.ends_with(']') { "*" } else { key });
    cause.split('.').zip(keys).all(|(ours, theirs)| ours == theirs)
}

fn access_text(access: &[AccessFact]) -> String {
    if access.is_empty() {
        return String::new();
    }
    let verdict = if access.iter().any(|each| each.broadens) { "access broadens" } else { "access only narrows" };
    let mut text = format!("\n{BOLD}IAM and network access{BOLD:#} ({verdict})\n");
    for resource in access.chunk_by(|one, next| one.id == next.id) {
        let _ = writeln!(text, "  {}", inert(&resource[0].id));
        for AccessFact { broadens, text: said, parts, .. } in resource {
            let (sign, style) = (if parts.added { '+' } else { '-' }, if *broadens { YELLOW } else { DIM });
            let _ = writeln!(text, "    {style}{sign} {}{style:#}", inert(said));
        }
    }
    text
}

fn warnings_text(title: &str, warnings: &[Warning]) -> String {
    let line = |Warning { id, certain, text }: &Warning| {
        format!("  {}{} {text}\n", inert(id), if *certain { "" } else { ", if it must be replaced," })
    };
    let heading = (!warnings.is_empty()).then(|| format!("\n{RED}{BOLD}{title}{BOLD:#}\n"));
    heading.into_iter().chain(warnings.iter().map(line)).collect()
}

fn shown(output: Option<&Output>) -> Value {
    match output {
        None => Value::Null,
        Some(output @ Output { export: None, .. }) => mask_output(output).into(),
        Some(output @ Output { export: Some(name), .. }) => {
            json!({"value": mask_output(output), "export": mask_text(name)})
        }
    }
}

pub(super) fn symbol(action: ChangeType) -> (char, Style) {
    match action {
        ChangeType::Create => ('+', GREEN),
        ChangeType::Update => ('~', YELLOW),
        ChangeType::Replace => ('!', RED),
        ChangeType::Delete => ('-', RED),
        ChangeType::Adopt | ChangeType::Move => ('>', CYAN),
    }
}
