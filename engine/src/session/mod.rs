//! What the planner and the executor share during one command, and how both turn references into values.

pub(crate) mod baseline;
mod catalog;
pub(crate) mod consistency;
mod container;
mod driver;
mod echoes;
mod engine;
mod error;
pub(crate) mod heal;
mod keys;
mod live;
mod long;
mod members;
mod needs;
mod no_wait;
mod ownership;
mod presence;
mod references;
pub mod retry;
mod rivals;
mod undo;
mod unedited;
mod unseal;
mod untagged;
mod upstream;
mod vacancies;
mod writers;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use backstay_journal::{Journal, Object, Output, Outputs, State};
use futures::future::try_join_all;
use serde_json::Value;

pub(crate) use self::catalog::Catalog;
use self::consistency::Consistency;
pub(crate) use self::driver::Driver;
use self::echoes::Echoes;
pub use self::engine::{Engine, StackDirectory};
pub(crate) use self::error::Ending;
pub use self::error::{Error, ErrorKind, Refusal, RunFailure};
use self::heal::Healer;
pub(crate) use self::live::Live;
pub(crate) use self::members::Index;
use self::members::SharedLists;
use self::ownership::Owners;
pub(crate) use self::ownership::{Ownership, Proof, can_host, has_only_a_name, unreadable};
use self::references::References;
use self::rivals::Rivals;
use self::unedited::Unedited;
use self::upstream::Upstream;
use self::vacancies::Vacancies;
pub(crate) use self::writers::Writer;
use crate::provider::Directives;
use crate::template::{Blueprint, Node, Reference};
use crate::value::{Diagnostic, marker};

const TOKEN_LENGTH: usize = 25;

pub(crate) struct Session<'a> {
    pub engine: &'a Engine,
    pub catalog: Catalog,
    pub consistency: Consistency<'a>,
    pub healer: Healer,
    pub echoes: Rc<Echoes>,
    pub owners: Owners,
    pub lists: SharedLists<'a>,
    pub references: References,
    pub vacancies: Vacancies,
    pub unedited: Unedited,
    /// The values that compiling needs, as far as the plan that is being made has told them.
    pub learnt: RefCell<BTreeMap<String, Value>>,
    rivals: Rivals,
    journal: Option<&'a Journal>,
    random: RefCell<fastrand::Rng>,
}

/// The object that answers a reference, or `None` while the answer is not known.
pub(crate) type Source<'a> = &'a dyn Fn(&Reference) -> Option<Arc<Object>>;

/// In stored form, by resource and attribute.
type Answers = BTreeMap<(String, Option<String>), Value>;

