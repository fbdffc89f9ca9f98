//! `--summary`: a command's JSON document as Markdown, so that the two cannot disagree.

use indexmap::IndexMap;
use serde_json::Value;

use super::markdown::{Page, block, by_part, code, contrast, whole};
use crate::exit::Exit;

/// `text` is what the command prints, which stands in where the document is neither changes nor drift.
pub fn of(command: &str, exit: Exit, result: &Value, text: &str) -> String {
    let mut page = Page::default();
    let stacks = result["stacks"].as_array().filter(|_| result.get("changes").is_some());
    let verdict = match exit {
        Exit::Done | Exit::Differences => None,
        Exit::Failed if result["rolledBack"] == true => Some("failed, and was rolled back"),
        Exit::Failed | Exit::Usage => Some("failed"),
        Exit::Unsettled => Some("not settled"),
        Exit::Held => Some("another run holds the stack"),
    };
    let mut is_told = false;
    if verdict.is_some() {
        heading(&mut page, command, result, verdict);
        page.section("Errors", list(result, "diagnostics").iter().flat_map(diagnostic));
    }
    for stack in stacks.map_or(std::slice::from_ref(result), Vec::as_slice) {
        let Some(tally) = tally(stack) else { continue };
        if verdict.is_none() || stacks.is_some() {
            heading(&mut page, command, stack, Some(&tally));
        }
        body(&mut page, stack);
        is_told = true;
    }
    if !is_told {
        if verdict.is_none() {
            heading(&mut page, command, result, None);
        }
        page.section("Result", block(&anstream::adapter::strip_str(text).to_string()));
        page.section("Warnings", list(result, "warnings").iter().flat_map(diagnostic));
    }
    page.finish()
}

fn heading(page: &mut Page, command: &str, result: &Value, verdict: Option<&str>) {
    let verdict = verdict.map(|verdict| format!(": {verdict}")).unwrap_or_default();
    page.paragraph(&format!("## backstay {command}{}{verdict}", after(" ", &result["stack"])));
}

/// `None` unless the document is one of changes or of drift.
fn tally(stack: &Value) -> Option<String> {
    if let Some(summary) = stack["summary"].as_str() {
        return Some(summary.to_owned());
    }
    stack["resources"].as_array().filter(|all| all.iter().all(|each| each.get("differences").is_some())).map(|all| {
        let mut counts = IndexMap::<&str, usize>::new();
        for each in all {
            *counts.entry(word(each, "status")).or_default() += 1;
        }
        let parts: Vec<String> = counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
        if parts.is_empty() { "no resources".to_owned() } else { parts.join(", ") }
    })
}

/// What a reviewer must not miss comes first, where it is never cut off.
fn body(page: &mut Page, stack: &Value) {
    let items = |key| list(stack, key).iter();
    if stack["committed"] == false {
        page.paragraph(
            "Not committed: `backstay commit` finishes this, and `backstay rollback --uncommitted` undoes it.",
        );
    }
    page.section("Data loss", items("dataLoss").map(warning));
    page.section("Cannot be undone", items("irreversible").map(warning));
    page.section("IAM and network access", items("access").map(access));
    page.section("Changes", items("changes").flat_map(change));
    page.section("Left over from earlier runs", items("leftovers").flat_map(change));
    page.section("Deletes that are pending", items("pendingDeletes").map(|each| format!("- {}", resource(each))));
    page.section("Not awaited", items("notAwaited").map(|id| format!("- {}", code(id))));
    page.section("Edits for the template", items("edits").map(edit));
    page.section("Drift", items("resources").filter(|each| each["status"] != "in-sync").flat_map(drift));
    page.section("Outside the state", items("owned").map(outsider));
    if stack.get("outputChanges").is_some() {
        let line = |each: &Value| format!("- {}:{}", code(&each["name"]), arrow(each, 1));
        page.section("Output changes", items("outputChanges").map(line));
    } else {
        let outputs = stack["outputs"].as_object().into_iter().flatten();
        page.section("Outputs", outputs.map(|(name, value)| format!("- {}: {}", code(&name[..].into()), code(value))));
    }
    page.section("Notes", items("notes").map(|note| format!("- {}", code(note))));
}

