//! The rules of the Cloud Control API.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::registry::{Type, values};

const DOCUMENT_LIMIT: usize = 262_144;

/// An error code and its message.
pub type Refusal = (&'static str, String);
type Finish = Box<dyn Fn(&mut Value) + Send>;
/// A type's name, and the parts of an identifier.
type Key = (String, Vec<String>);

/// A handler that ends as `FAILED`.
pub struct Fault {
    pub operation: &'static str,
    pub type_name: String,
    pub code: &'static str,
    pub message: &'static str,
    /// Whether it did its work first.
    pub applied: bool,
}

struct Request {
    client_token: String,
    key: Key,
    /// The progress event once it has ended.
    last: Value,
    open: bool,
}

impl Request {
    fn event(&self) -> Value {
        let mut event = self.last.clone();
        if self.open {
            event["OperationStatus"] = "IN_PROGRESS".into();
            event.as_object_mut().unwrap().retain(|key, _| key != "ErrorCode" && key != "StatusMessage");
        }
        event
    }
}

#[derive(Default)]
pub struct Service {
    pub private_types: BTreeMap<String, Type>,
    /// What each handler was last given, write-only values included.
    pub resources: BTreeMap<Key, Value>,
    pub faults: VecDeque<Fault>,
    pub finishers: BTreeMap<String, Finish>,
    /// Requests stay in progress, though their work is done.
    pub paused: bool,
    requests: Vec<Request>,
}

impl Service {
    pub fn find_type(&self, name: &str) -> Option<Type> {
        self.private_types.get(name).cloned().or_else(|| Type::public(name))
    }

    pub fn call(&mut self, operation: &str, input: &Value) -> Result<Value, Refusal> {
        for request in &mut self.requests {
            request.open &= self.paused;
        }
        match operation {
            "CreateResource" => self.write("CREATE", input),
            "UpdateResource" => self.write("UPDATE", input),
            "DeleteResource" => self.write("DELETE", input),
            "GetResource" => {
                let kind = self.handler(input, "read")?;
                let key = key_of(&kind, input)?;
                let model = kind.read(self.resources.get(&key).ok_or_else(|| not_found(&key))?).to_string();
                let description = json!({"Identifier": key.1.join("|"), "Properties": model});
                Ok(json!({"TypeName": key.0, "ResourceDescription": description}))
            }
            "GetResourceRequestStatus" => {
                let token = &input["RequestToken"];
                let request = self.requests.iter().find(|request| request.last["RequestToken"] == *token);
                let unknown = ("RequestTokenNotFoundException", format!("Request with token {token} was not found"));
                Ok(json!({"ProgressEvent": request.ok_or(unknown)?.event()}))
            }
            "ListResourceRequests" => {
                let wanted = input["ResourceRequestStatusFilter"]["OperationStatuses"].as_array();
                let fits = |event: &Value| wanted.is_none_or(|wanted| wanted.contains(&event["OperationStatus"]));
                let events: Vec<_> = self.requests.iter().map(Request::event).filter(fits).collect();
                Ok(json!({"ResourceRequestStatusSummaries": events}))
            }
            _ => Err(("UnknownOperationException", operation.to_owned())),
        }
    }

    fn handler(&self, input: &Value, handler: &str) -> Result<Type, Refusal> {
        let name = text(input, "TypeName");
        let kind =
            self.find_type(name).ok_or(("TypeNotFoundException", format!("The type '{name}' cannot be found.")))?;
        let unsupported = ("UnsupportedActionException", format!("{name} has no {handler} handler"));
        kind.handles(handler).then_some(kind).ok_or(unsupported)
    }

    fn write(&mut self, operation: &'static str, input: &Value) -> Result<Value, Refusal> {
        let kind = self.handler(input, &operation.to_lowercase())?;
        let client_token = text(input, "ClientToken").to_owned();
        self.check_token(&client_token)?;
        let (key, state) = match operation {
            "CREATE" => self.created(&kind, input).map(|(key, state)| (key, Some(state)))?,
            _ => (key_of(&kind, input)?, None),
        };
        if self.requests.iter().any(|request| request.open && request.key == key) {
            return Err(("ConcurrentOperationException", "Another operation on the resource is in progress".into()));
        }
        let state = if operation == "UPDATE" { Some(self.patched(&kind, &key, input)?) } else { state };

        let failure = match (operation, self.resources.contains_key(&key)) {
            ("CREATE", true) => Some(("AlreadyExists", "The resource Already Exists", false)),
            ("DELETE", false) => Some(("NotFound", "The resource was not found", false)),
            _ => {
                let index =
                    self.faults.iter().position(|fault| fault.operation == operation && fault.type_name == key.0);
                index
                    .and_then(|index| self.faults.remove(index))
                    .map(|fault| (fault.code, fault.message, fault.applied))
            }
        };
        if failure.is_none_or(|(.., applied)| applied) {
            self.resources.remove(&key);
            self.resources.extend(state.map(|state| (key.clone(), state)));
        }
        let mut last = json!({
            "TypeName": key.0, "Identifier": key.1.join("|"), "Operation": operation, "OperationStatus": "SUCCESS",
            "RequestToken": format!("request-{}", self.requests.len()), "EventTime": 1_700_000_000,
        });
        if let Some((code, message, _)) = failure {
            (last["OperationStatus"], last["ErrorCode"], last["StatusMessage"]) =
                ("FAILED".into(), code.into(), message.into());
        }
        let request = Request { client_token, key, last, open: true };
        let reply = json!({"ProgressEvent": request.event()});
        self.requests.push(request);
        Ok(reply)
    }

    fn check_token(&self, token: &str) -> Result<(), Refusal> {
        if !(1..=128).contains(&token.len()) || !token.chars().all(|c| c.is_ascii_alphanumeric() || "-+/=".contains(c))
        {
            return Err(invalid(format!("{token:?} is not a valid ClientToken")));
        }
        let Some(request) = self.requests.iter().find(|request| request.client_token == token) else { return Ok(()) };
        let earlier = text(&request.last, "RequestToken");
        let message =
            format!("ClientToken {token} is already associated with an existing operation with RequestToken {earlier}");
        Err(("ClientTokenConflictException", message))
    }

    fn created(&self, kind: &Type, input: &Value) -> Result<(Key, Value), Refusal> {
        let mut state = document(input, "DesiredState")?;
        kind.validate(&state).map_err(invalid)?;
        let read_only = kind.pointers("readOnlyProperties");
        if let Some(pointer) = read_only.iter().find(|pointer| !values(&state, pointer).is_empty()) {
            return Err(invalid(format!("{pointer} is read-only")));
        }
        for pointer in read_only.iter().chain(&kind.pointers("primaryIdentifier")) {
            let name = &pointer[1..];
            let assigned = match kind.0["properties"].get(name).map(|shape| shape["type"].as_str()) {
                Some(Some("integer" | "number")) => json!(self.requests.len() + 1),
                Some(Some("string")) => json!(format!("{}-{}", name.to_lowercase(), self.requests.len())),
                Some(None) if name.ends_with("Arn") || name.ends_with("Id") => {
                    json!(format!("{name}-{}", self.requests.len()))
                }
                _ => continue,
            };
            state.as_object_mut().unwrap().entry(name).or_insert(assigned);
        }
        let name = text(input, "TypeName");
        self.finishers.get(name).inspect(|finish| finish(&mut state));
        let parts = kind.key(&state).expect("the double can make up every part of the identifier");
        Ok(((name.to_owned(), parts), state))
    }

    /// The patch is applied to what a read returns, and the result is all that the handler gets.
    fn patched(&self, kind: &Type, key: &Key, input: &Value) -> Result<Value, Refusal> {
        let before = kind.read(self.resources.get(key).ok_or_else(|| not_found(key))?);
        let operations = document(input, "PatchDocument")?;
        for operation in operations.as_array().into_iter().flatten() {
            if operation["op"] != "add" && kind.pointers("writeOnlyProperties").contains(&text(operation, "path")) {
                return Err(invalid("Invalid patch update: writeOnlyProperties can only be updated using 'add'"));
            }
        }
        let mut after = before.clone();
        let patch: json_patch::Patch = serde_json::from_value(operations).map_err(invalid)?;
        json_patch::patch(&mut after, &patch).map_err(invalid)?;
        let changed = |list| kind.pointers(list).into_iter().find(|path| values(&before, path) != values(&after, path));
        if let Some(pointer) = changed("createOnlyProperties") {
            let message =
                format!("Invalid patch update: createOnlyProperties [/properties{pointer}] cannot be updated");
            return Err(("NotUpdatableException", message));
        }
        if let Some(pointer) = changed("readOnlyProperties") {
            return Err(invalid(format!("Invalid patch update: readOnlyProperties [{pointer}] cannot be updated")));
        }
        // A required value that can be neither read nor sent again is the one thing that the model may lack.
        let (hidden, fixed) = (kind.pointers("writeOnlyProperties"), kind.pointers("createOnlyProperties"));
        let is_excused = |problem: &String| {
            let within = |path: &&&str| hidden.iter().any(|outer| path.starts_with(outer));
            fixed
                .iter()
                .filter(within)
                .any(|path| problem.contains(&format!("required key [{}]", path.rsplit('/').next().unwrap())))
        };
        kind.validate(&after)
            .err()
            .filter(|problem| !is_excused(problem))
            .map_or(Ok(after), |problem| Err(invalid(problem)))
    }
}

fn text<'a>(input: &'a Value, field: &str) -> &'a str {
    input[field].as_str().unwrap_or_default()
}

fn document(input: &Value, field: &str) -> Result<Value, Refusal> {
    let text = text(input, field);
    if text.chars().count() > DOCUMENT_LIMIT {
        return Err(invalid(format!("{field} is too long")));
    }
    serde_json::from_str(text).map_err(invalid)
}

fn key_of(kind: &Type, input: &Value) -> Result<Key, Refusal> {
    let identifier = text(input, "Identifier");
    let parts = kind.parse(identifier).ok_or_else(|| invalid(format!("Identifier {identifier} is not valid")))?;
    Ok((text(input, "TypeName").to_owned(), parts))
}

fn invalid(problem: impl std::fmt::Display) -> Refusal {
    ("ValidationException", problem.to_string())
}

fn not_found((type_name, _): &Key) -> Refusal {
    ("ResourceNotFoundException", format!("{type_name} Handler returned status FAILED (HandlerErrorCode: NotFound)"))
}
