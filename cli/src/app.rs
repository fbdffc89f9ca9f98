//! Turns the settings into a cloud, a state and a stack, and those into an engine.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use backstay_engine::provider::{Cloud, Environment, Failure, Signal};
use backstay_engine::session::Engine;
use backstay_engine::template::Sources;
use backstay_engine::value::{Diagnostic, Span, Vault};
use backstay_journal::{Actor, PatientStore, State, Store};
use backstay_providers::assets::Assets;
use backstay_providers::emulator::{self, Emulator};
use backstay_providers::{Aws, SdkConfig, client};

use crate::actor;
use crate::args::Common;
use crate::backend::{Account, Backend, StackKey, is_account};
use crate::ci::Pipeline;
use crate::config::{Settings, variable};
use crate::exit::Problem;
use crate::input::sources::StackSources;
use crate::readiness::Prober;
use crate::render::{Progress, Terminal};

pub const DEFAULT_STATE: &str = ".backstay";

pub struct App {
    pub settings: Settings,
    pub local: bool,
    /// Nothing is asked of AWS, or of the emulator.
    pub offline: bool,
    pub yes: bool,
    pub terminal: Terminal,
    pub pipeline: Pipeline,
    pub vault: Arc<Vault>,
    stack_name: RefCell<Option<String>>,
    /// One for all the stacks of a command.
    interrupt: Signal,
    actor: OnceCell<Actor>,
    /// Made while the stack was looked for, in the site's region.
    connection: RefCell<Option<Result<Aws, Failure>>>,
    /// By stack name and region.
    assets: RefCell<HashMap<(String, String), Arc<Assets>>>,
}

/// Where a command works.
pub struct Site {
    pub config: SdkConfig,
    pub backend: Backend,
}

impl App {
    pub fn new(flags: &Common, settings: Settings, vault: Arc<Vault>, terminal: Terminal) -> Self {
        if let Some(key_id) = settings.kms_key.as_ref().filter(|_| !flags.local) {
            vault.use_service_key(key_id);
        }
        let stack_name = RefCell::new(settings.stack_name.clone());
        Self {
            settings,
            local: flags.local,
            offline: false,
            pipeline: Pipeline::default(),
            yes: flags.yes,
            terminal,
            vault,
            stack_name,
            interrupt: Signal::default(),
            actor: OnceCell::new(),
            connection: RefCell::default(),
            assets: RefCell::default(),
        }
    }

    /// The stack's name, once it is known.
    pub fn stack_name(&self) -> Option<String> {
        self.stack_name.borrow().clone()
    }

    pub fn name_stack(&self, name: &str) {
        self.stack_name.replace(Some(name.to_owned()));
    }

    pub async fn site(&self) -> Result<Site, Problem> {
        if self.offline {
            return crate::offline::site(self).await;
        }
        let (settings, terminal) = (&self.settings, &self.terminal);
        if self.local {
            let emulator = Emulator::in_user_cache()?;
            if let Some(state) = &settings.state {
                terminal.say(
                    &terminal.plain(&format!("With --local the state is kept with the emulator, not in {state}.")),
                );
            }
            let running = emulator.start(&|line| terminal.say(line)).await?;
            let config = client::load_config(settings.region.as_deref(), None, Some(&running.endpoint)).await;
            check_region(&config)?;
            return Ok(Site { config, backend: Backend::Folder(emulator.state_dir()) });
        }
        let config = self.aws_config().await?;
        Ok(Site { backend: Backend::open(settings.state.as_deref().unwrap_or(DEFAULT_STATE), &config)?, config })
    }

    pub async fn aws_config(&self) -> Result<SdkConfig, Problem> {
        let settings = &self.settings;
        let config = client::load_config(settings.region.as_deref(), settings.profile.as_deref(), None).await;
        check_region(&config)?;
        Ok(match &settings.role_arn {
            Some(role) => client::assuming(&config, role).await,
            None => config,
        })
    }

    /// The engine of the stack that a template goes to, which need not exist yet.
    pub async fn engine_for(&self, site: &Site, name: String) -> Result<Engine, Problem> {
        self.stack_name.replace(Some(name.clone()));
        let guess = self.likely_account().zip(site.config.region());
        let guess = guess.map(|(account, region)| StackKey { account, region: region.to_string(), name: name.clone() });
        let (aws, accounts, ()) =
            tokio::join!(Aws::connect(&site.config), site.backend.accounts(), site.backend.anticipate(guess));
        let aws = aws?;
        let place = aws.environment();
        let key = StackKey { account: place.account.clone(), region: place.region.clone(), name };
        for account in accounts?.into_iter().filter(|account| *account != key.account) {
            let namesake = StackKey { account, ..key.clone() };
            if !site.backend.state(&namesake).await?.is_vacant() && site.backend.state(&key).await?.is_vacant() {
                return Err(wrong_account(&namesake, &key.account));
            }
        }
        Ok(self.engine(site, &key, aws))
    }

