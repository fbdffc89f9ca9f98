//! Runs the engine's commands, each as a process of its own that may die at any effect boundary.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use backstay_engine::command;
use backstay_engine::command::{Destination, TemplateInput};
use backstay_engine::live::drift::Scope;
use backstay_engine::plan::{Move, Selection};
use backstay_engine::progress::{Gate, Observer, Preview, Report};
use backstay_engine::provider::Signal;
use backstay_engine::run::{Finish, Options};
use backstay_engine::session::{Engine, Error, ErrorKind};
use backstay_engine::template::Template;
use backstay_engine::value::{Diagnostic, Vault};
use backstay_journal::{Actor, Outputs, State, Store};
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::audit::{Audit, Given};
use super::provider::SimCloud;
use super::remote::Remote;
use super::verdict::{Verdict, require};
use super::world::{Process, Shared};
use super::{Design, MemoryStore, Property, Violation, Weather, World};

pub(super) const STACK: &str = "sim";
pub(super) const STACK_TAG_KEY: &str = "team";
/// In seconds. Most services refuse the calls of a runner whose clock is further off.
const MOST_SKEW: i64 = 300;
const LONGEST_COMMAND: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Deploy(Design, Deploy),
    Rollback {
        uncommitted: bool,
        allow_data_loss: bool,
        orphans: BTreeSet<String>,
    },
    RollbackTo {
        revision: u64,
        allow_data_loss: bool,
    },
    Commit,
    RevertDrift,
    AcceptDrift,
    Destroy,
    Move {
        from: String,
        to: String,
    },
    /// Of one logical id, or of the stack.
    Protect(Option<String>, bool),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deploy {
    pub allow_data_loss: bool,
    pub replace: Selection,
    pub adopt: Selection,
    pub moves: Vec<Move>,
    pub refresh: bool,
    pub no_rollback: bool,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Commit,
    Window,
    /// Everything is applied, and then a check fails.
    FailedCheck,
}

/// Runs `work` on a clock that moves only when nothing else can.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime without I/O needs nothing").block_on(work)
}

/// One stack in one simulated account. Needs paused time.
pub struct Sim {
    pub store: MemoryStore,
    /// Where there is one, it holds the journal instead.
    remote: Option<Remote>,
    world: Shared,
}

impl Default for Sim {
    fn default() -> Self {
        let world = Shared::new();
        Self { store: MemoryStore::new(world.clone()), remote: None, world }
    }
}

impl Sim {
    pub fn with_remote_store() -> Self {
        let sim = Self::default();
        Self { remote: Some(Remote::new(sim.world.clone())), ..sim }
    }

    pub(super) fn store_for(&self, stopped: Signal) -> Arc<dyn Store> {
        match &self.remote {
            Some(remote) => Arc::new(remote.store(stopped)),
            None => Arc::new(self.store.clone()),
        }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.now()
    }

    /// What the durable records fold to.
    pub fn state(&self) -> State {
        self.world().audit.state.clone()
    }

    /// The plans that the last command showed.
    pub fn previews(&self) -> Vec<Preview> {
        self.world().audit.command.previews.clone()
    }

    pub fn violation(&self) -> Option<Violation> {
        self.world().violation.clone()
    }

    /// What a deploy would do.
    pub async fn plan(&self, design: &Design, replace: &Selection) -> Result<Preview, Error> {
        let template = parse(design)?;
        let options = Options { replace: replace.clone(), ..Options::default() };
        Ok(command::deploy(&self.engine(Weather::default()), input(design, &template), Vec::new())
            .dry_run(&options)
            .await?)
    }

