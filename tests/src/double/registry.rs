//! A resource type as the double sees it. It reads the raw schema, so it shares no logic with what it checks.

use std::io::read_to_string;

use flate2::bufread::DeflateDecoder;
use serde_json::Value;

#[derive(Clone)]
pub struct Type(pub Value);

impl Type {
    pub fn public(name: &str) -> Option<Self> {
        let index = include_str!("../../../engine/data/schemas.index");
        let offset = index.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.split(' ').next())?;
        let packed = &include_bytes!("../../../engine/data/schemas.bin")[offset.parse().ok()?..];
        serde_json::from_str(&read_to_string(DeflateDecoder::new(packed)).ok()?).ok().map(Self)
    }

    pub fn handles(&self, handler: &str) -> bool {
        self.0["handlers"].get(handler).is_some()
    }

    /// One of the schema's lists of properties, as JSON pointers into a model.
    pub fn pointers(&self, list: &str) -> Vec<&str> {
        let pointers = self.0[list].as_array().into_iter().flatten();
        pointers.filter_map(|pointer| pointer.as_str()?.strip_prefix("/properties")).collect()
    }

    /// The values of the primary identifier, if the model has them all.
    pub fn key(&self, model: &Value) -> Option<Vec<String>> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.pointers("primaryIdentifier").iter().map(|pointer| model.pointer(pointer).map(text)).collect()
    }

    /// Reads an identifier as Cloud Control does: JSON, or parts divided at every separator.
    pub fn parse(&self, identifier: &str) -> Option<Vec<String>> {
        if let Ok(model @ Value::Object(_)) = serde_json::from_str(identifier) {
            return self.key(&model);
        }
        let parts: Vec<_> = identifier.split('|').map(str::to_owned).collect();
        (parts.len() == self.pointers("primaryIdentifier").len()).then_some(parts)
    }

    /// What a read handler returns: no write-only values, and unordered lists in another order.
    pub fn read(&self, state: &Value) -> Value {
        let mut model = state.clone();
        for pointer in self.pointers("writeOnlyProperties") {
            remove(&mut model, &segments(pointer));
        }
        self.shuffle(&self.0, &mut model);
        model
    }

    fn shuffle(&self, shape: &Value, value: &mut Value) {
        let shape = self.resolve(shape);
        match value {
            Value::Object(map) => map.iter_mut().for_each(|(key, item)| self.shuffle(&shape["properties"][key], item)),
            Value::Array(items) => {
                for item in &mut *items {
                    self.shuffle(&shape["items"], item);
                }
                if shape["insertionOrder"] == false {
                    items.reverse();
                }
            }
            _ => {}
        }
    }

    pub fn validate(&self, model: &Value) -> Result<(), String> {
        self.check(&self.0, model, "#").map_err(|problem| format!("Model validation failed ({problem})"))
    }

    fn resolve<'a>(&'a self, shape: &'a Value) -> &'a Value {
        let target = shape["$ref"].as_str().and_then(|pointer| self.0.pointer(pointer.strip_prefix('#')?));
        target.map_or(shape, |target| self.resolve(target))
    }

    fn check(&self, shape: &Value, value: &Value, place: &str) -> Result<(), String> {
        let shape = self.resolve(shape);
        let wanted = shape["type"].as_array().map_or(std::slice::from_ref(&shape["type"]), Vec::as_slice);
        if !wanted.iter().any(|kind| kind.as_str().is_none_or(|kind| is_of(kind, value))) {
            return Err(format!("{place}: expected type: {}, found: {value}", shape["type"]));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.check(&shape["items"], item, &format!("{place}/{index}"))?;
        }
        let Some(map) = value.as_object() else { return Ok(()) };
        let mut required = shape["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(key) = required.find(|key| !map.contains_key(*key)) {
            return Err(format!("{place}: required key [{key}] not found"));
        }
        let closed = shape["additionalProperties"] == false && shape.get("patternProperties").is_none();
        map.iter().try_for_each(|(key, item)| match shape["properties"].get(key) {
            Some(member) => self.check(member, item, &format!("{place}/{key}")),
            None if closed => Err(format!("{place}: extraneous key [{key}] is not permitted")),
            None => Ok(()),
        })
    }
}

fn is_of(kind: &str, value: &Value) -> bool {
    match kind {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        _ => value.is_object(),
    }
}

fn segments(pointer: &str) -> Vec<&str> {
    pointer.split('/').skip(1).collect()
}

fn remove(value: &mut Value, path: &[&str]) {
    match (value, path) {
        (Value::Object(map), [last]) => drop(map.shift_remove(*last)),
        (Value::Object(map), [first, rest @ ..]) => map.get_mut(*first).into_iter().for_each(|item| remove(item, rest)),
        (Value::Array(items), ["*", rest @ ..]) => items.iter_mut().for_each(|item| remove(item, rest)),
        _ => {}
    }
}

/// Every value at a pointer, in which `*` stands for each item of a list.
pub fn values<'a>(model: &'a Value, pointer: &str) -> Vec<&'a Value> {
    let step = |value: &'a Value, segment: &str| -> Vec<&'a Value> {
        match segment {
            "*" => value.as_array().into_iter().flatten().collect(),
            _ => value.get(segment).into_iter().collect(),
        }
    };
    segments(pointer).iter().fold(vec![model], |found, segment| found.iter().flat_map(|v| step(v, segment)).collect())
}
