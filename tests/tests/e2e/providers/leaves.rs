//! Nothing is dropped: setting, changing and removing any leaf of the schema must show.
//!
//! It shows as a changed request, a replacement, a reroute or a refusal. There are thousands of leaves, so the provider
//! first only hears again the replies that it got while the resource lived. One that compares with the live resource
//! has nothing to remove then, so the leaves that fail go round once more, on the emulator.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use backstay_engine::provider::{Create, Delete, Failure, Read, Settings, Update};
use backstay_engine::schema::Leaf;
use backstay_journal::{Physical, Properties};
use backstay_providers::client::{CallError, Tap};
use serde_json::{Value, json};

use super::{Subject, TOKEN, ownership};

type Reply = Result<Value, CallError>;

/// Records replies until it is told to play them.
#[derive(Default)]
pub struct Tape(Mutex<Reel>);

#[derive(Default)]
struct Reel {
    by_input: HashMap<(String, String), Reply>,
    by_operation: HashMap<String, Reply>,
    writes: Vec<String>,
    /// Every service model and operation so far.
    called: BTreeSet<(String, String)>,
    is_playing: bool,
}

fn is_read(operation: &str) -> bool {
    ["Get", "Describe", "List", "Head"].iter().any(|verb| operation.starts_with(verb))
}

impl Tape {
    /// The calls that `permissions` would not allow the type. It allows reading from S3 by the template's properties.
    pub fn unlisted(&self, type_name: &str) -> Vec<String> {
        let table = std::fs::read_to_string(backstay_tests::repository("providers/data/operations.txt")).unwrap();
        let is_listed = |model: &str, operation: &str| {
            let mut rows = table.lines().filter_map(|line| line.strip_prefix(&format!("{type_name} {model} ")));
            operation == "GetObject" || rows.any(|row| row.split(' ').any(|listed| listed == operation))
        };
        let reel = self.0.lock().unwrap();
        let unlisted = reel.called.iter().filter(|(model, operation)| !is_listed(model, operation));
        unlisted.map(|(model, operation)| format!("operations.txt lacks: {type_name} {model} {operation}")).collect()
    }
}

impl Tap for Tape {
    fn answer(&self, model: &str, operation: &str, input: &Value) -> Option<Reply> {
        let reel = &mut *self.0.lock().unwrap();
        reel.called.insert((model.to_owned(), operation.to_owned()));
        // What a provider reads from S3 ends up in a write.
        if !is_read(operation) || operation == "GetObject" {
            reel.writes.push(format!("{operation} {input}"));
        }
        let same = reel.by_input.get(&(operation.to_owned(), input.to_string())).filter(|_| is_read(operation));
        reel.is_playing.then(|| same.or(reel.by_operation.get(operation)).cloned().unwrap_or(Ok(json!({}))))
    }

    fn hear(&self, _: &str, operation: &str, input: &Value, reply: &Reply) {
        let mut reel = self.0.lock().unwrap();
        reel.by_input.insert((operation.to_owned(), input.to_string()), reply.clone());
        if reply.is_ok() {
            reel.by_operation.insert(operation.to_owned(), reply.clone());
        }
    }
}

#[derive(PartialEq)]
enum Effect {
    Refused,
    Wrote(Vec<String>),
}

impl Effect {
    fn differs_from(&self, other: &Self) -> bool {
        *self == Self::Refused || self != other
    }
}

struct Probe<'a> {
    subject: &'a Subject,
    physical: &'a Physical,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Creating,
    Changing,
    Setting,
    Removing,
}

/// A leaf that goes nowhere on the tape.
pub struct Suspect(Leaf, Fault);

pub fn suspects(subject: &Subject, physical: &Physical, properties: &Value) -> Vec<Suspect> {
    let (probe, base, leaves) = (Probe { subject, physical }, subject.properties(properties), subject.schema.leaves());
    let on_tape = async {
        let mut suspects = Vec::new();
        for leaf in
            leaves.iter().filter(|leaf| !super::inert::covers(&subject.schema.type_name, &leaf.path.to_string()))
        {
            if probe.fault(leaf, &base).await.is_some() {
                let among_siblings = probe.with_siblings(&base, leaf, &leaves);
                suspects.extend(probe.fault(leaf, &among_siblings).await.map(|fault| Suspect(leaf.clone(), fault)));
            }
        }
        suspects
    };
    // On a paused clock, a wait for something that the tape never says ends at once.
    let paused = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    subject.tape.0.lock().unwrap().is_playing = true;
    let suspects = std::thread::scope(|scope| scope.spawn(|| paused().block_on(on_tape)).join().unwrap());
    subject.tape.0.lock().unwrap().is_playing = false;
    suspects
}

/// Names the leaves that go nowhere. The made-up values may leave the resource in any state.
pub async fn dropped(subject: &Subject, properties: &Value, suspects: Vec<Suspect>) -> Vec<String> {
    let (base, mut made, mut dropped) = (subject.properties(properties), None, Vec::new());
    for Suspect(leaf, fault) in suspects {
        if fault == Fault::Removing {
            if made.is_none() {
                made = Some(subject.create(properties).await.unwrap());
            }
            if !(Probe { subject, physical: made.as_ref().unwrap() }).stays_when_removed(&leaf, &base).await {
                continue;
            }
        }
        dropped.push(format!("{} {fault:?} {} does nothing", subject.schema.type_name, leaf.path));
    }
    if let Some(physical) = &made {
        Probe { subject, physical }.delete(&base).await;
    }
    dropped
}

