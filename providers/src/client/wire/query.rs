//! The form that the query protocol posts, and EC2's dialect of it.

use serde_json::Value;

use super::{present, scalar};
use crate::client::model::{Kind, Member, Operation, Shape};
use crate::client::traits::{Protocol, TimestampFormat};

struct Form {
    ec2: bool,
    pairs: Vec<String>,
}

pub fn encode(operation: &Operation, input: &Value) -> String {
    let metadata = &operation.model.metadata;
    let mut form = Form { ec2: metadata.protocol == Protocol::Ec2, pairs: Vec::new() };
    form.push("Action", operation.name);
    form.push("Version", &metadata.api_version);
    form.structure("", operation.input, input);
    form.pairs.join("&")
}

impl Form {
    fn push(&mut self, key: &str, value: &str) {
        self.pairs.push(format!("{}={}", scalar::percent_encode(key), scalar::percent_encode(value)));
    }

    fn structure(&mut self, prefix: &str, shape: &Shape, fields: &Value) {
        for (member, value) in present(shape, fields) {
            let name = if self.ec2 { ec2_name(member) } else { member.wire_name().to_owned() };
            self.member(&format!("{prefix}{name}"), member, value);
        }
    }

    fn member(&mut self, path: &str, member: &Member, value: &Value) {
        match (&member.shape().kind, value) {
            (Kind::Structure(_), _) => self.structure(&format!("{path}."), member.shape(), value),
            // This is how a list is cleared. EC2 has no way to say it.
            (Kind::List(_), Value::Array(items)) if items.is_empty() && !self.ec2 => self.push(path, ""),
            (Kind::List(item), Value::Array(items)) => {
                let path = self.repeated(path, member, item.wire_name());
                for (number, value) in (1..).zip(items) {
                    self.member(&format!("{path}.{number}"), item, value);
                }
            }
            (Kind::Map { key, value: entry }, Value::Object(entries)) => {
                let path = self.repeated(path, member, "entry");
                for (number, (name, value)) in (1..).zip(entries) {
                    self.push(&format!("{path}.{number}.{}", key.wire_name()), name);
                    self.member(&format!("{path}.{number}.{}", entry.wire_name()), entry, value);
                }
            }
            _ => self.push(path, &scalar::to_text(member, value, TimestampFormat::Iso8601)),
        }
    }

    /// What stands before the numbers of a list's items or a map's entries.
    fn repeated(&self, path: &str, member: &Member, element: &str) -> String {
        if self.ec2 || member.is_flattened() { path.to_owned() } else { format!("{path}.{element}") }
    }
}

fn ec2_name(member: &Member) -> String {
    member.traits.query_name.clone().unwrap_or_else(|| {
        let mut letters = member.wire_name().chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
    })
}
