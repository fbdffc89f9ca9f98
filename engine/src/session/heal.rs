//! Attributes that a record lacks, or holds only as a placeholder, are read from the cloud once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use backstay_journal::{Attributes, Event, Generation, Object, State};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::Driver;
use crate::schema::Schema;
use crate::value::{Diagnostic, NESTED_STACK, Span, marker};

/// Everyone who asks while it is under way waits for the same read, and shares its failure too.
type SharedRead = Rc<OnceCell<Result<Reading, Miss>>>;

#[derive(Default)]
pub(crate) struct Healer {
    reads: RefCell<BTreeMap<Generation, SharedRead>>,
    rewritten: RefCell<BTreeSet<Generation>>,
}

/// What a read has to offer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    values: Attributes,
    withheld: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Miss {
    ReadFailed(String),
    Gone,
    OtherResource,
    NoSuchValue,
    Withheld,
    Unreadable,
    NotAnswered,
    Rewritten,
}

impl Healer {
    pub async fn attribute(&self, driver: &Driver, object: &Object, name: &str) -> Result<Value, Miss> {
        if driver.schema.is_custom() {
            let answered = &object.physical.attributes;
            let exact = answered.get(name).filter(|value| !value.is_null());
            return exact.or_else(|| recorded(answered, name)).cloned().ok_or(Miss::NotAnswered);
        }
        if driver.provider.is_changed_by_others(name) {
            return Ok(Reading::take(driver, object).await?.values.remove(name).unwrap_or(Value::Array(Vec::new())));
        }
        if let Some(value) = recorded(&object.physical.attributes, name) {
            return Ok(value.clone());
        }
        if !driver.provider.can_read() || is_never_healed(&object.resource_type) {
            return Err(Miss::Unreadable);
        }
        let fresh = || if self.is_rewritten(object.generation) { Err(Miss::Rewritten) } else { Ok(()) };
        fresh()?;
        let read = self.reads.borrow_mut().entry(object.generation).or_default().clone();
        let reading = read.get_or_init(|| Reading::take(driver, object)).await.as_ref().map_err(Miss::clone)?;
        fresh()?;
        let withheld = reading.withheld.contains(name) || !driver.schema.has_attribute(name);
        reading.values.get(name).cloned().ok_or(if withheld { Miss::Withheld } else { Miss::NoSuchValue })
    }

    pub fn needs_read(driver: &Driver, object: &Object, name: &str) -> bool {
        let can_heal =
            driver.provider.can_read() && !driver.schema.is_custom() && !is_never_healed(&object.resource_type);
        driver.provider.is_changed_by_others(name)
            || (can_heal && recorded(&object.physical.attributes, name).is_none())
    }

    /// The record is about to be written anew, so any read of it is out of date.
    pub fn rewriting(&self, generation: Generation) {
        self.rewritten.borrow_mut().insert(generation);
        self.reads.borrow_mut().remove(&generation);
    }

    pub fn is_rewritten(&self, generation: Generation) -> bool {
        self.rewritten.borrow().contains(&generation)
    }

    /// What the reads so far add to the state.
    pub fn events(&self, state: &State) -> Vec<Event> {
        let healed = |(generation, read): (&Generation, &SharedRead)| {
            let attributes = read.get()?.as_ref().ok()?.beyond(&state.objects.get(generation)?.physical.attributes);
            (!attributes.is_empty()).then_some(Event::Healed { generation: *generation, attributes })
        };
        self.reads.borrow().iter().filter_map(healed).collect()
    }
}

impl Reading {
    pub async fn take(driver: &Driver, object: &Object) -> Result<Self, Miss> {
        let read = driver.with_retries(|| driver.read(object)).await;
        let observed = read.map_err(|failure| Miss::ReadFailed(failure.message))?.ok_or(Miss::Gone)?;
        if observed.physical().identifier != object.physical.identifier {
            return Err(Miss::OtherResource);
        }
        Ok(Self::of(&driver.schema, &observed.physical().attributes))
    }

    fn of(schema: &Schema, read: &Attributes) -> Self {
        let mut reading = Self::default();
        for name in schema.attributes() {
            match recorded(read, name).filter(|value| !is_empty(value)) {
                Some(value) if marker::any_text(value, &is_masked) => drop(reading.withheld.insert(name.to_owned())),
                Some(value) => drop(reading.values.insert(name.to_owned(), value.clone())),
                None => {}
            }
        }
        reading
    }

    /// The values that `attributes` lacks, or has only as placeholders.
    pub fn beyond(&self, attributes: &Attributes) -> Attributes {
        let new = self.values.iter().filter(|(name, _)| recorded(attributes, name).is_none());
        new.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

/// The value under the flat key, else at the dotted path. A placeholder is no value.
pub(crate) fn recorded<'a>(attributes: &'a Attributes, name: &str) -> Option<&'a Value> {
    let real = |value: &&Value| !value.is_null() && !value.as_str().is_some_and(is_placeholder);
    let nested = || {
        let mut keys = name.split('.');
        let root = attributes.get(keys.next()?)?;
        keys.try_fold(root, |value, key| value.get(key))
    };
    attributes.get(name).filter(real).or_else(|| nested().filter(real))
}

fn is_placeholder(text: &str) -> bool {
    matches!(text.splitn(6, ':').collect::<Vec<_>>()[..], ["arn", _, _, "*", _, _] | ["arn", _, _, _, "*", _])
}

pub(crate) fn is_masked(text: &str) -> bool {
    text.len() >= 3 && text.bytes().all(|byte| byte == b'*')
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        _ => false,
    }
}

/// Its attributes are what a child stack answered, which no read repeats.
fn is_never_healed(type_name: &str) -> bool {
    type_name == NESTED_STACK
}

impl Miss {
    pub fn explain(&self, span: &Span, logical_id: &str, attribute: &str) -> Diagnostic {
        let (reason, hint) = match self {
            Self::ReadFailed(message) => {
                (format!("reading the resource failed: {message}"), "grant the permission to read it, then try again")
            }
            Self::Gone => ("the resource no longer exists".to_owned(), "`backstay drift` shows what else has changed"),
            Self::OtherResource => {
                ("a read answered for another resource".to_owned(), "check that the resource was not replaced by hand")
            }
            Self::NoSuchValue => {
                ("the resource has no such value".to_owned(), "check that its settings give it this attribute")
            }
            Self::Withheld => (
                "the value that was read is masked, or is no attribute of the type".to_owned(),
                "pass the value in another way, such as a parameter",
            ),
            Self::Unreadable => ("this type cannot be read".to_owned(), "update the resource, so that it answers anew"),
            Self::NotAnswered => (
                "the last response of its handler had no such key in its Data".to_owned(),
                "check the spelling; a handler must give every attribute in its response to an Update too",
            ),
            Self::Rewritten => (
                "the resource did not give it when this run wrote it".to_owned(),
                "check that its settings give it this attribute",
            ),
        };
        Diagnostic::error(span, format!("`{logical_id}.{attribute}` has no value: {reason}")).with_hint(hint)
    }
}