impl Probe<'_> {
    /// Some leaves mean something only beside others.
    fn with_siblings(&self, base: &Properties, leaf: &Leaf, leaves: &[Leaf]) -> Properties {
        let Subject { schema, provider, .. } = self.subject;
        let parent = |leaf: &Leaf| leaf.path.segments().split_last().map(|(_, parent)| parent.to_vec());
        let siblings = leaves.iter().filter(|other| parent(other) == parent(leaf) && leaf.path.segments().len() > 1);
        siblings.fold(base.clone(), |properties, sibling| {
            let more = schema.with_leaf(&properties, sibling, sibling.samples.first());
            if sibling.path.values(&properties).is_empty() && provider.unmapped(&more).is_empty() {
                more
            } else {
                properties
            }
        })
    }

    async fn fault(&self, leaf: &Leaf, base: &Properties) -> Option<Fault> {
        let Subject { schema, provider, .. } = self.subject;
        let without = schema.with_leaf(base, leaf, None);
        let mut sides = leaf.samples.iter().map(|sample| schema.with_leaf(base, leaf, Some(sample)));
        let one = sides.next()?;
        let other = sides.next().unwrap_or_else(|| without.clone());
        if [&one, &other].iter().any(|side| !provider.unmapped(side).is_empty()) {
            return None;
        }
        if !self.create(&one).await.differs_from(&self.create(&other).await) {
            let is_for_the_delete = self.delete(&one).await != self.delete(&other).await;
            return (!is_for_the_delete).then_some(Fault::Creating);
        }
        // Either sample may be the default or the live value, which it takes no call to write.
        if !(self.shows(&one, &other).await || self.shows(&other, &one).await) {
            return Some(Fault::Changing);
        }
        if !(self.shows(&without, &one).await || self.shows(&without, &other).await) {
            return Some(Fault::Setting);
        }
        let is_removed =
            self.shows(base, &without).await || self.shows(&one, &without).await || self.shows(&other, &without).await;
        (!is_removed).then_some(Fault::Removing)
    }

    /// On the emulator: whether a value that a read shows is still shown, with no call made, once it has been removed.
    async fn stays_when_removed(&self, leaf: &Leaf, base: &Properties) -> bool {
        let Subject { schema, provider, .. } = self.subject;
        let without = schema.with_leaf(base, leaf, None);
        let (mut is_kept, mut is_reset) = (false, false);
        for sample in &leaf.samples {
            let with = schema.with_leaf(base, leaf, Some(sample));
            self.update(base, &with).await;
            let read = provider.read(&Read { physical: self.physical.clone(), properties: without.clone() }).await;
            is_kept |= matches!(read, Ok(Some(live)) if leaf.path.values(&live.properties).contains(&sample));
            is_reset |= self.update(&with, &without).await != Effect::Wrote(Vec::new());
            self.update(&without, base).await;
        }
        is_kept && !is_reset
    }

    /// Whether going from one side to the other is told apart from staying on the first.
    async fn shows(&self, previous: &Properties, desired: &Properties) -> bool {
        let Subject { schema, provider, .. } = self.subject;
        let is_replaced =
            !(schema.replacing(previous, desired).is_empty() && provider.replacing(previous, desired).is_empty());
        is_replaced || self.update(previous, desired).await.differs_from(&self.update(previous, previous).await)
    }

    async fn create(&self, properties: &Properties) -> Effect {
        let request = Create { settings: settings(properties), token: TOKEN.to_owned() };
        self.effect(self.subject.provider.create(&request)).await
    }

    async fn update(&self, previous: &Properties, desired: &Properties) -> Effect {
        let (physical, token) = (self.physical.clone(), TOKEN.to_owned());
        let request = Update { physical, previous: settings(previous), desired: settings(desired), token };
        self.effect(self.subject.provider.update(&request)).await
    }

    async fn delete(&self, properties: &Properties) -> Effect {
        let (physical, properties) = (self.physical.clone(), properties.clone());
        let request = Delete { physical, properties, attempted: Vec::new(), snapshot: false, token: TOKEN.to_owned() };
        self.effect(self.subject.provider.delete(&request)).await
    }

    async fn effect<T>(&self, step: impl Future<Output = Result<T, Failure>>) -> Effect {
        let reel = &self.subject.tape.0;
        reel.lock().unwrap().writes.clear();
        let patience =
            if reel.lock().unwrap().is_playing { Duration::from_millis(400) } else { Duration::from_secs(3) };
        let outcome = tokio::time::timeout(patience, step).await;
        let mut writes = std::mem::take(&mut reel.lock().unwrap().writes);
        writes.sort();
        if matches!(outcome, Ok(Err(_))) { Effect::Refused } else { Effect::Wrote(writes) }
    }
}

fn settings(properties: &Properties) -> Settings {
    Settings { properties: properties.clone(), tags: ownership() }
}
