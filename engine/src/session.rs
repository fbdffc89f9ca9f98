//! What the planner and the executor share during one command, and how both turn references into values.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use backstay_journal::{Object, Output, Outputs};
use futures::future::try_join_all;
use serde_json::Value;

use crate::Engine;
use crate::catalog::Catalog;
use crate::diagnostic::Diagnostic;
use crate::heal::Healer;
use crate::template::{Blueprint, Node, Reference};

const TOKEN_LENGTH: usize = 25;

pub(crate) struct Session<'a> {
    pub engine: &'a Engine,
    pub catalog: Catalog,
    pub healer: Healer,
    random: RefCell<fastrand::Rng>,
}

/// The object that answers a reference, or `None` while the answer is not known.
pub(crate) type Source<'a> = &'a dyn Fn(&Reference) -> Option<Arc<Object>>;

impl<'a> Session<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        let catalog = Catalog::new(engine.cloud.clone(), engine.vault.clone());
        let random = RefCell::new(fastrand::Rng::with_seed((engine.entropy)()));
        Self { engine, catalog, healer: Healer::default(), random }
    }

    pub fn random(&self) -> u64 {
        self.random.borrow_mut().u64(..)
    }

    /// Lower-case letters and digits, starting with a letter.
    pub fn token(&self) -> String {
        let mut random = self.random.borrow_mut();
        (0..TOKEN_LENGTH).map(|index| if index == 0 { random.lowercase() } else { random.digit(36) }).collect()
    }

    pub async fn resolve(&self, node: &Node, source: Source<'_>) -> Result<Node, Diagnostic> {
        let references = node.references();
        let known = references.iter().filter_map(|reference| Some((reference, source(reference)?)));
        let answers = known.map(|(reference, object)| async move {
            let key = (reference.resource.as_str(), reference.attribute.as_deref());
            Ok::<_, Diagnostic>((key, self.answer(reference, &object).await?))
        });
        let values: BTreeMap<_, _> = try_join_all(answers).await?.into_iter().collect();
        node.resolve(&|resource, attribute| values.get(&(resource, attribute)).cloned(), &self.engine.vault)
    }

    async fn answer(&self, reference: &Reference, object: &Object) -> Result<Value, Diagnostic> {
        let Some(attribute) = &reference.attribute else { return Ok(object.physical.reference.0.clone().into()) };
        let value = self.healer.attribute(&self.catalog.of(object)?, object, attribute).await;
        value.map_err(|miss| miss.explain(&reference.span, &reference.resource, attribute))
    }

    pub async fn outputs(&self, blueprint: &Blueprint, source: Source<'_>) -> Result<Outputs, Diagnostic> {
        let mut outputs = Outputs::new();
        for (name, output) in &blueprint.outputs {
            let Some(value) = self.text(name, &output.value, source).await? else { continue };
            let export = match &output.export {
                Some(export) => self.text(name, export, source).await?,
                None => None,
            };
            outputs.insert(name.clone(), Output { value, export });
        }
        Ok(outputs)
    }

    async fn text(&self, output: &str, node: &Node, source: Source<'_>) -> Result<Option<String>, Diagnostic> {
        match self.resolve(node, source).await?.to_json(&self.engine.vault)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text)),
            scalar @ (Value::Bool(_) | Value::Number(_)) => Ok(Some(scalar.to_string())),
            _ => Err(Diagnostic::error(&node.span, format!("the output `{output}` must be text, not a list or a map"))
                .with_hint("join a list with Fn::Join")),
        }
    }
}
