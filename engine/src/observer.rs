//! The engine's side of talking to a user. It prints nothing itself.

use std::time::Duration;

use async_trait::async_trait;
use backstay_journal::{Event, Outputs};
use tokio::sync::watch;

use crate::board::Board;
use crate::diagnostic::Diagnostic;
use crate::meter::Spent;
use crate::plan::{Change, Preview};
use crate::provider::Failure;
use crate::readiness::Checker;
use crate::template::Blueprint;

#[async_trait(?Send)]
pub trait Observer {
    /// The state is at hand, and a plan is about to be made.
    fn planning(&self) {}

    /// Whether steps are to be measured, and told to [`spent`](Self::spent).
    fn is_timing(&self) -> bool {
        false
    }

    fn spent(&self, _step: Spent) {}

    /// Where a run is to keep track of its steps.
    fn board(&self) -> Option<&Board> {
        None
    }

    /// What a run is about to do.
    fn planned(&self, _preview: &Preview) {}

    /// Whether the data of these resources may be lost.
    async fn consents(&self, _losses: &[&Change]) -> bool {
        false
    }

    fn recorded(&self, _event: &Event) {}

    /// The outcomes for these are unknown, and are being looked up.
    fn settling(&self, _logical_ids: &[&str]) {}

    fn waiting(&self, _wait: &Wait<'_>) {}

    fn retrying(&self, _logical_id: &str, _failure: &Failure) {}

    /// A warning, or the cause of a failure at the moment when it happens.
    fn diagnosed(&self, _diagnostic: &Diagnostic) {}

    /// What runs readiness checks. Without one, a deploy that has any is refused.
    fn checker(&self) -> Option<&dyn Checker> {
        None
    }
}

/// A wait for one resource that has gone on for a while, and may go on for long.
pub struct Wait<'a> {
    pub id: &'a str,
    /// What it is for, such as "its handler's answer".
    pub awaited: &'a str,
    pub at_most: Duration,
    /// The command that goes on without the resource.
    pub way_out: String,
}

/// Decides, once a stack's plan has been shown and before any stack is changed, whether it may be applied.
#[async_trait(?Send)]
pub trait Approver {
    async fn approves(&self, stack: &str, blueprint: &Blueprint, preview: &Preview) -> Result<(), Diagnostic>;
}

/// Decides, between apply and commit, whether a deploy stays.
#[async_trait(?Send)]
pub trait Gate {
    async fn admits(&self, outputs: &Outputs) -> Result<(), Diagnostic>;
}

/// A flag that is raised once, and can be waited for.
#[derive(Clone, Default)]
pub struct Signal(watch::Sender<bool>);

impl Signal {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        // The sender is this very value, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }
}
