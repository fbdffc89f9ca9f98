//! Typed views of botocore's service models. An operation or a shape is decoded when it is first asked for.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::bundle;
use super::traits::{Location, Metadata, Namespace, OperationTraits, TimestampFormat, Traits};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error("backstay has no model of the service `{0}`")]
    UnknownService(String),
    #[error("the service `{service}` has no operation `{operation}`")]
    UnknownOperation { service: String, operation: String },
}

/// One service. Models live as long as the process, so everything in them is `'static`.
pub struct Model {
    pub service: String,
    pub(super) metadata: Metadata,
    operations: HashMap<&'static str, Lazy<Operation>>,
    shapes: HashMap<&'static str, Lazy<Shape>>,
}

struct Lazy<T> {
    json: &'static str,
    decoded: OnceLock<Box<T>>,
}

#[derive(Debug)]
pub struct Operation {
    pub name: &'static str,
    /// A structure, empty if the operation takes nothing.
    pub input: &'static Shape,
    /// A structure, empty if the operation returns nothing.
    pub output: &'static Shape,
    pub(super) model: &'static Model,
    pub(super) traits: OperationTraits,
}

#[derive(Debug)]
pub struct Shape {
    pub name: &'static str,
    pub kind: Kind,
    /// The values of an enumeration, as far as the model knows them. Empty for any other shape.
    pub choices: Vec<String>,
    pub(super) traits: Traits,
}

/// What a shape holds, and so which JSON stands for it.
#[derive(Debug)]
pub enum Kind {
    /// An object with these members. A union is one too.
    Structure(Vec<Member>),
    List(Box<Member>),
    Map {
        key: Box<Member>,
        value: Box<Member>,
    },
    String,
    Boolean,
    Integer,
    Float,
    /// Base64 text.
    Blob,
    /// RFC 3339 text.
    Timestamp,
    /// Any JSON.
    Document,
}

/// A field of a structure, the item of a list, or the key or value of a map.
#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub required: bool,
    model: &'static Model,
    pub(super) traits: Traits,
}

static NOTHING: Shape =
    Shape { name: "", kind: Kind::Structure(Vec::new()), choices: Vec::new(), traits: Traits::NONE };

impl Model {
    /// `service` is botocore's name for it: `sqs`, `logs`, `events`.
    pub fn load(service: &str) -> Result<&'static Model, ModelError> {
        static LOADED: Mutex<BTreeMap<String, &'static Model>> = Mutex::new(BTreeMap::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(model) = loaded.get(service) {
            return Ok(model);
        }
        let text =
            bundle::read(&format!("{service}/model")).ok_or_else(|| ModelError::UnknownService(service.to_owned()))?;
        Ok(loaded.entry(service.to_owned()).or_insert(Model::index(service, text)))
    }

    /// Each line is `metadata - JSON`, `operation NAME JSON` or `shape NAME JSON`, so indexing parses almost nothing.
    pub(super) fn index(service: &str, text: String) -> &'static Model {
        let (mut metadata, mut operations, mut shapes) = ("", HashMap::new(), HashMap::new());
        for line in text.leak().lines() {
            let mut fields = line.splitn(3, ' ');
            match (fields.next(), fields.next(), fields.next()) {
                (Some("metadata"), _, Some(json)) => metadata = json,
                (Some("operation"), Some(name), Some(json)) => drop(operations.insert(name, Lazy::new(json))),
                (Some("shape"), Some(name), Some(json)) => drop(shapes.insert(name, Lazy::new(json))),
                _ => {}
            }
        }
        Box::leak(Box::new(Model {
            service: service.to_owned(),
            metadata: bundle::decode(metadata),
            operations,
            shapes,
        }))
    }

    pub fn operation(&'static self, name: &str) -> Result<&'static Operation, ModelError> {
        let unknown = || ModelError::UnknownOperation { service: self.service.clone(), operation: name.to_owned() };
        let (name, lazy) = self.operations.get_key_value(name).ok_or_else(unknown)?;
        Ok(lazy.get(|traits: OperationTraits| Operation {
            name,
            input: self.shape(&traits.input.shape).unwrap_or(&NOTHING),
            output: self.shape(&traits.output.shape).unwrap_or(&NOTHING),
            model: self,
            traits,
        }))
    }

    /// In no particular order.
    pub fn operation_names(&self) -> impl Iterator<Item = &'static str> {
        self.operations.keys().copied()
    }

    pub fn shape(&'static self, name: &str) -> Option<&'static Shape> {
        let (name, lazy) = self.shapes.get_key_value(name)?;
        Some(lazy.get(|source: ShapeSource| source.into_shape(name, self)))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.service)
    }
}

