//! Makes a stack's engine.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use backstay_engine::provider::{Cloud, Environment, Failure};
use backstay_engine::session::Engine;
use backstay_engine::template::Sources;
use backstay_engine::value::{Diagnostic, Keeper, Span};
use backstay_journal::{Actor, Origin, PatientStore, State, Store};
use backstay_local::emulator;
use backstay_providers::Aws;
use backstay_providers::assets::{Assets, Bounds, Inventory};

use super::{App, Site, entropy};
use crate::actor;
use crate::backend::{Account, Backend, StackKey};
use crate::exit::Problem;
use crate::input::builds::Builds;
use crate::input::sources::StackSources;
use crate::notifications::Herald;
use crate::project::{Choice, Project, Selected};
use crate::readiness::Prober;
use crate::render::Progress;

impl App {
    /// The engine of the stack that a template goes to, which need not exist yet.
    pub async fn engine_for(&self, site: &Site, name: String) -> Result<Engine, Problem> {
        self.engine_at(&self.site_for(site, &name, None).await?, name).await
    }

    /// The same, from the stack's own site.
    pub async fn engine_at(&self, site: &Site, name: String) -> Result<Engine, Problem> {
        self.stack_name.replace(Some(name.clone()));
        let likely = self.account_for(&name).map(str::to_owned).or_else(|| self.likely_account());
        let guess = likely.zip(site.config.region());
        let guess = guess.map(|(account, region)| StackKey { account, region: region.to_string(), name: name.clone() });
        let (aws, accounts, ()) =
            tokio::join!(self.connect(&site.config), site.backend.accounts(), site.backend.anticipate(guess));
        let aws = aws?;
        let place = aws.environment();
        let key = StackKey { account: place.account.clone(), region: place.region.clone(), name };
        self.check_account_of(&key.name, &key.account)?;
        // An environment that names its account is meant to have a copy of its own.
        let is_meant = |theirs: &State| {
            let is_other = |origin: &Origin| origin.environment != self.settings.environment;
            (self.local || self.account_for(&key.name).is_some()) && theirs.origin.as_deref().is_some_and(is_other)
        };
        for account in accounts?.into_iter().filter(|account| *account != key.account) {
            let namesake = StackKey { account, ..key.clone() };
            let theirs = site.backend.state(&namesake).await?;
            if !theirs.is_vacant() && !is_meant(&theirs) && site.backend.state(&key).await?.is_vacant() {
                let refusal = if self.local { moved_locally } else { wrong_account };
                return Err(refusal(&namesake, &key.account));
            }
        }
        Ok(self.engine(site, &key, aws))
    }

    /// The same, and lists the stack's assets meanwhile: while STS answers if a folder tells the account at once, and
    /// else while the state is read.
    pub async fn engine_with_inventory(&self, site: &Site, name: String) -> Result<Engine, Problem> {
        let known = if site.backend.bucket().is_some() { Vec::new() } else { site.backend.accounts().await? };
        let account = self.likely_account().or_else(|| (known.len() == 1).then(|| known[0].clone()));
        let guess = account.zip(site.region());
        let guess = guess.map(|(account, region)| StackKey { account, region: region.to_owned(), name: name.clone() });
        let early = guess.map(|guess| Inventory::take(&site.config, guess));
        let engine = self.engine_at(site, name).await?;
        let inventory = early.filter(|early| early.stack == engine.key());
        self.assets(&engine).consult(inventory.unwrap_or_else(|| Inventory::take(&site.config, engine.key())));
        Ok(engine)
    }