    /// Only STS is believed, but this lets the state be read while it answers.
    fn likely_account(&self) -> Option<String> {
        let of_role = |arn: String| Some(arn.split(':').nth(4)?.to_owned());
        let assumed = self.settings.role_arn.clone().and_then(of_role);
        let given = || variable("AWS_ACCOUNT_ID").or_else(|| of_role(variable("AWS_ROLE_ARN")?));
        assumed.or_else(given).filter(|account| is_account(account))
    }

    /// The engine of a stack that is in the state, or why AWS cannot be reached.
    pub async fn engine_of(&self, site: &Site, key: &StackKey) -> Result<Result<Engine, Failure>, Problem> {
        let is_here = site.config.region().is_some_and(|region| region.as_ref() == key.region);
        let connection = match self.connection.take().filter(|_| is_here) {
            Some(connection) => connection,
            None => Aws::connect(&client::in_region(&site.config, &key.region)).await,
        };
        let aws = match connection {
            Ok(aws) => aws,
            Err(failure) => return Ok(Err(failure)),
        };
        if aws.environment().account != key.account {
            return Err(wrong_account(key, &aws.environment().account));
        }
        Ok(Ok(self.engine(site, key, aws)))
    }

    /// The stack that a command without a template means, if the state has it.
    pub async fn find_stack(&self, site: &Site) -> Result<Option<StackKey>, Problem> {
        let name = self.settings.stack_name.as_deref();
        let mut stacks = match site.config.region().zip(name) {
            Some((region, name)) => site.backend.stacks_called(region.as_ref(), name, self.likely_account()).await?,
            None => Vec::new(),
        };
        if stacks.is_empty() {
            stacks = site.backend.stacks(name).await?;
        }
        if let (Some(region), Some(elsewhere)) = (site.config.region(), stacks.first().cloned()) {
            stacks.retain(|key| key.region == region.as_ref());
            if stacks.is_empty() {
                let message = format!("the state has no such stack in {region}, but it has {elsewhere}");
                return Err(Problem::refused(message, format!("pass --region {}", elsewhere.region)));
            }
        }
        if stacks.len() > 1 {
            let mut living = Vec::new();
            for key in &stacks {
                let state = site.backend.state(key).await?;
                living.extend((!state.is_vacant() && state.relocated.is_none()).then(|| key.clone()));
            }
            stacks = if living.is_empty() { stacks.split_off(stacks.len() - 1) } else { living };
        }
        if stacks.len() > 1 {
            let listed: Vec<String> = stacks.iter().map(ToString::to_string).collect();
            let message = format!("the state has several stacks: {}", listed.join(", "));
            return Err(Problem::usage(message, "choose one with --stack-name and --region"));
        }
        Ok(stacks.pop().inspect(|key| drop(self.stack_name.replace(Some(key.name.clone())))))
    }

    /// The same, for a command that will need the stack's engine. A bucket is slow enough to connect meanwhile.
    pub async fn reach_stack(&self, site: &Site) -> Result<Option<StackKey>, Problem> {
        if matches!(site.backend, Backend::Folder(_)) || site.config.region().is_none() {
            return self.find_stack(site).await;
        }
        let connect = async {
            self.connection.replace(Some(Aws::connect(&site.config).await));
            Ok(())
        };
        Ok(tokio::try_join!(self.find_stack(site), connect)?.0)
    }

    /// What `--all` means without a template: every stack in the state that has anything, in every region.
    pub async fn every_stack(&self, site: &Site) -> Result<Vec<StackKey>, Problem> {
        let keys = site.backend.stacks(None).await?;
        let mut states =
            futures::future::try_join_all(keys.iter().map(|key| site.backend.state(key))).await?.into_iter();
        let living = keys
            .into_iter()
            .filter(|_| states.next().is_some_and(|state| !state.is_vacant() && state.relocated.is_none()));
        let living: Vec<StackKey> = living.collect();
        if living.is_empty() {
            self.terminal.say(&self.terminal.plain(&format!("There is no stack in {}.", site.backend)));
        }
        Ok(living)
    }

    /// The site, and the stack in it that a command without a template means.
    pub async fn stack(&self) -> Result<(Site, StackKey), Problem> {
        let site = self.site().await?;
        let key = self.find_stack(&site).await?;
        self.present(site, key)
    }