impl<T> Lazy<T> {
    fn new(json: &'static str) -> Self {
        Self { json, decoded: OnceLock::new() }
    }

    fn get<Source: DeserializeOwned>(&self, build: impl FnOnce(Source) -> T) -> &T {
        self.decoded.get_or_init(|| Box::new(build(bundle::decode(self.json))))
    }
}

impl Shape {
    /// Empty unless this is a structure.
    pub fn members(&self) -> &[Member] {
        match &self.kind {
            Kind::Structure(members) => members,
            _ => &[],
        }
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members().iter().find(|member| member.name == name)
    }

    /// The member that is the whole body of a REST message.
    pub(super) fn payload(&self) -> Option<&Member> {
        self.member(self.traits.payload.as_deref()?)
    }
}

impl Member {
    pub fn shape(&self) -> &'static Shape {
        self.model.shape(&self.traits.shape).unwrap_or(&NOTHING)
    }

    /// Whether the service uses this member to recognise a repeated request. The client fills it in if it is absent.
    pub fn is_idempotency_token(&self) -> bool {
        self.traits.idempotency_token
    }

    pub(super) fn wire_name(&self) -> &str {
        self.traits.location_name.as_deref().unwrap_or(&self.name)
    }

    /// Where a REST message carries this member, if not in its body.
    pub(super) fn location(&self) -> Option<Location> {
        self.traits.location.filter(|_| self.model.metadata.protocol.is_rest())
    }

    /// A reply has no path and no query, so a member that is bound to one comes in the body.
    pub(super) fn is_in_reply_body(&self) -> bool {
        matches!(self.location(), None | Some(Location::Uri | Location::Querystring))
    }

    pub(super) fn is_flattened(&self) -> bool {
        self.traits.flattened || self.shape().traits.flattened
    }

    pub(super) fn namespace(&self) -> Option<&Namespace> {
        self.traits.xml_namespace.as_ref().or(self.shape().traits.xml_namespace.as_ref())
    }

    pub(super) fn timestamp_format(&self) -> Option<TimestampFormat> {
        self.traits.timestamp_format.or(self.shape().traits.timestamp_format)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ShapeSource {
    r#type: String,
    members: IndexMap<String, Traits>,
    required: Vec<String>,
    member: Traits,
    key: Traits,
    value: Traits,
    r#enum: Vec<String>,
    document: bool,
    #[serde(flatten)]
    traits: Traits,
}

impl ShapeSource {
    fn into_shape(self, name: &'static str, model: &'static Model) -> Shape {
        let member = |name: String, traits| Member { required: self.required.contains(&name), name, model, traits };
        let part = |name: &str, traits| Box::new(member(name.to_owned(), traits));
        let kind = match self.r#type.as_str() {
            "structure" if self.document => Kind::Document,
            "structure" => {
                Kind::Structure(self.members.into_iter().map(|(name, traits)| member(name, traits)).collect())
            }
            "list" => Kind::List(part("member", self.member)),
            "map" => Kind::Map { key: part("key", self.key), value: part("value", self.value) },
            "boolean" => Kind::Boolean,
            "integer" | "long" => Kind::Integer,
            "float" | "double" => Kind::Float,
            "blob" => Kind::Blob,
            "timestamp" => Kind::Timestamp,
            _ => Kind::String,
        };
        Shape { name, kind, choices: self.r#enum, traits: self.traits }
    }
}
