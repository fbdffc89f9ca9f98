//! Finds the error code and message in a reply, in whichever envelope they come.

use serde_json::Value;

use super::Reply;
use super::xml_tree::Element;
use crate::client::model::{Kind, Operation};

pub struct Fault {
    /// The HTTP status in digits, if the reply names no code.
    pub code: String,
    pub message: String,
}

#[derive(Default)]
struct Envelope {
    code: Option<String>,
    message: Option<String>,
}

impl Fault {
    /// `None` if the reply is a success.
    pub fn find(operation: &Operation, reply: &Reply) -> Option<Fault> {
        let envelope = if (200..300).contains(&reply.status) {
            late_s3_error(operation, reply)?
        } else {
            // Gateways in front of a service answer in their own format, so the body decides and not the protocol.
            Element::parse(&reply.body).map_or_else(|_| from_json(&reply.body), |root| from_xml(&root))
        };
        let code = header_code(reply).or(envelope.code.as_deref().map(bare_code)).filter(|code| !code.is_empty());
        Some(match code {
            Some(code) => Fault { code: code.to_owned(), message: envelope.message.unwrap_or_default() },
            None => without_code(operation, reply, envelope.message),
        })
    }
}

/// S3 sends its status before a slow operation ends, and reports a later failure in the body.
fn late_s3_error(operation: &Operation, reply: &Reply) -> Option<Envelope> {
    let is_user_data =
        operation.output.payload().is_some_and(|payload| matches!(payload.shape().kind, Kind::Blob | Kind::String));
    if operation.model.service != "s3" || is_user_data {
        return None;
    }
    Element::parse(&reply.body).ok().filter(|root| root.name == "Error").map(|root| from_xml(&root))
}

/// A service that used to speak the query protocol gives its documented code in a header of its own.
fn header_code(reply: &Reply) -> Option<&str> {
    let query_code = reply.headers.get("x-amzn-query-error").and_then(|text| text.split(';').next());
    query_code.filter(|code| !code.is_empty()).or_else(|| reply.headers.get("x-amzn-errortype").map(bare_code))
}

/// `Code` from `name.space#Code:http://address`.
fn bare_code(text: &str) -> &str {
    let name = text.split_once(':').map_or(text, |(name, _)| name);
    name.rsplit_once('#').map_or(name, |(_, code)| code)
}

fn from_json(body: &[u8]) -> Envelope {
    let document: Value = serde_json::from_slice(body).unwrap_or_default();
    let first = |keys: &[&str]| keys.iter().find_map(|key| Some(document.get(key)?.as_str()?.to_owned()));
    Envelope { code: first(&["__type", "code", "Code"]), message: first(&["message", "Message", "errorMessage"]) }
}

fn from_xml(root: &Element) -> Envelope {
    // Route 53 names the root after the error and lists one message for each refused change.
    if let Some(messages) = root.child("Messages") {
        let texts: Vec<_> = messages.children.iter().map(|message| message.text.trim()).collect();
        return Envelope { code: Some(root.name.clone()), message: Some(texts.join("; ")) };
    }
    let error = root.child("Errors").unwrap_or(root).child("Error").unwrap_or(root);
    let text = |name| error.child(name).map(|element| element.text.trim().to_owned());
    Envelope { code: text("Code"), message: text("Message").or_else(|| text("message")) }
}

/// The reply to a HEAD has no body, so its status is all the answer. Any other bare status may be a proxy's.
fn without_code(operation: &Operation, reply: &Reply, message: Option<String>) -> Fault {
    let code = match (operation.traits.http.method.as_str(), reply.status) {
        ("HEAD", 301) => "PermanentRedirect".to_owned(),
        ("HEAD", 403) => "Forbidden".to_owned(),
        ("HEAD", 404) => "NotFound".to_owned(),
        (_, status) => status.to_string(),
    };
    let message = message.unwrap_or_else(|| match reply.headers.get("x-amz-bucket-region") {
        Some(region) => format!("HTTP status {}; the bucket is in {region}", reply.status),
        None => format!("HTTP status {} with no explanation", reply.status),
    });
    Fault { code, message }
}
