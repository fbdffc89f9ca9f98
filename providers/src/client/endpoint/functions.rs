//! The functions that endpoint rules call.

use std::net::Ipv4Addr;

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use serde_json::{Value, json};

use super::partitions;
use crate::client::path;
use crate::client::wire::scalar::percent_encode;

/// `None` is "not set". A test checks that the bundled rules call nothing else.
pub fn call(function: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Bool, String as Text};
    Some(match (function, arguments) {
        ("isSet", [value]) => Bool(!value.is_null()),
        ("not", [value]) => Bool(matches!(value, Value::Null | Bool(false))),
        ("booleanEquals" | "stringEquals", [left, right]) => Bool(left == right),
        ("getAttr", [value, Text(attribute)]) => path::get(value, attribute)?.clone(),
        ("uriEncode", [Text(text)]) => percent_encode(text).into(),
        ("substring", [Text(text), start, stop, Bool(from_end)]) => substring(text, start, stop, *from_end)?.into(),
        ("isValidHostLabel", [Text(text), Bool(dotted)]) => Bool(is_host_name(text, *dotted)),
        ("parseURL", [Text(text)]) => Url::parse(text)?.attributes(),
        ("aws.partition", [Text(region)]) => partitions::outputs(region).clone(),
        ("aws.parseArn", [Text(text)]) => parse_arn(text)?,
        ("aws.isVirtualHostableS3Bucket", [Text(name), Bool(dotted)]) => Bool(
            (3..=63).contains(&name.len())
                && is_host_name(name, *dotted)
                && !name.contains(|letter: char| letter.is_ascii_uppercase())
                && name.parse::<Ipv4Addr>().is_err(),
        ),
        _ => return None,
    })
}

fn substring<'a>(text: &'a str, start: &Value, stop: &Value, from_end: bool) -> Option<&'a str> {
    let index = |value: &Value| usize::try_from(value.as_u64()?).ok();
    let (start, stop) = (index(start)?, index(stop)?);
    let range = if from_end { text.len().checked_sub(stop)?..text.len().checked_sub(start)? } else { start..stop };
    text.get(range).filter(|_| text.is_ascii())
}

pub fn is_host_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.trim_matches('-') == text
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn is_host_name(text: &str, dotted: bool) -> bool {
    if dotted { text.split('.').all(is_host_label) } else { is_host_label(text) }
}

fn parse_arn(text: &str) -> Option<Value> {
    let parts: Vec<_> = text.splitn(6, ':').collect();
    let ["arn", partition, service, region, account, resource] = parts[..] else { return None };
    let resource_id: Vec<_> = resource.split([':', '/']).collect();
    (![partition, service, resource].contains(&"")).then(|| {
        json!({"partition": partition, "service": service, "region": region, "accountId": account, "resourceId": resource_id})
    })
}

/// An HTTP or HTTPS URL with no query.
#[derive(Debug)]
pub struct Url {
    pub scheme: String,
    pub authority: String,
    pub path: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Url> {
        let (scheme, rest) = text.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let url = Url { scheme: scheme.to_owned(), authority: authority.to_owned(), path: path.to_owned() };
        let has_valid_port = url.host() == authority || url.port().is_some();
        let is_plain = matches!(scheme, "http" | "https") && !text.contains(['?', '#']) && !url.host().is_empty();
        (is_plain && has_valid_port && HttpRequest::get(text).is_ok()).then_some(url)
    }

    fn port(&self) -> Option<u16> {
        self.authority.rsplit_once(':')?.1.parse().ok()
    }

    pub fn host(&self) -> &str {
        match self.authority.rsplit_once(':') {
            Some((host, _)) if !self.authority.ends_with(']') => host,
            _ => &self.authority,
        }
    }

    pub fn is_ip(&self) -> bool {
        self.host().starts_with('[') || self.host().parse::<Ipv4Addr>().is_ok()
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.authority)
    }

    /// The path and query of a request for `target` below this URL.
    pub fn join(&self, target: &str) -> String {
        let joined = format!("{}{target}", self.path.trim_end_matches('/'));
        if joined.starts_with('/') { joined } else { format!("/{joined}") }
    }

    fn attributes(&self) -> Value {
        let Url { scheme, authority, path } = self;
        json!({"scheme": scheme, "authority": authority, "path": path, "normalizedPath": self.join("/"), "isIp": self.is_ip()})
    }
}