    /// Runs a command, and checks every property that can be checked after it. `None` if the process died.
    pub async fn run(&self, command: &Command, weather: Weather) -> Option<Result<Report, Error>> {
        let engine = self.engine(weather);
        let (crashed, tidy) = {
            let mut world = self.world();
            world.log(format_args!("$ {}", describe(command)));
            world.audit.command = given(command, &world.audit);
            world.audit.recovering = !world.audit.state.open.is_empty();
            let audit = &world.audit;
            let served = || audit.served.iter().map(|(id, it)| (id.clone(), it.clone())).collect::<Vec<_>>();
            (
                world.process.crashed.clone(),
                (is_tidy(&audit.state) && !audit.orphaned && !audit.drifted)
                    .then(|| (audit.committed.clone(), served())),
            )
        };
        let stuck = |detail: &str| {
            self.world().judge(Err(Violation { property: Property::Terminates, detail: detail.to_owned() }));
            None
        };
        let mut work = AssertUnwindSafe(Box::pin(execute(&engine, command))).catch_unwind();
        let mut ended = false;
        let outcome = tokio::select! {
            biased;
            () = crashed.raised() => None,
            outcome = &mut work => {
                ended = true;
                outcome.map_or_else(|_| stuck("the engine panicked"), Some)
            }
            () = sleep(LONGEST_COMMAND) => stuck("the command hangs"),
        };
        let outcome = outcome.filter(|_| !crashed.is_raised());
        crashed.raise();
        let stopped = Some(work).filter(|_| !ended);
        if let Some(remote) = &self.remote {
            let verdict = remote.take_over(stopped).await;
            self.world().judge(verdict);
        } else {
            drop(stopped);
        }
        let mut world = self.world();
        let mut verdict = world.conclude(outcome.as_ref()).and_then(|()| world.check());
        let committed = matches!(outcome, Some(Ok(_))) && is_tidy(&world.audit.state);
        if let Some((before, served)) = tidy.filter(|_| committed) {
            verdict = verdict.and_then(|()| world.policies_are_honoured(&before, &served));
        }
        world.judge(verdict);
        outcome
    }

    /// An engine in a new process.
    pub fn engine(&self, weather: Weather) -> Engine {
        let mut world = self.world();
        // No two processes draw the same tokens, however their seeds shrink.
        let seed = weather.seed ^ (world.trace.len() as u64).rotate_left(32) ^ world.calls.len() as u64;
        world.process = Process { weather, random: fastrand::Rng::with_seed(seed), ..Process::default() };
        let (started, entropy) = (tokio::time::Instant::now() - world.elapsed(), self.world.clone());
        let skew = self.remote.as_ref().map_or(0, |_| world.process.random.i64(-MOST_SKEW..=MOST_SKEW));
        Engine {
            directory: None,
            stack_name: STACK.to_owned(),
            cloud: Arc::new(SimCloud::new(self.world.clone())),
            store: self.store_for(world.process.crashed.clone()),
            vault: Arc::new(Vault::new(|| Ok([7; 32]))),
            clock: Arc::new(move || Timestamp::UNIX_EPOCH + started.elapsed() + SignedDuration::from_secs(skew)),
            entropy: Box::new(move || entropy.now().process.random.u64(..)),
            actor: Actor::default(),
            observer: Box::new(Watcher(self.world.clone())),
            interrupt: world.process.interrupt.clone(),
        }
    }
}

pub(super) fn is_tidy(state: &State) -> bool {
    state.run.is_none() && state.open.is_empty() && state.pending_deletes().next().is_none()
}

impl World {
    /// The way in which a command ends must be true of the stack.
    fn conclude(&mut self, outcome: Option<&Result<Report, Error>>) -> Verdict {
        let kind = match outcome {
            None => return Ok(()),
            Some(Ok(report)) => {
                self.log(format_args!("= ok, {} pending", report.pending.len()));
                if !report.pending.is_empty() {
                    self.tally.count("pending delete");
                }
                return Ok(());
            }
            Some(Err(error)) => {
                self.log(format_args!("= {:?}: {error}", error.kind()));
                error.kind()
            }
        };
        self.tally.count(match kind {
            ErrorKind::Refused => "refusal",
            ErrorKind::RolledBack => "failed and rolled back",
            ErrorKind::Unsettled => "left unsettled",
            ErrorKind::Held => "held by a window",
        });
        let (began, state) = (self.audit.command.began, &self.audit.state);
        let refused = matches!(kind, ErrorKind::Refused | ErrorKind::Held);
        require!(WithinPlan, !(refused && began), "a command that says it changed nothing began a run");
        require!(RollbackRestores, kind != ErrorKind::RolledBack || is_tidy(state), "the rollback is not complete");
        Ok(())
    }
}

