//! An interpreter for the Smithy rule sets that choose a service's endpoint.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::functions;
use crate::client::{bundle, path};

#[derive(Deserialize)]
pub struct RuleSet {
    parameters: BTreeMap<String, Parameter>,
    rules: Vec<Rule>,
    /// By the values of the parameters.
    #[serde(skip)]
    resolved: Mutex<BTreeMap<String, Result<Value, String>>>,
}

#[derive(Deserialize)]
struct Parameter {
    #[serde(default)]
    default: Value,
}

/// Once its conditions hold, a rule gives an endpoint, or an error, or leaves the choice to the rules below it.
#[derive(Deserialize)]
struct Rule {
    conditions: Vec<Value>,
    endpoint: Option<Value>,
    error: Option<Value>,
    /// Decoded on first use. S3's take over a megabyte, and a run meets few of them.
    rules: Option<Box<RawValue>>,
    #[serde(skip)]
    decoded: OnceLock<Vec<Rule>>,
}

impl Rule {
    fn below(&self) -> &[Rule] {
        self.decoded.get_or_init(|| self.rules.as_ref().map(|text| bundle::decode(text.get())).unwrap_or_default())
    }
}

/// Named values, innermost last. Null is "not set".
struct Scope<'a>(Vec<(&'a str, Value)>);

impl RuleSet {
    pub fn load(service: &str) -> Option<Arc<RuleSet>> {
        static LOADED: Mutex<BTreeMap<String, Arc<RuleSet>>> = Mutex::new(BTreeMap::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if !loaded.contains_key(service) {
            let text = bundle::read(&format!("{service}/endpoints"))?;
            let mut set: RuleSet = bundle::decode(&text);
            // S3 declares an object's key and never reads it. Without it, all calls to a bucket share one answer.
            let is_read = |name| text.contains(&format!("\"ref\":\"{name}\"")) || text.contains(&format!("{{{name}"));
            set.parameters.retain(|name, _| is_read(name.clone()));
            loaded.insert(service.to_owned(), Arc::new(set));
        }
        loaded.get(service).cloned()
    }

    /// The endpoint's `url` and `properties`, or the rule set's own words on why there is none.
    pub fn resolve(&self, given: &Map<String, Value>) -> Result<Value, String> {
        let values = self.parameters.iter().map(|(name, parameter)| {
            (name.as_str(), given.get(name).filter(|value| !value.is_null()).unwrap_or(&parameter.default).clone())
        });
        let mut scope = Scope(values.collect());
        let key = serde_json::json!(scope.0).to_string();
        let mut resolved = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        resolved.entry(key).or_insert_with(|| scope.choose(&self.rules)).clone()
    }
}

impl<'a> Scope<'a> {
    fn choose(&mut self, rules: &'a [Rule]) -> Result<Value, String> {
        let outer = self.0.len();
        for rule in rules {
            if rule.conditions.iter().all(|condition| self.holds(condition)) {
                return match (&rule.endpoint, &rule.error) {
                    (Some(endpoint), _) => Ok(self.evaluate(endpoint)),
                    (_, Some(error)) => Err(self.evaluate(error).as_str().unwrap_or_default().to_owned()),
                    _ => self.choose(rule.below()),
                };
            }
            self.0.truncate(outer);
        }
        Err("no endpoint rule applies".to_owned())
    }

    fn holds(&mut self, condition: &'a Value) -> bool {
        let value = self.evaluate(condition);
        let holds = !matches!(value, Value::Null | Value::Bool(false));
        if let Some(name) = condition["assign"].as_str() {
            self.0.push((name, value));
        }
        holds
    }

    fn get(&self, name: &str) -> &Value {
        self.0.iter().rev().find(|(key, _)| *key == name).map_or(&Value::Null, |(_, value)| value)
    }

    fn evaluate(&self, expression: &Value) -> Value {
        match expression {
            Value::String(template) => self.interpolate(template).into(),
            Value::Array(items) => items.iter().map(|item| self.evaluate(item)).collect(),
            Value::Object(fields) => match (fields.get("ref"), fields.get("fn"), fields.get("argv")) {
                (Some(Value::String(name)), ..) => self.get(name).clone(),
                (_, Some(Value::String(function)), Some(Value::Array(arguments))) => {
                    let arguments: Vec<_> = arguments.iter().map(|argument| self.evaluate(argument)).collect();
                    functions::call(function, &arguments).unwrap_or_default()
                }
                _ => fields.iter().map(|(key, value)| (key, self.evaluate(value))).collect(),
            },
            _ => expression.clone(),
        }
    }

    /// Fills in `{name}` and `{name#attribute}`.
    fn interpolate(&self, template: &str) -> String {
        let mut pieces = template.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (reference, rest) = piece.split_once('}').unwrap_or(("", piece));
            let (name, path) = reference.split_once('#').unwrap_or((reference, ""));
            text.push_str(path::get(self.get(name), path).and_then(Value::as_str).unwrap_or_default());
            text.push_str(rest);
        }
        text
    }
}