    /// The same, for a command that will need the stack's engine.
    pub async fn live_stack(&self) -> Result<(Site, StackKey), Problem> {
        let site = self.site().await?;
        let key = self.reach_stack(&site).await?;
        self.present(site, key)
    }

    fn present(&self, site: Site, key: Option<StackKey>) -> Result<(Site, StackKey), Problem> {
        match key {
            Some(key) => Ok((site, key)),
            None => Err(Problem::refused(self.absence(&site), "deploy it first, or check --state")),
        }
    }

    pub fn absence(&self, site: &Site) -> String {
        let name = self.settings.stack_name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        format!("there is no stack{name} in {}", site.backend)
    }

    /// Readies an engine to change its stack: it says who runs it, and a signal stops it in good order.
    pub fn for_writing(&self, site: &Site, engine: Engine) -> Result<Engine, Problem> {
        self.terminal.stopwatch.watch(&engine);
        let observer = self.pipeline.observing(&engine.stack_name, &engine.cloud.environment().region, engine.observer);
        let engine = Engine { observer, ..engine };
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
    pub fn store(&self, backend: &Backend, key: &StackKey) -> Arc<dyn Store> {
        let terminal = self.terminal.clone();
        let waiting = move |holder: &str| {
            terminal.say(&terminal.plain(&format!("Waiting for the stack, which is held by {holder}")));
        };
        Arc::new(PatientStore {
            inner: backend.store(key),
            timeout: self.settings.lock_timeout,
            waiting: Box::new(waiting),
        })
    }

    /// The assets that an engine of this app publishes.
    pub fn assets(&self, engine: &Engine) -> Arc<Assets> {
        self.assets.borrow()[&(engine.stack_name.clone(), engine.cloud.environment().region.clone())].clone()
    }

    /// For the template that goes to an engine of this app.
    pub fn sources(&self, engine: &Engine) -> Rc<dyn Sources> {
        Rc::new(StackSources {
            assets: self.assets(engine),
            terminal: self.terminal.clone(),
            local: self.local,
            offline: self.offline,
        })
    }

    fn engine(&self, site: &Site, key: &StackKey, aws: Aws) -> Engine {
        self.engine_on(site, key, &aws.environment().clone(), |assets| Arc::new(aws.with_assets(assets)))
    }

    pub fn engine_on(
        &self,
        site: &Site,
        key: &StackKey,
        place: &Environment,
        cloud: impl FnOnce(Arc<Assets>) -> Arc<dyn Cloud>,
    ) -> Engine {
        let assets = Assets::new(&site.config, place, &key.name);
        if let Backend::Folder(state) = &site.backend {
            assets.leave_out(state);
            // The state's folder may be the code's own.
            assets.leave_out(&state.join(&key.account));
        }
        if let Ok(cache) = emulator::cache_dir() {
            assets.leave_out(&cache);
        }
        self.settings.own_files.iter().for_each(|file| assets.withhold(file));
        crate::key::path().inspect(|key| assets.leave_out(key));
        self.assets.borrow_mut().insert((key.name.clone(), key.region.clone()), assets.clone());
        let interrupt = self.interrupt.clone();
        let prober = Prober {
            configured: self.settings.readiness.clone(),
            allows_commands: self.settings.allow_commands,
            terminal: self.terminal.clone(),
        };
        Engine {
            stack_name: key.name.clone(),
            cloud: cloud(assets),
            store: self.store(&site.backend, key),
            directory: Some(Rc::new(Account { backend: site.backend.clone(), account: key.account.clone() })),
            vault: Arc::new(self.vault.sibling()),
            clock: Arc::new(jiff::Timestamp::now),
            entropy: Box::new(entropy),
            actor: Actor::default(),
            observer: Box::new(Progress::new(self.terminal.clone(), key, interrupt.clone(), prober)),
            interrupt,
        }
    }
}

impl Site {
    pub async fn state(&self, key: &StackKey) -> Result<State, Problem> {
        Ok(self.backend.state(key).await?.authoritative()?)
    }
}

pub fn check_region(config: &SdkConfig) -> Result<(), Problem> {
    if let Some(region) = config.region().filter(|region| !crate::name::is_plain(region.as_ref())) {
        return Err(Problem::usage(format!("`{region}` is not a region"), "a region looks like eu-west-1"));
    }
    Ok(())
}

pub fn entropy() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}

fn wrong_account(stack: &StackKey, account: &str) -> Problem {
    Problem::refused(
        format!("the state holds {stack}, but these credentials are for account {account}"),
        "use that account's credentials; for a second copy of the stack, pass another --state",
    )
}