fn given(command: &Command, audit: &Audit) -> Given {
    let given = Given::default();
    match command {
        Command::Deploy(design, options) => {
            let adopts = options.adopt != Selection::default();
            Given { design: design.clone(), adopts, allows_data_loss: options.allow_data_loss, ..given }
        }
        Command::Rollback { allow_data_loss, orphans, .. } => {
            Given { allows_data_loss: *allow_data_loss, orphans: orphans.clone(), ..given }
        }
        Command::RollbackTo { revision, allow_data_loss } => {
            let design = audit.revisions.get(revision).cloned().unwrap_or_default();
            Given { design, allows_data_loss: *allow_data_loss, ..given }
        }
        Command::RevertDrift | Command::AcceptDrift => {
            Given { design: audit.committed.clone(), allows_data_loss: true, ..given }
        }
        Command::Destroy => Given { allows_data_loss: true, ..given },
        Command::Move { from, to } => {
            let mut design = audit.committed.clone();
            design.rename(from, to);
            Given { design, ..given }
        }
        Command::Commit | Command::Protect(..) => given,
    }
}

fn describe(command: &Command) -> String {
    match command {
        Command::Deploy(design, options) => format!("{options:?} {:?}\n{}", design.tag, design.template()),
        other => format!("{other:?}"),
    }
}

fn parse(design: &Design) -> Result<Template, Error> {
    Ok(Template::parse("template.json", design.template().as_bytes())?)
}

fn input<'a>(design: &Design, template: &'a Template) -> TemplateInput<'a> {
    let tags: BTreeMap<_, _> = design.tag.iter().map(|value| (STACK_TAG_KEY.to_owned(), value.clone())).collect();
    TemplateInput { template, parameters: BTreeMap::new(), tags: tags.into() }
}

async fn execute(engine: &Engine, command: &Command) -> Result<Report, Error> {
    let consenting =
        |all: bool| Options { allow_data_loss: Selection { all, ..Selection::default() }, ..Options::default() };
    match command {
        Command::Deploy(design, deploy) => {
            let options = Options {
                refresh: deploy.refresh.then(Scope::default),
                adopt: deploy.adopt.clone(),
                replace: deploy.replace.clone(),
                no_rollback: deploy.no_rollback,
                finish: match deploy.ending {
                    Ending::Commit => Finish::Commit,
                    Ending::Window => Finish::Wait,
                    Ending::FailedCheck => Finish::Check(&Shut),
                },
                ..consenting(deploy.allow_data_loss)
            };
            command::deploy(engine, input(design, &parse(design)?), deploy.moves.clone()).run(&options).await
        }
        Command::Rollback { uncommitted, allow_data_loss, orphans } => {
            let orphans = Selection { all: false, named: orphans.clone() };
            command::rollback(engine, *uncommitted).run(&Options { orphans, ..consenting(*allow_data_loss) }).await
        }
        &Command::RollbackTo { revision, allow_data_loss } => {
            command::rollback_to(engine, Destination::Revision(revision)).run(&consenting(allow_data_loss)).await
        }
        Command::Commit => Ok(command::commit(&[engine]).await?.remove(0)),
        Command::RevertDrift => {
            let options = Options { replace: Selection::all(), refresh: Some(Scope::default()), ..consenting(true) };
            command::revert_drift(engine).run(&options).await
        }
        Command::AcceptDrift => command::accept_drift(engine, &Scope::default()).await.map(|_| Report::default()),
        Command::Destroy => command::destroy(engine).run(&consenting(true)).await,
        Command::Move { from, to } => {
            command::move_resource(engine, Move { from: from.clone(), to: to.clone() }).run(&Options::default()).await
        }
        Command::Protect(id, on) => command::protect(engine, id.as_slice(), *on).await.map(|()| Report::default()),
    }
}

struct Watcher(Shared);

impl Observer for Watcher {
    fn planned(&self, preview: &Preview) {
        let mut world = self.0.now();
        for change in preview.changes.iter().chain(&preview.leftovers) {
            let (first, sure) =
                (if change.deletes_first { " first" } else { "" }, if change.certain { "" } else { "?" });
            world.log(format_args!("  plan {} {:?}{sure} {:?}{first}", change.id, change.action, change.disposal));
            if change.deletes_first {
                world.tally.count("delete first");
            }
        }
        world.audit.shown(preview);
    }
}

struct Shut;

#[async_trait(?Send)]
impl Gate for Shut {
    async fn admits(&self, _outputs: &Outputs) -> Result<(), Diagnostic> {
        Err(Diagnostic::general("the check failed"))
    }
}
