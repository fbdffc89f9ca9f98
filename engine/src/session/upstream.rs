//! How far the resources that a value waits for have got.

use std::cell::OnceCell;

use super::Source;
use super::writers::Writer;
use crate::template::{Blueprint, Reference};
use crate::value::Span;

pub(super) struct Upstream<'a> {
    blueprint: &'a Blueprint,
    ids: Vec<String>,
    source: Source<'a>,
    pub is_done: bool,
    writers: OnceCell<Vec<(Writer, bool)>>,
}

impl<'a> Upstream<'a> {
    pub fn of(blueprint: &'a Blueprint, ids: Vec<String>, source: Source<'a>) -> Self {
        let is_done = ids.iter().flat_map(|id| blueprint.with_nested(id.clone())).all(|id| is_done(source, &id));
        Self { blueprint, ids, source, is_done, writers: OnceCell::new() }
    }

    /// Those among all that the value waits for, directly or not, each with whether it is done.
    pub fn writers(&self) -> &[(Writer, bool)] {
        self.writers.get_or_init(|| {
            let reference_of = |id: &str| Some((self.source)(&reference(id, None))?.physical.reference.0.clone());
            let writer = |id| Some((Writer::of(self.blueprint, id, &reference_of)?, is_done(self.source, id)));
            self.blueprint.upstream(self.ids.iter().map(String::as_str)).into_iter().filter_map(writer).collect()
        })
    }
}

/// An attribute that no record has is answered only once nothing is left to do to the resource.
fn is_done(source: Source<'_>, id: &str) -> bool {
    source(&reference(id, Some(String::new()))).is_some()
}

fn reference(id: &str, attribute: Option<String>) -> Reference {
    Reference { resource: id.to_owned(), attribute, path: Vec::new(), span: Span::default() }
}
