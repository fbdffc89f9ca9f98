//! A store in memory, and a cloud that accepts everything.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use backstay_engine::progress::Observer;
use backstay_engine::provider::{
    CallContext, Candidate, Cloud, Create, Delete, Environment, Failure, Observed, Provider, Read, Recovery, Signal,
    Update,
};
use backstay_engine::schema::Schema;
use backstay_engine::session::Engine;
use backstay_engine::value::Vault;
use backstay_journal::{Actor, Error, Identifier, Locked, Physical, RefValue, Route, Segment, Store, Writer, fold};

#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Vec<u8>>>);

impl Memory {
    pub fn holding(journal: Vec<u8>) -> Self {
        Self(Arc::new(Mutex::new(journal)))
    }

    pub fn assert_opens(&self) {
        fold(&self.segments()).expect("a journal that backstay wrote");
    }

    pub fn engine(&self) -> Engine {
        let [account, region, partition, url_suffix] =
            ["111122223333", "us-east-1", "aws", "amazonaws.com"].map(str::to_owned);
        Engine {
            stack_name: "fuzz".to_owned(),
            cloud: Arc::new(Yielding(Environment { account, region, partition, url_suffix })),
            store: Arc::new(self.clone()),
            directory: None,
            vault: Arc::new(Vault::new(|| Ok([7; 32]))),
            clock: Arc::new(|| jiff::Timestamp::UNIX_EPOCH),
            entropy: Box::new(|| 1),
            actor: Actor::default(),
            observer: Box::new(Silent),
            interrupt: Signal::default(),
        }
    }

    fn segments(&self) -> Vec<Segment> {
        vec![super::segment(self.0.lock().expect("no panic while it is held").clone())]
    }
}

#[async_trait]
impl Store for Memory {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        Ok(self.segments())
    }

    async fn lock(&self, _: &Actor) -> Result<Locked, Error> {
        Ok((Box::new(self.clone()), self.segments()))
    }
}

#[async_trait]
impl Writer for Memory {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        self.0.lock().expect("no panic while it is held").extend(lines);
        Ok(())
    }
}

struct Silent;

impl Observer for Silent {}

struct Yielding(Environment);

#[async_trait]
impl Cloud for Yielding {
    fn environment(&self) -> &Environment {
        &self.0
    }

    async fn describe_type(&self, _: &str) -> Result<Option<Schema>, Failure> {
        Ok(None)
    }

    fn provider(&self, schema: &Arc<Schema>, _: Route, _: &CallContext) -> Option<Arc<dyn Provider>> {
        Some(Arc::new(Anything(schema.clone())))
    }

    async fn availability_zones(&self, region: &str) -> Result<Vec<String>, Failure> {
        Ok(vec![format!("{region}a"), format!("{region}b")])
    }

    async fn ssm_parameter(&self, name: &str) -> Result<Option<String>, Failure> {
        Ok(Some(name.to_owned()))
    }
}

struct Anything(Arc<Schema>);

#[async_trait]
impl Provider for Anything {
    fn recovery(&self) -> Recovery {
        Recovery::Token
    }

    async fn create(&self, request: &Create) -> Result<Physical, Failure> {
        let attributes = self.0.attributes().map(|name| (name.to_owned(), name.into())).collect();
        Ok(Physical {
            identifier: Identifier::single(&request.token),
            reference: RefValue(request.token.clone()),
            attributes,
        })
    }

    async fn find(&self, _: &Create) -> Result<Vec<Candidate>, Failure> {
        Ok(Vec::new())
    }

    async fn read(&self, request: &Read) -> Result<Option<Observed>, Failure> {
        Ok(Some(Observed { physical: request.physical.clone(), properties: request.properties.clone() }))
    }

    async fn update(&self, request: &Update) -> Result<Physical, Failure> {
        Ok(request.physical.clone())
    }

    async fn delete(&self, _: &Delete) -> Result<(), Failure> {
        Ok(())
    }
}
