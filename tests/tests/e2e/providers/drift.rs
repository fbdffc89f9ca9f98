//! Deploys a [`Case`] and edits it by hand. Drift must report each edit, and a revert undo it.
//!
//! The engine runs in this process, on a journal of its own, so that the wait for lagging reads can be cut short.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use backstay_engine::command;
use backstay_engine::command::TemplateInput;
use backstay_engine::live::drift::{Scope, Status};
use backstay_engine::plan::Selection;
use backstay_engine::progress::{Observer, Report};
use backstay_engine::provider::Signal;
use backstay_engine::run::Options;
use backstay_engine::session::retry::READ_LAG;
use backstay_engine::session::{Engine, Error};
use backstay_engine::template::Template;
use backstay_engine::value::{Vault, is_within};
use backstay_journal::{Actor, LocalStore, Physical, Tags};
use backstay_providers::Aws;
use backstay_tests::Lab;
use futures::FutureExt;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::lifecycle::Case;
use super::{Subject, overlaid};
use crate::stacks::{resource, template};

/// The path of an edit that makes another resource of it, so that drift reports it as deleted.
pub const MOVED: &str = "(moved)";

#[expect(clippy::print_stdout, reason = "the count is the test's measurement")]
pub async fn faults(lab: &Lab, case: &Case, subject: &Subject) -> Vec<String> {
    let [first, second] = [&case.first, &case.second].map(|more| overlaid(&case.least, more));
    let stack = Stack::new(lab, case).await;
    let (mut faults, mut exempt, mut reverted, mut last) = (Vec::new(), Vec::new(), 0, None);
    for (step, deployed, edited) in
        [("changed", &first, &second), ("removed", &first, &case.least), ("added", &case.least, &first)]
    {
        if last.replace(deployed) != Some(deployed) {
            stack.deploy(subject.expand(deployed)).await;
        }
        let edits =
            subject.schema.differences_with_additions(&subject.properties(deployed), &subject.properties(edited));
        let mut due: Vec<String> = edits.into_iter().map(|edit| edit.path).collect();
        due.retain(|path| !departs(case, path));
        if due.is_empty() {
            continue;
        }
        subject.update(&stack.physical().await, deployed, edited).await.unwrap();
        let reported = stack.drifted().await.unwrap_or_else(|status| {
            assert!(matches!(status, Status::Deleted), "{step} by hand: {status:?}");
            due = vec![MOVED.to_owned()];
            Vec::new()
        });
        let (seen, missed): (Vec<_>, Vec<_>) =
            due.iter().partition(|edit| reported.iter().any(|path| names(path, edit)));
        reverted += seen.len();
        for path in &missed {
            let edit = format!("{step} {path}");
            match case.unreported.iter().find(|(start, _)| path.starts_with(start) || edit.starts_with(start)) {
                Some((start, _)) => exempt.push(*start),
                None => faults.push(format!("{step} by hand: {path} is not among {reported:?}")),
            }
        }

        let (revert, left) = (stack.revert().await.map(|_| ()), stack.drifted().await);
        if revert.is_err() || !left.as_ref().is_ok_and(Vec::is_empty) {
            faults.push(format!("{step} by hand: the revert gave {revert:?} and left {left:?}"));
            return faults;
        }
        // No revert undoes what was not reported, such as a property that can only be written.
        let is_hidden = |(key, value): (&String, &Value)| {
            deployed[key] != *value && !reported.iter().any(|path| is_within(path, key))
        };
        if !missed.is_empty() || edited.as_object().unwrap().iter().any(is_hidden) {
            subject.update(&stack.physical().await, edited, deployed).await.unwrap();
        }
    }
    if !case.stays {
        subject.delete(&stack.physical().await, &case.least).await.unwrap();
        let status = stack.status().await;
        faults.extend((!matches!(status, Status::Deleted)).then(|| format!("deleted by hand: {status:?}")));
    }
    let needless = case.unreported.iter().filter(|(start, _)| !exempt.contains(start));
    faults.extend(needless.map(|(start, reason)| format!("{start} no longer goes unreported ({reason})")));
    println!("edited by hand: {}, {reverted} edits reported and reverted, {} exempt", case.type_name, exempt.len());
    faults
}

/// A block that is left out falls back to its defaults, so the report names what differs inside it. An item of a list
/// that has no order may be reported whole.
fn names(reported: &str, edit: &str) -> bool {
    is_within(reported, edit) || reported.ends_with(']') && is_within(edit, reported)
}

fn departs(case: &Case, path: &str) -> bool {
    case.emulator_differs.iter().any(|start| path.starts_with(start))
}

struct Silent;

impl Observer for Silent {}

/// A stack of the case's one resource.
struct Stack<'a> {
    case: &'a Case,
    engine: Engine,
    _journal: TempDir,
}

impl<'a> Stack<'a> {
    async fn new(lab: &Lab, case: &'a Case) -> Self {
        let journal = TempDir::new_in(lab.dir()).unwrap();
        let engine = Engine {
            stack_name: "lab".to_owned(),
            cloud: Arc::new(Aws::connect(&lab.config()).await.unwrap()),
            store: Arc::new(LocalStore::new(journal.path())),
            directory: None,
            vault: Arc::new(Vault::new(|| Ok([7; 32]))),
            clock: Arc::new(jiff::Timestamp::now),
            entropy: Box::new(|| fastrand::u64(..)),
            actor: Actor::default(),
            observer: Box::new(Silent),
            interrupt: Signal::default(),
        };
        Self { case, engine, _journal: journal }
    }

    async fn deploy(&self, properties: Value) {
        let text = template(json!({"It": resource(self.case.type_name, properties)})).to_string();
        let template = Template::parse("template.json", text.as_bytes()).unwrap();
        let input = TemplateInput { template: &template, parameters: BTreeMap::new(), tags: Tags::new().into() };
        let options = Options { allow_data_loss: Selection::all(), ..Options::default() };
        hurried(command::deploy(&self.engine, input, Vec::new()).run(&options)).await.unwrap();
    }

    async fn revert(&self) -> Result<Report, Error> {
        let options = Options { refresh: Some(Scope::default()), ..Options::default() };
        hurried(command::revert_drift(&self.engine).run(&options)).await
    }

    async fn physical(&self) -> Physical {
        self.engine.state().await.unwrap().serving("It").unwrap().physical.clone()
    }

    async fn status(&self) -> Status {
        command::drift(&self.engine, &self.engine.state().await.unwrap(), &Scope::default()).await.remove(0).status
    }

    /// The paths that differ, or the status of a resource that was not compared.
    async fn drifted(&self) -> Result<Vec<String>, Status> {
        match self.status().await {
            Status::InSync => Ok(Vec::new()),
            Status::Drifted(differences) => {
                Ok(differences.into_iter().map(|each| each.path).filter(|path| !departs(self.case, path)).collect())
            }
            other => Err(other),
        }
    }
}

/// Runs `work` while the runtime's clock jumps ahead. The jumps add up to less than the time that a call may take, so
/// a slow machine only makes the test wait.
async fn hurried<T>(work: impl Future<Output = T>) -> T {
    let jumps = async {
        for _ in 0..40 {
            tokio::time::sleep(Duration::from_millis(25)).await;
            tokio::time::pause();
            tokio::time::advance(READ_LAG / 2).now_or_never();
            tokio::time::resume();
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        done = Box::pin(work) => done,
        never = jumps => never,
    }
}
