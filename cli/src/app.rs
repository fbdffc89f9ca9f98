//! Turns the common options into a cloud, a state and a stack, and those into an engine.

use std::cell::RefCell;
use std::sync::Arc;

use backstay_engine::provider::{Cloud, Failure};
use backstay_engine::secret::Vault;
use backstay_engine::{Engine, Signal};
use backstay_journal::{Actor, State};
use backstay_providers::emulator::Emulator;
use backstay_providers::{Aws, SdkConfig, client};

use crate::args::Common;
use crate::backend::{Backend, StackKey};
use crate::exit::Problem;
use crate::render::{Progress, Terminal};

pub struct App {
    pub common: Common,
    pub terminal: Terminal,
    vault: Arc<Vault>,
    stack_name: RefCell<Option<String>>,
}

/// Where a command works.
pub struct Site {
    pub config: SdkConfig,
    pub backend: Backend,
}

impl App {
    pub fn new(common: Common, vault: Arc<Vault>, terminal: Terminal) -> Self {
        Self { stack_name: RefCell::new(common.stack_name.clone()), common, terminal, vault }
    }

    /// The stack's name, once it is known.
    pub fn stack_name(&self) -> Option<String> {
        self.stack_name.borrow().clone()
    }

    pub async fn site(&self) -> Result<Site, Problem> {
        let (region, profile) = (self.common.region.as_deref(), self.common.profile.as_deref());
        if self.common.local {
            let (emulator, terminal) = (Emulator::in_user_cache()?, &self.terminal);
            if let Some(state) = &self.common.state {
                terminal.say(
                    &terminal.plain(&format!("With --local the state is kept with the emulator, not in {state}.")),
                );
            }
            let running = emulator.start(&|line| terminal.say(line)).await?;
            let config = client::load_config(region, None, Some(&running.endpoint)).await;
            return Ok(Site { config, backend: Backend(emulator.state_dir()) });
        }
        let config = client::load_config(region, profile, None).await;
        let plain = |region: &str| region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if let Some(region) = config.region().filter(|region| !plain(region.as_ref())) {
            return Err(Problem::usage(format!("`{region}` is not a region"), "a region looks like eu-west-1"));
        }
        Ok(Site { config, backend: Backend(self.common.state.as_deref().unwrap_or(".backstay").into()) })
    }

    /// The engine of the stack that a template goes to, which need not exist yet.
    pub async fn engine_for(&self, site: &Site, name: String) -> Result<Engine, Problem> {
        self.stack_name.replace(Some(name.clone()));
        let aws = Aws::connect(&site.config).await?;
        let place = aws.environment();
        let key = StackKey { account: place.account.clone(), region: place.region.clone(), name };
        let stacks = site.backend.stacks()?;
        if !stacks.contains(&key) {
            for namesake in stacks.iter().filter(|other| other.name == key.name && other.region == key.region) {
                if !site.state(namesake).await?.is_vacant() {
                    return Err(wrong_account(namesake, &key.account));
                }
            }
        }
        Ok(self.engine(site, &key, aws))
    }

    /// The engine of a stack that is in the state.
    pub async fn engine_of(&self, site: &Site, key: &StackKey) -> Result<Result<Engine, Failure>, Problem> {
        let aws = match Aws::connect(&client::in_region(&site.config, &key.region)).await {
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
        let region = site.config.region().map(AsRef::as_ref);
        let mut stacks = site.backend.stacks()?;
        stacks.retain(|key| self.common.stack_name.as_ref().is_none_or(|name| *name == key.name));
        if let (Some(region), Some(elsewhere)) = (region, stacks.first().cloned()) {
            stacks.retain(|key| key.region == region);
            if stacks.is_empty() {
                let message = format!("the state has no such stack in {region}, but it has {elsewhere}");
                return Err(Problem::refused(message, format!("pass --region {}", elsewhere.region)));
            }
        }
        if stacks.len() > 1 {
            let mut living = Vec::new();
            for key in &stacks {
                if !site.state(key).await?.is_vacant() {
                    living.push(key.clone());
                }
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

    pub async fn require_stack(&self, site: &Site) -> Result<StackKey, Problem> {
        self.find_stack(site)
            .await?
            .ok_or_else(|| Problem::refused(self.absence(site), "deploy it first, or check --state"))
    }

    pub fn absence(&self, site: &Site) -> String {
        let name = self.common.stack_name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        format!("there is no stack{name} in {}", site.backend)
    }

    /// From now on a signal stops the engine's run in good order.
    pub fn interruptible(&self, engine: Engine) -> Result<Engine, Problem> {
        crate::signals::listen(engine.stack_name.clone(), engine.interrupt.clone(), self.terminal.clone())?;
        Ok(engine)
    }

    fn engine(&self, site: &Site, key: &StackKey, aws: Aws) -> Engine {
        let interrupt = Signal::default();
        Engine {
            stack_name: key.name.clone(),
            cloud: Arc::new(aws),
            store: site.backend.store(key),
            vault: self.vault.clone(),
            clock: Arc::new(jiff::Timestamp::now),
            entropy: Box::new(|| getrandom::u64().expect("the system has a source of randomness")),
            actor: actor(),
            observer: Box::new(Progress::new(self.terminal.clone(), key, interrupt.clone())),
            interrupt,
        }
    }
}

impl Site {
    pub async fn state(&self, key: &StackKey) -> Result<State, Problem> {
        Ok(backstay_journal::fold(&self.backend.store(key).read().await?)?)
    }
}

fn wrong_account(stack: &StackKey, account: &str) -> Problem {
    Problem::refused(
        format!("the state holds {stack}, but these credentials are for account {account}"),
        "use that account's credentials; for a second copy of the stack, pass another --state",
    )
}

fn actor() -> Actor {
    let name = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    Actor { name: name.unwrap_or_else(|| "unknown".to_owned()), ..Actor::default() }
}
