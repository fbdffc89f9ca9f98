//! What a call needs beyond its protocol: tokens, checksums, and the habits of single services.

use aws_smithy_runtime_api::http::Headers;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::model::{Kind, Operation, Shape};
use super::wire::Request;

const USER_AGENT: &str = concat!("backstay/", env!("CARGO_PKG_VERSION"));
const CHECKSUM_ALGORITHM: &str = "x-amz-sdk-checksum-algorithm";

pub(super) fn input(operation: &Operation, input: &mut Value) -> Result<(), String> {
    if input.is_null() {
        *input = Map::new().into();
    }
    let Value::Object(fields) = input else { return Ok(()) };
    for member in operation.input.members() {
        if member.is_idempotency_token() && fields.get(&member.name).is_none_or(Value::is_null) {
            fields.insert(member.name.clone(), uuid()?.into());
        }
        // Route 53 hands out `/hostedzone/Z1` and takes back only `Z1`.
        if operation.model.service == "route53"
            && matches!(member.shape().name, "ResourceId" | "ChangeId" | "TagResourceId")
            && let Some(Value::String(id)) = fields.get_mut(&member.name)
            && let Some((_, bare)) = id.rsplit_once('/')
        {
            *id = bare.to_owned();
        }
    }
    Ok(())
}

fn uuid() -> Result<String, String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| format!("no randomness for an idempotency token: {error}"))?;
    let bits = u128::from_be_bytes(bytes);
    let part = |shift: u32, digits: u32| (bits >> shift) & ((1 << (4 * digits)) - 1);
    Ok(format!(
        "{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}",
        part(96, 8),
        part(80, 4),
        part(64, 3),
        part(48, 3),
        part(0, 12)
    ))
}

pub(super) fn request(operation: &Operation, request: &mut Request) -> Result<(), String> {
    request.headers.insert("user-agent", USER_AGENT);
    // API Gateway answers in HAL unless it is asked for plain JSON.
    if operation.model.service == "apigateway" && !request.headers.contains_key("accept") {
        request.headers.insert("accept", "application/json");
    }
    if needs_checksum(operation, &request.headers) {
        let algorithm = request.headers.get(CHECKSUM_ALGORITHM).unwrap_or("CRC32").to_owned();
        let (header, sum) = match algorithm.as_str() {
            "CRC32" => ("x-amz-checksum-crc32", crc32fast::hash(&request.body).to_be_bytes().to_vec()),
            "SHA256" => ("x-amz-checksum-sha256", Sha256::digest(&request.body).to_vec()),
            _ => return Err("input.ChecksumAlgorithm must be CRC32 or SHA256, unless the checksum is given".to_owned()),
        };
        request.headers.insert(CHECKSUM_ALGORITHM, algorithm);
        request.headers.insert(header, BASE64_STANDARD.encode(sum));
    }
    Ok(())
}

fn needs_checksum(operation: &Operation, headers: &Headers) -> bool {
    let Some(checksum) = &operation.traits.http_checksum else { return false };
    let is_given = headers.iter_bytes().any(|(name, _)| name.starts_with("x-amz-checksum-"));
    // A bucket with Object Lock refuses an object that comes without one.
    let is_required = checksum.request_checksum_required || operation.name == "PutObject";
    !is_given && (is_required || headers.contains_key(CHECKSUM_ALGORITHM))
}

pub(super) fn output(operation: &Operation, output: &mut Value) {
    if operation.model.service == "iam" {
        decode_policies(operation.output, output);
    }
}

/// IAM returns policy documents URL-encoded. They stay text, as they are when sent.
fn decode_policies(shape: &Shape, value: &mut Value) {
    match (&shape.kind, value) {
        (Kind::String, Value::String(text)) if shape.name == "policyDocumentType" => {
            *text = percent_decode_str(text).decode_utf8_lossy().into_owned();
        }
        (Kind::List(item), Value::Array(items)) => {
            for value in items {
                decode_policies(item.shape(), value);
            }
        }
        (Kind::Structure(members), Value::Object(fields)) => {
            for member in members {
                if let Some(value) = fields.get_mut(&member.name) {
                    decode_policies(member.shape(), value);
                }
            }
        }
        _ => {}
    }
}