impl<'a> Session<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        let catalog = Catalog::new(engine.cloud.clone(), engine.vault.clone());
        let random = RefCell::new(fastrand::Rng::with_seed((engine.entropy)()));
        let (healer, references, vacancies, learnt) = Default::default();
        Self {
            engine,
            catalog,
            consistency: Consistency::new(engine, consistency::Source::Read(Box::default())),
            owners: Owners::default(),
            unedited: Unedited::default(),
            healer,
            echoes: Rc::default(),
            lists: SharedLists::new(engine),
            references,
            vacancies,
            learnt,
            rivals: Rivals::default(),
            journal: None,
            random,
        }
    }

    /// For the rollback of this session's run. It reads afresh what that has rewritten, but still knows whose it is.
    pub fn successor(&self) -> Self {
        Self { owners: self.owners.clone(), echoes: self.echoes.clone(), ..Self::new(self.engine) }
    }

    pub fn writing_to(self, journal: &'a Journal) -> Self {
        let consistency = Consistency::new(self.engine, consistency::Source::Journal(journal));
        Self { journal: Some(journal), consistency, ..self }
    }

    /// For a command that takes no lock.
    pub fn reading(engine: &'a Engine, state: &State) -> Self {
        let consistency = Consistency::new(engine, consistency::Source::Read(Box::new(state.clone())));
        Self { consistency, ..Self::new(engine) }
    }

    /// There will be something to journal, so the stack is locked and its code zipped while the rest of the plan is made.
    pub fn expect_to_write(&self) {
        if let Some(journal) = self.journal {
            journal.want_lock();
            self.engine.cloud.expect_to_publish();
        }
    }

    pub fn random(&self) -> u64 {
        self.random.borrow_mut().u64(..)
    }

    /// Lower-case letters and digits, starting with a letter.
    pub fn token(&self) -> String {
        let mut random = self.random.borrow_mut();
        (0..TOKEN_LENGTH).map(|index| if index == 0 { random.lowercase() } else { random.digit(36) }).collect()
    }

    /// The properties of one resource of `blueprint`.
    pub async fn properties(
        &self,
        blueprint: &Blueprint,
        logical_id: &str,
        source: Source<'_>,
    ) -> Result<Node, Diagnostic> {
        let definition = &blueprint.resources[logical_id];
        let read = definition.properties.references().into_iter().map(|reference| reference.resource);
        let upstream: Vec<String> = read.chain(definition.depends_on.iter().cloned()).collect();
        self.resolve(&definition.properties, source, &Upstream::of(blueprint, upstream, source)).await
    }

    /// The directives of one resource of `blueprint`, in stored form.
    pub async fn directives(
        &self,
        blueprint: &Blueprint,
        logical_id: &str,
        source: Source<'_>,
    ) -> Result<Directives, Diagnostic> {
        let definition = &blueprint.resources[logical_id];
        let Some(node) = &definition.directives else { return Ok(Directives::default()) };
        let upstream = Upstream::of(blueprint, definition.depends_on.iter().cloned().collect(), source);
        let resolved = self.resolve(node, source, &upstream).await?.to_json(&self.engine.vault)?;
        let entries = |policy: &str| resolved[policy].as_object().cloned().unwrap_or_default();
        Ok(Directives { creation: entries("CreationPolicy"), update: entries("UpdatePolicy") })
    }

    /// A value that may read the resource `logical_id`, which has been written, and all that this waited for.
    pub async fn once_written(
        &self,
        blueprint: &Blueprint,
        logical_id: &str,
        node: &Node,
        source: Source<'_>,
    ) -> Result<Node, Diagnostic> {
        let read = node.references().into_iter().map(|reference| reference.resource);
        let awaited = blueprint.resources[logical_id].depends_on.iter().cloned();
        let upstream: Vec<String> = read.chain(awaited).chain([logical_id.to_owned()]).collect();
        self.resolve(node, source, &Upstream::of(blueprint, upstream, source)).await
    }

    async fn resolve(&self, node: &Node, source: Source<'_>, upstream: &Upstream<'_>) -> Result<Node, Diagnostic> {
        self.evaluate(node, &self.answers(node, source, upstream).await?, upstream).await
    }

    async fn answers(&self, node: &Node, source: Source<'_>, upstream: &Upstream<'_>) -> Result<Answers, Diagnostic> {
        let references = node.references();
        let may_yet_change = |reference: &Reference, object: &Object| {
            let by_others =
                |name| self.catalog.of(object).is_ok_and(|driver| driver.provider.is_changed_by_others(name));
            !upstream.is_done && reference.attribute.as_deref().is_some_and(by_others)
        };
        let known = references.iter().filter_map(|reference| Some((reference, source(reference)?)));
        let known = known.filter(|(reference, object)| !may_yet_change(reference, object));
        let known = known.filter(|(reference, object)| !self.is_out_of_reach(reference, object));
        let answers = known.map(|(reference, object)| async move {
            let key = (reference.resource.clone(), reference.attribute.clone());
            Ok::<_, Diagnostic>((key, self.answer(reference, &object).await?))
        });
        Ok(try_join_all(answers).await?.into_iter().collect())
    }

    async fn evaluate(&self, node: &Node, answers: &Answers, upstream: &Upstream<'_>) -> Result<Node, Diagnostic> {
        let key = |resource: &str, attribute: Option<&str>| (resource.to_owned(), attribute.map(str::to_owned));
        let mut resolved =
            node.resolve(&|resource, attribute| answers.get(&key(resource, attribute)).cloned(), &self.engine.vault)?;
        self.references.resolve(self.engine, &mut resolved, upstream).await?;
        Ok(resolved)
    }

    /// Whether only a read would give the attribute, and none can be made.
    fn is_out_of_reach(&self, reference: &Reference, object: &Object) -> bool {
        let (Some(offline), Some(name)) = (self.engine.cloud.offline(), &reference.attribute) else { return false };
        let needs_read = self.catalog.of(object).is_ok_and(|driver| Healer::needs_read(&driver, object, name));
        if needs_read {
            offline.lacks(&format!("`{}.{name}`", reference.resource));
        }
        needs_read
    }

    async fn answer(&self, reference: &Reference, object: &Object) -> Result<Value, Diagnostic> {
        let Some(attribute) = &reference.attribute else { return Ok(object.physical.reference.0.clone().into()) };
        let value = self.healer.attribute(&self.catalog.of(object)?, object, attribute).await;
        value.map_err(|miss| miss.explain(&reference.span, &reference.resource, attribute))
    }

    pub async fn outputs(&self, blueprint: &Blueprint, source: Source<'_>) -> Result<Outputs, Diagnostic> {
        let mut outputs = Outputs::new();
        let upstream = Upstream::of(blueprint, blueprint.resources.keys().cloned().collect(), source);
        for (name, output) in &blueprint.outputs {
            let Some((value, clear)) = self.published(name, &output.value, source, &upstream).await? else { continue };
            let export = match &output.export {
                Some(export) => self.published(name, export, source, &upstream).await?,
                None => None,
            };
            let export = export.map(|(stored, clear)| clear.unwrap_or(stored));
            outputs.insert(name.clone(), Output { value, export, clear });
        }
        Ok(outputs)
    }

    /// An output's text in stored form, and in clear too if only plain SSM parameters made a marker of it.
    /// Importers record the stored form, so that is not replaced.
    async fn published(
        &self,
        name: &str,
        node: &Node,
        source: Source<'_>,
        upstream: &Upstream<'_>,
    ) -> Result<Option<(String, Option<String>)>, Diagnostic> {
        let vault = &self.engine.vault;
        let open_if_plain = |text: &str| marker::is_from_plain_ssm(text).then(|| vault.open_text(text).ok()).flatten();
        let answers = self.answers(node, source, upstream).await?;
        let Some(stored) = self.text(name, &self.evaluate(node, &answers, upstream).await?)? else { return Ok(None) };
        let mut clear = open_if_plain(&stored);
        if clear.is_none() && marker::is_sealed(&stored) {
            // A function seals what it makes of a marker, whatever that stands for.
            let mut opened = answers.clone();
            for answer in opened.values_mut().filter(|it| it.as_str().is_some_and(marker::is_from_plain_ssm)) {
                vault.reveal_what_opens(answer);
            }
            if opened != answers {
                let text = self.text(name, &self.evaluate(node, &opened, upstream).await?)?;
                clear = text.and_then(|text| if marker::is_marker(&text) { open_if_plain(&text) } else { Some(text) });
            }
        }
        Ok(Some((stored, clear.inspect(|clear| vault.masker.forget(clear)))))
    }

    fn text(&self, output: &str, node: &Node) -> Result<Option<String>, Diagnostic> {
        match node.to_json(&self.engine.vault)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text)),
            scalar @ (Value::Bool(_) | Value::Number(_)) => Ok(Some(scalar.to_string())),
            _ => Err(Diagnostic::error(&node.span, format!("the output `{output}` must be text, not a list or a map"))
                .with_hint("join a list with Fn::Join")),
        }
    }
}