fn change(change: &Value) -> Vec<String> {
    let fate = change["oldResource"].as_str();
    let is_retained = matches!(fate, Some("release" | "keep"));
    let action = if is_retained && change["action"] == "delete" { "retain" } else { word(change, "action") };
    let may = if change["certain"] == false { "may " } else { "" };
    let joined =
        |key| Some(list(change, key).iter().map(code).collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
    let mut details = Vec::new();
    details.extend(change["movedFrom"].is_string().then(|| format!("was {}", code(&change["movedFrom"]))));
    details.extend(joined("causes").map(|causes| format!("because of {causes}")));
    details
        .extend(list(change, "differences").iter().map(|each| format!("{}:{}", code(&each["path"]), arrow(each, 2))));
    details.extend(joined("overwrites").map(|paths| format!("overwrites a change made by hand: {paths}")));
    details.extend((is_retained && action != "retain").then(|| "the old resource is retained".to_owned()));
    details.extend((fate == Some("snapshot")).then(|| "a final snapshot is taken".to_owned()));
    details.extend(change["note"].is_string().then(|| code(&change["note"])));
    item(&format!("**{may}{action}** {}{}", resource(change), after(" in ", &change["construct"])), details)
}

fn drift(each: &Value) -> Vec<String> {
    let difference = |it: &Value| {
        let (path, place) = (code(&it["path"]), after(" at ", &it["place"]));
        if let Some(lines) = by_part(&it["expected"], &it["actual"], 2) {
            return format!("{path}: expected (-), found (+){place}{lines}");
        }
        let (expected, actual) = contrast(&it["expected"], &it["actual"]);
        format!("{path}: expected {expected}, found {actual}{place}")
    };
    let why = after(": ", &each["reason"]) + &after(" ", &each["message"]);
    let head = format!("**{}** {}{why}", word(each, "status"), resource(each));
    item(&head, list(each, "differences").iter().map(difference))
}

fn diagnostic(each: &Value) -> Vec<String> {
    let place = each["file"].as_str().map(|file| format!("{file}:{}:{}", each["line"], each["column"]));
    let head = code(&each["message"]) + &after(" at ", &place.into());
    item(&head, each["hint"].is_string().then(|| code(&each["hint"])))
}

fn warning(each: &Value) -> String {
    let doubt = if each["certain"] == false { " (in the worst case)" } else { "" };
    format!("- {} {}{doubt}", code(&each["id"]), word(each, "text"))
}

fn access(each: &Value) -> String {
    let way = if each["added"] == true { "adds" } else { "removes" };
    let broadens = if each["broadens"] == true { ", which **broadens access**" } else { "" };
    format!("- {} {way} {}{broadens}", code(&each["id"]), whole(&each["text"]))
}

fn edit(each: &Value) -> String {
    let advice = match (&each["path"], &each["value"]) {
        (Value::Null, _) => "remove the resource".to_owned(),
        (path, Value::Null) => format!("remove {}", code(path)),
        (path, value) => format!("set {} to {}", code(path), whole(&value.to_string().into())),
    };
    format!("- {}: {advice}{}", code(&each["id"]), after(" at ", &each["place"]))
}

fn outsider(each: &Value) -> String {
    format!("- **{}**{}{}", word(each, "status"), after(" ", &each["arn"]), after(" ", &each["what"]))
}

fn item(head: &str, details: impl IntoIterator<Item = String>) -> Vec<String> {
    std::iter::once(format!("- {head}")).chain(details.into_iter().map(|line| format!("  - {line}"))).collect()
}

fn resource(each: &Value) -> String {
    format!("{} ({})", code(&each["id"]), code(&each["type"]))
}

fn arrow(each: &Value, depth: usize) -> String {
    by_part(&each["before"], &each["after"], depth).unwrap_or_else(|| {
        let (before, after) = contrast(&each["before"], &each["after"]);
        format!(" {before} → {after}")
    })
}

/// Nothing, if there is no value.
fn after(words: &str, value: &Value) -> String {
    if value.is_null() { String::new() } else { format!("{words}{}", code(value)) }
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

/// Only for words that backstay chose itself, since they are not escaped.
fn word<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}
