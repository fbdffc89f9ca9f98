//! A journal in memory, whose writes take time, fail, and tear when the process dies.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use backstay_engine::provider::Signal;
use backstay_journal::{Actor, Error, Segment, Store, Writer};
use tokio::time::sleep;

use super::world::Shared;

#[derive(Clone)]
pub(super) struct MemoryStore {
    stack: usize,
    world: Shared,
    bytes: Arc<Mutex<Vec<u8>>>,
}

impl MemoryStore {
    pub(super) fn new(world: Shared, stack: usize) -> Self {
        Self { stack, world, bytes: Arc::default() }
    }

    pub fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn segment(&self) -> Segment {
        Segment::new("memory", self.bytes().clone())
    }

    /// Stores `lines`, and shows the audit those of them that a reader would take.
    fn store(&self, lines: &[u8]) {
        let written = Segment::new("", lines.to_vec());
        self.bytes().extend(lines);
        self.world.now().observe(self.stack, written.whole());
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn read(&self) -> Result<Vec<Segment>, Error> {
        Ok(vec![self.segment()])
    }

    async fn lock(&self, _holder: &Actor) -> Result<(Box<dyn Writer>, Vec<Segment>), Error> {
        self.world.now().process.touched_store = true;
        let (segment, dead) = (self.segment(), self.world.now().process.crashed.clone());
        Ok((Box::new(MemoryWriter { store: self.clone(), dead, whole: Some(segment.whole().len()) }), vec![segment]))
    }
}

struct MemoryWriter {
    store: MemoryStore,
    /// The journal's own task outlives the command that a crash drops, and must write nothing more.
    dead: Signal,
    /// Where the torn tail starts, until it is cut off.
    whole: Option<usize>,
}

impl MemoryWriter {
    fn survives(&self) -> Result<(), Error> {
        if !self.dead.is_raised() && self.store.world.now().survives() { Ok(()) } else { Err(Error::Fenced) }
    }

    fn cut_torn_tail(&mut self) {
        let (Some(whole), mut bytes) = (self.whole.take(), self.store.bytes()) else { return };
        bytes.truncate(whole);
        if bytes.last().is_some_and(|&byte| byte != b'\n') {
            bytes.push(b'\n');
        }
    }
}

#[async_trait]
impl Writer for MemoryWriter {
    async fn append(&mut self, lines: Vec<u8>) -> Result<(), Error> {
        if self.dead.is_raised() {
            return Err(Error::Fenced);
        }
        let latency = self.store.world.now().process.random.u64(1..40);
        sleep(Duration::from_millis(latency)).await;
        if self.dead.is_raised() {
            return Err(Error::Fenced);
        }
        self.cut_torn_tail();
        let alive = self.survives().is_ok();
        let torn = {
            let world = &mut *self.store.world.now();
            let process = &mut world.process;
            let fails = process.weather.write_fails_at.is_some_and(|at| at < process.boundaries);
            let lengths = [0, lines.len() - 1, lines.len(), process.random.usize(..lines.len())];
            let length = lengths[process.random.usize(..6).min(3)];
            (fails || !alive).then(|| {
                world.process.disturbed = true;
                world.tally.count(if alive { "failed journal write" } else { "torn journal write" });
                world.log(format_args!("*** {length} of {} bytes are written", lines.len()));
                length
            })
        };
        self.store.store(&lines[..torn.unwrap_or(lines.len())]);
        match torn {
            Some(_) => Err(Error::Storage("the disk is full".to_owned())),
            None => self.survives(),
        }
    }
}