    /// The engine of a stack that is in the state, or why AWS cannot be reached.
    pub async fn engine_of(&self, site: &Site, key: &StackKey) -> Result<Result<Engine, Failure>, Problem> {
        let site = &self.site_in(site, &key.account);
        let role = self.role_for(&key.name);
        let mut own = self.site_as(site, Some(&key.region), role).await?;
        let mut connection = self.connect(&own.config).await;
        // Where no settings name its role, the journal does.
        let is_elsewhere = connection.as_ref().is_ok_and(|aws| aws.environment().account != key.account);
        if is_elsewhere
            && let Some(role) = site.backend.detached().state(key).await?.origin.and_then(|origin| origin.role_arn)
        {
            own = self.site_as(site, Some(&key.region), Some(&role)).await?;
            connection = self.connect(&own.config).await;
        }
        let aws = match connection {
            Ok(aws) => aws,
            Err(failure) => return Ok(Err(failure)),
        };
        if aws.environment().account != key.account {
            return Err(wrong_account(key, &aws.environment().account));
        }
        self.check_account_of(&key.name, &key.account)?;
        Ok(Ok(self.engine(&own, key, aws)))
    }

    /// The engine of a saved plan's stack, which was planned through `role`. Settings that give it another come first.
    pub async fn engine_as_saved(&self, site: &Site, key: &StackKey, role: Option<&str>) -> Result<Engine, Problem> {
        let role = self.role_for(&key.name).or(role).filter(|_| !self.local);
        let own = self.site_as(&self.site_in(site, &key.account), Some(&key.region), role).await?;
        let aws = self.connect(&own.config).await?;
        let account = &aws.environment().account;
        if *account != key.account {
            return Err(Problem::refused(
                format!("the saved plan is for the stack {key}, but these credentials are for account {account}"),
                "use that account's credentials, through --profile or --role-arn",
            ));
        }
        self.check_account_of(&key.name, account)?;
        Ok(self.engine(&own, key, aws))
    }

    /// Readies the engine of the stack that a template or a saved plan goes to.
    pub async fn for_deploying(&self, site: &Site, engine: Engine) -> Result<Engine, Problem> {
        let stack = Project::select(self, site, Choice::Declared(&engine)).await?.remove(0);
        self.remember_account(&stack);
        self.for_writing(site, &stack, engine)
    }

    /// Readies an engine to change its stack: it can lock it, it says who runs it, and a signal stops it in good order.
    pub fn for_writing(&self, site: &Site, stack: &Selected, engine: Engine) -> Result<Engine, Problem> {
        self.terminal.stopwatch.watch(&engine);
        let observer = self.pipeline.observing(engine.key(), engine.observer);
        let engine = Engine { observer, store: self.store(&site.backend, stack), ..engine };
        if let Some(actor) = self.actor.get() {
            return Ok(Engine { actor: actor.clone(), ..engine });
        }
        if actor::is_ci() && !self.local && matches!(site.backend, Backend::Folder(_)) {
            let warning =
                Diagnostic::warning(&Span::default(), "the state is on this CI runner's disk, and is lost with it");
            self.terminal
                .diagnose(&warning.with_hint("run `backstay bootstrap` once, then pass --state s3://BUCKET/PREFIX"));
        }
        crate::signals::listen(engine.stack_name.clone(), engine.interrupt.clone(), self.terminal.clone())?;
        Ok(Engine { actor: self.actor.get_or_init(actor::current).clone(), ..engine })
    }

    /// Its lock is waited for as long as `--lock-timeout` says.
    pub fn store(&self, backend: &Backend, stack: &Selected) -> Arc<dyn Store> {
        let terminal = self.terminal.clone();
        let waiting = move |holder: &str| {
            terminal.say(&terminal.plain(&format!("Waiting for the stack, which is held by {holder}")));
        };
        Arc::new(PatientStore {
            inner: backend.writable(stack),
            timeout: self.settings.lock_timeout,
            waiting: Box::new(waiting),
        })
    }

    /// The assets that an engine of this app publishes.
    pub fn assets(&self, engine: &Engine) -> Arc<Assets> {
        self.assets.borrow()[&(engine.stack_name.clone(), engine.cloud.environment().region.clone())].clone()
    }

