//! Joins the pages of a listing into one reply.

use std::collections::HashSet;

use serde_json::Value;

use super::path;
use super::traits::Paginator;

pub(super) struct Listing<'a> {
    paginator: &'a Paginator,
    joined: Option<Value>,
    seen: HashSet<Vec<Value>>,
}

impl<'a> Listing<'a> {
    pub fn new(paginator: &'a Paginator) -> Self {
        Self { paginator, joined: None, seen: HashSet::new() }
    }

    /// Takes in a page. If more follow, makes `input` the request for the next one and returns true.
    /// A listing that cannot be completed is an error, since part of one would pass for the whole.
    pub fn add(&mut self, page: Value, input: &mut Value) -> Result<bool, &'static str> {
        let more = self.paginator.more_results.first().and_then(|flag| path::get(&page, flag)?.as_bool());
        let tokens: Vec<_> = self.paginator.output_token.iter().map(|paths| token(&page, paths)).collect();
        self.join(page);
        match (more, tokens.iter().all(Value::is_null)) {
            (Some(false), _) | (None, true) => return Ok(false),
            (Some(true), true) => return Err("the listing is cut short and has no token for the rest"),
            _ if !self.seen.insert(tokens.clone()) => return Err("the listing repeats a page token"),
            _ => {}
        }
        for (name, token) in self.paginator.input_token.iter().zip(tokens) {
            if let Some(place) = path::entry(input, name) {
                *place = token;
            }
        }
        Ok(true)
    }

    fn join(&mut self, page: Value) {
        let Some(joined) = &mut self.joined else {
            self.joined = Some(page);
            return;
        };
        for key in &self.paginator.result_key {
            let Some(more) = path::get(&page, key) else { continue };
            match (path::entry(joined, key), more) {
                (Some(Value::Array(items)), Value::Array(more)) => items.extend_from_slice(more),
                (Some(Value::Object(entries)), Value::Object(more)) => entries.extend(more.clone()),
                (Some(Value::Number(count)), Value::Number(more)) => {
                    *count = count.as_i64().unwrap_or(0).saturating_add(more.as_i64().unwrap_or(0)).into();
                }
                (Some(place @ Value::Null), _) => *place = more.clone(),
                _ => {}
            }
        }
    }

    /// The first page with the results of all, and with no sign that more follow.
    pub fn finish(self) -> Value {
        let mut joined = self.joined.unwrap_or_default();
        let tokens = self.paginator.output_token.iter().flat_map(|paths| paths.split(" || "));
        for marker in tokens.chain(self.paginator.more_results.iter().map(String::as_str)) {
            path::remove(&mut joined, marker);
        }
        joined
    }
}

/// The first of the alternatives in `A || B` that is there and not empty, or else null.
fn token(page: &Value, paths: &str) -> Value {
    let is_set = |token: &&Value| token.as_str() != Some("") && token.as_object().is_none_or(|key| !key.is_empty());
    paths.split(" || ").find_map(|path| path::get(page, path).filter(is_set)).cloned().unwrap_or_default()
}
