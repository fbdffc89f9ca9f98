//! Shows the plans, and gets the user's consent to all of them before any is applied.

use super::lock::interrupted;
use super::{Options, PlannedStack};
use crate::plan::readiness;
use crate::progress::{Change, Preview};
use crate::session::{Error, Refusal};

pub(super) async fn confirm(stacks: &[PlannedStack<'_>], options: &Options<'_>) -> Result<(), Error> {
    let is_shown = |it: &&PlannedStack<'_>| !it.is_import() && it.request.input.reason_to_skip(&it.state).is_none();
    let shown: Vec<_> = stacks.iter().filter(is_shown).collect();
    shown.iter().try_for_each(|stack| readiness::permit(stack.session, &stack.plan))?;
    for stack in &shown {
        consent(stack, stacks.len() > 1, options).await?;
    }
    let (Some(approver), Some(first)) = (options.approver, shown.first()) else { return Ok(()) };
    let plans: Vec<(&str, &Preview)> = shown.iter().map(|it| (it.stack.name.as_str(), &it.plan.preview)).collect();
    tokio::select! {
        biased;
        () = first.session.engine.interrupt.raised() => Err(interrupted(stacks.iter().any(|it| it.state.has_work_left()))),
        verdict = approver.approves(&plans) => Ok(verdict?),
    }
}

/// Shows one plan, and asks about the data that it would lose.
pub(super) async fn consent(stack: &PlannedStack<'_>, has_fellows: bool, options: &Options<'_>) -> Result<(), Refusal> {
    let observer = &stack.session.engine.observer;
    let preview = &stack.plan.preview;
    observer.planned(preview);
    let allowed = options.allow_data_loss.in_stack(&stack.stack.name);
    let losses: Vec<&Change> = preview.losses().filter(|loss| !allowed.covers(&loss.id)).collect();
    if losses.is_empty() || observer.consents(&losses).await {
        return Ok(());
    }
    let prefix = if has_fellows { format!("{}:", stack.stack.name) } else { String::new() };
    let ids: Vec<String> = losses.iter().map(|loss| format!("{prefix}{}", loss.id)).collect();
    let all: Vec<&str> = options.allow_data_loss.named.iter().chain(&ids).map(String::as_str).collect();
    let rename = |loss: &&Change| Some(format!("--move {prefix}{}={}", loss.id, loss.likely_rename.as_ref()?));
    let keep = match losses.iter().filter_map(rename).collect::<Vec<_>>().join(" ") {
        moves if moves.is_empty() => "a Retain or Snapshot policy".to_owned(),
        moves => format!("`{moves}` if this is a rename"),
    };
    Err(Refusal::new(
        format!("this would lose the data in {}, so nothing was changed", ids.join(", ")),
        format!("pass `--allow-data-loss={}` to go ahead, or keep the data with {keep}", all.join(",")),
    ))
}