    /// Keeps backstay's own files out of assets, with these folders of the `state`.
    pub fn bounds(&self, state: &[&Path]) -> Bounds {
        let mut bounds = Bounds::default();
        state.iter().copied().chain(crate::key::path().as_deref()).for_each(|path| bounds.leave_out(path));
        self.settings.own_files.iter().for_each(|file| bounds.withhold(file));
        if let Ok(cache) = emulator::cache_dir() {
            bounds.use_cache(&cache);
        }
        bounds
    }

    /// For the template that goes to an engine of this app.
    pub fn sources(&self, engine: &Engine) -> Rc<dyn Sources> {
        self.sources_with(engine, None)
    }

    /// The same, and builds the code of the template in `file`.
    pub fn sources_building(&self, engine: &Engine, file: &Path) -> Result<Rc<dyn Sources>, Problem> {
        let builds = Rc::new(Builds::of(self, file, false)?);
        self.builds.borrow_mut().push(builds.clone());
        Ok(self.sources_with(engine, Some(builds)))
    }

    fn sources_with(&self, engine: &Engine, builds: Option<Rc<Builds>>) -> Rc<dyn Sources> {
        Rc::new(StackSources {
            builds,
            assets: self.assets(engine),
            terminal: self.terminal.clone(),
            local: self.local,
            offline: self.offline,
        })
    }

    fn engine(&self, site: &Site, key: &StackKey, aws: Aws) -> Engine {
        let aws = aws.with_state(site.backend.bucket().cloned()).emulated(self.local);
        self.engine_on(site, key, &aws.environment().clone(), |assets| Arc::new(aws.with_assets(assets)))
    }

    fn keeper(&self, site: &Site) -> Keeper {
        match self.kms_key().filter(|_| !self.local) {
            Some(key) => Keeper::Named(key),
            None if site.backend.bucket().is_some() => Keeper::Shared,
            None => Keeper::File,
        }
    }

    pub fn engine_on(
        &self,
        site: &Site,
        key: &StackKey,
        place: &Environment,
        cloud: impl FnOnce(Arc<Assets>) -> Arc<dyn Cloud>,
    ) -> Engine {
        site.backend.expect(&key.account);
        let assets = Assets::new(&site.config, place, &key.name);
        assets.keep_within(match &site.backend {
            // The state's folder may be the code's own.
            Backend::Folder(state) => self.bounds(&[state, &state.join(&key.account)]),
            Backend::Bucket(_) => self.bounds(&[]),
        });
        self.assets.borrow_mut().insert((key.name.clone(), key.region.clone()), assets.clone());
        let interrupt = self.interrupt.clone();
        self.terminal.emulated.holds(key);
        let prober = Prober {
            place: key.into(),
            configured: self.readiness(),
            allows_commands: self.settings.allow_commands,
            terminal: self.terminal.clone(),
        };
        let herald = Herald { notifier: self.notifier.clone(), stack: key.clone(), config: site.config.clone() };
        Engine {
            stack_name: key.name.clone(),
            cloud: cloud(assets),
            store: site.backend.store(key),
            directory: Some(Rc::new(Account { backend: site.backend.clone(), account: key.account.clone() })),
            vault: Arc::new(self.vault.sibling(self.keeper(site))),
            clock: Arc::new(jiff::Timestamp::now),
            entropy: Box::new(entropy),
            actor: Actor::default(),
            observer: Box::new(Progress::new(self.terminal.clone(), key, interrupt.clone(), prober, herald)),
            interrupt,
        }
    }
}

fn moved_locally(stack: &StackKey, account: &str) -> Problem {
    let StackKey { name, region, .. } = stack;
    Problem::refused(
        format!("the emulator has {stack}, but the stack now belongs in account {account}"),
        format!("`backstay destroy --local --stack-name {name} --region {region}` makes room for it"),
    )
}

fn wrong_account(stack: &StackKey, account: &str) -> Problem {
    Problem::refused(
        format!("the state holds {stack}, but these credentials are for account {account}"),
        "use that account's credentials; for a second copy of the stack, pass another --state",
    )
}
