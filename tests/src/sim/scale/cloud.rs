//! A cloud in which every call costs the same, however much it holds. It refuses what comes in the wrong order.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use backstay_engine::progress::Observer;
use backstay_engine::provider::{
    CallContext, Candidate, Claim, Cloud, Create, Delete, Environment, Failure, FailureKind, Observed, Provider, Read,
    Recovery, Settings, Signal, Update,
};
use backstay_engine::schema::Schema;
use backstay_engine::session::Engine;
use backstay_engine::value::Vault;
use backstay_journal::{Actor, Attributes, Identifier, LocalStore, Physical, Properties, RefValue, Route};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

/// Short, so that the largest stack fits in a template.
pub const TYPE: &str = "S::S::S";
/// No update can give a resource this `V`.
pub const REFUSED: u64 = 9;
const ROUND_TRIP: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Account {
    /// By name.
    pub resources: HashMap<String, Settings>,
    /// How many resources read each.
    readers: HashMap<String, usize>,
    pub writes: usize,
}

/// The cloud, and the provider of its one type: `N` is the name, `V` a value, and `U` the name of another resource.
#[derive(Clone)]
pub struct Values(Arc<(Environment, Mutex<Account>)>);

struct Silent;

impl Observer for Silent {}

impl Values {
    pub fn new() -> Self {
        let [account, region, partition, url_suffix] = ["111122223333", "sim-1", "aws", "test"].map(str::to_owned);
        Self(Arc::new((Environment { account, region, partition, url_suffix }, Mutex::default())))
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.0.1.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn reach(&self) -> MutexGuard<'_, Account> {
        sleep(ROUND_TRIP).await;
        self.account()
    }

    pub fn engine(&self, state: &Path, seed: u64) -> Engine {
        let started = Instant::now();
        Engine {
            stack_name: "scale".to_owned(),
            cloud: Arc::new(self.clone()),
            store: Arc::new(LocalStore::new(state)),
            directory: None,
            vault: Arc::new(Vault::new(|| Ok([7; 32]))),
            clock: Arc::new(move || Timestamp::UNIX_EPOCH + started.elapsed()),
            entropy: Box::new(move || seed),
            actor: Actor::default(),
            observer: Box::new(Silent),
            interrupt: Signal::default(),
        }
    }
}

fn text<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.get(key).and_then(Value::as_str)
}

fn physical(name: &str) -> Physical {
    let (identifier, reference) = (Identifier(vec![name.to_owned()]), RefValue(name.to_owned()));
    Physical { identifier, reference, attributes: Attributes::default() }
}

#[async_trait]
impl Cloud for Values {
    fn environment(&self) -> &Environment {
        &self.0.0
    }

    async fn describe_type(&self, _: &str) -> Result<Option<Schema>, Failure> {
        let properties = json!({"N": {"type": "string"}, "V": {"type": "integer"}, "U": {"type": "string"}});
        let schema = json!({"typeName": TYPE, "properties": properties, "createOnlyProperties": ["/properties/N"]});
        Schema::parse(&schema.to_string()).map(Some).map_err(Failure::other)
    }

    fn provider(&self, _: &Arc<Schema>, route: Route, _: &CallContext) -> Option<Arc<dyn Provider>> {
        (route == Route::Native).then(|| Arc::new(self.clone()) as _)
    }

    async fn availability_zones(&self, _: &str) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }

    async fn ssm_parameter(&self, _: &str) -> Result<Option<String>, Failure> {
        Ok(None)
    }
}

#[async_trait]
impl Provider for Values {
    fn recovery(&self) -> Recovery {
        Recovery::Tags
    }

    fn claims(&self, properties: &Properties) -> Vec<Claim> {
        text(properties, "N").map(|name| Claim::name("name", [name])).into_iter().collect()
    }

    async fn create(&self, Create { settings, .. }: &Create) -> Result<Physical, Failure> {
        let (mut account, name) = (self.reach().await, text(&settings.properties, "N").unwrap_or_default());
        if let Some(used) = text(&settings.properties, "U") {
            *account.readers.get_mut(used).ok_or_else(|| Failure::other("what it reads does not exist"))? += 1;
        }
        account.writes += 1;
        account.readers.insert(name.to_owned(), 0);
        account.resources.insert(name.to_owned(), settings.clone());
        Ok(physical(name))
    }

    async fn find(&self, request: &Create) -> Result<Vec<Candidate>, Failure> {
        let name = text(&request.settings.properties, "N").unwrap_or_default();
        let candidate = |found: &Settings| Candidate { physical: physical(name), tags: Some(found.tags.clone()) };
        Ok(self.reach().await.resources.get(name).map(candidate).into_iter().collect())
    }

    async fn read(&self, Read { physical, .. }: &Read) -> Result<Option<Observed>, Failure> {
        let observed = |found: &Settings| Observed { physical: physical.clone(), properties: found.properties.clone() };
        Ok(self.reach().await.resources.get(physical.identifier.part(0)).map(observed))
    }

    async fn update(&self, Update { physical, desired, .. }: &Update) -> Result<Physical, Failure> {
        let mut account = self.reach().await;
        if desired.properties.get("V").is_some_and(|value| *value == REFUSED) {
            return Err(Failure::other("the value is refused"));
        }
        account.writes += 1;
        account.resources.insert(physical.identifier.part(0).to_owned(), desired.clone());
        Ok(physical.clone())
    }

    async fn delete(&self, request: &Delete) -> Result<(), Failure> {
        let (mut account, name) = (self.reach().await, request.physical.identifier.part(0));
        match account.readers.get(name) {
            None => return Err(Failure::rejected(FailureKind::NotFound, "there is no such resource")),
            Some(1..) => return Err(Failure::other("it is still read")),
            Some(0) => drop((account.readers.remove(name), account.resources.remove(name))),
        }
        if let Some(readers) = text(&request.properties, "U").and_then(|used| account.readers.get_mut(used)) {
            *readers -= 1;
        }
        account.writes += 1;
        Ok(())
    }
}
