//! The CDK construct behind a resource, which means more to an app's author than its logical id.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use backstay_engine::value::Span;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

const PATH_KEY: &str = "aws:cdk:path";

/// Construct paths by stack name and logical id.
#[derive(Clone, Default)]
pub struct Constructs(Arc<Mutex<BTreeMap<String, BTreeMap<String, String>>>>);

impl Constructs {
    pub fn learn(&self, stack: &str, paths: &BTreeMap<String, String>) {
        if let Ok(mut stacks) = self.0.lock() {
            stacks.insert(stack.to_owned(), paths.clone());
        }
    }

    /// `heading` starts with the stack's name.
    pub(super) fn path(&self, heading: &str, id: &str) -> Option<String> {
        self.0.lock().ok()?.get(heading.split(' ').next()?)?.get(id).cloned()
    }
}

/// The path that a synthesised template gives for the resource in which `span` lies.
pub(super) fn at(span: &Span) -> Option<String> {
    #[derive(Deserialize)]
    struct Sections<'a> {
        #[serde(borrow, rename = "Resources")]
        resources: &'a RawValue,
    }
    let text = &span.source.as_ref().filter(|source| source.text.contains(PATH_KEY))?.text;
    let start = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let section = serde_json::from_str::<Sections<'_>>(text).ok()?.resources.get();
    let resources: BTreeMap<String, &RawValue> = serde_json::from_str(section).ok()?;
    let later = resources.values().map(|raw| raw.get()).filter(|it| span.range.start < start(it) + it.len());
    let resource = later.min_by_key(|it| start(it)).filter(|_| span.range.start > start(section))?;
    Some(serde_json::from_str::<Value>(resource).ok()?["Metadata"][PATH_KEY].as_str()?.to_owned())
}
