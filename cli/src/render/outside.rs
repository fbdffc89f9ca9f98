//! `drift --owned`.

use backstay_engine::provider::ownership::LOGICAL_ID_TAG;
use backstay_engine::value::Diagnostic;
use backstay_providers::discovery::Outside;

use crate::document::{Document, Outsider};
use crate::exit::{Exit, Outcome, Problem};

/// The report of `drift`, followed by the resources that the state does not know.
pub fn with_outside(drift: Outcome, Outside { tagged, unread }: &Outside) -> Outcome {
    let mut lines = Vec::new();
    let mut owned = Vec::new();
    for (each, is_retained) in tagged {
        let status = if *is_retained { "retained" } else { "untracked" };
        lines.push(format!("{status:<9}  {}", each.arn));
        owned.push(Outsider::Tagged {
            arn: each.arn.clone(),
            logical_id: each.tags.get(LOGICAL_ID_TAG).cloned(),
            status,
        });
    }
    for each in unread {
        lines.push(format!("unknown    {}", each.what));
        owned.push(Outsider::Unread {
            what: each.what.clone(),
            status: "unknown",
            message: each.failure.message.clone(),
        });
    }
    let heading =
        if lines.is_empty() { "Nothing outside the state has the stack's tags." } else { "Outside the state:" };
    let mut outcome = Outcome::new(format!("{heading}\n{}", lines.join("\n")), Document::Owned { owned });
    if let Some(first) = unread.first() {
        let message = format!("who owns {} is unknown: {}", first.what, first.failure.message);
        outcome = outcome.but(Problem::new(Exit::Unsettled, Diagnostic::general(message)));
    }
    let all = drift.followed_by(outcome);
    if tagged.is_empty() { all } else { Outcome { exit: Exit::Differences, ..all } }
}
