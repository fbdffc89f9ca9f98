//! XML bodies: the requests of REST-XML, and the replies of REST-XML, query and EC2.

use aws_smithy_xml::encode::{ElWriter, ScopeWriter, XmlWriter};
use serde_json::{Map, Value};

use super::xml_tree::Element;
use super::{present, scalar};
use crate::client::model::{Kind, Member, Shape};
use crate::client::traits::Namespace;
use crate::client::traits::TimestampFormat::Iso8601;

pub fn encode(root: &str, namespace: Option<&Namespace>, shape: &Shape, fields: &Value) -> String {
    let mut document = String::new();
    write_structure(declare(XmlWriter::new(&mut document).start_el(root), namespace), shape, fields);
    document
}

fn declare<'a, 'b>(element: ElWriter<'a, 'b>, namespace: Option<&Namespace>) -> ElWriter<'a, 'b> {
    match namespace {
        Some(Namespace::Uri(uri)) => element.write_ns(uri, None),
        Some(Namespace::Full { uri, prefix }) => element.write_ns(uri, prefix.as_deref()),
        None => element,
    }
}

fn write_structure(mut element: ElWriter<'_, '_>, shape: &Shape, fields: &Value) {
    let (attributes, children): (Vec<_>, Vec<_>) = present(shape, fields)
        .filter(|(member, _)| member.location().is_none())
        .partition(|(member, _)| member.traits.xml_attribute);
    for (member, value) in attributes {
        element.write_attribute(member.wire_name(), &scalar::to_text(member, value, Iso8601));
    }
    let mut scope = element.finish();
    for (member, value) in children {
        write_member(&mut scope, member.wire_name(), member, value);
    }
}

fn write_member(parent: &mut ScopeWriter<'_, '_>, name: &str, member: &Member, value: &Value) {
    if member.is_flattened() {
        return write_repeated(parent, Some(name), member, value);
    }
    let element = declare(parent.start_el(name), member.namespace());
    match member.shape().kind {
        Kind::Structure(_) => write_structure(element, member.shape(), value),
        Kind::List(_) | Kind::Map { .. } => write_repeated(&mut element.finish(), None, member, value),
        _ => element.finish().data(&scalar::to_text(member, value, Iso8601)),
    }
}

/// The items of a list or the entries of a map. Flattened ones take the name of the member itself.
fn write_repeated(parent: &mut ScopeWriter<'_, '_>, flattened_as: Option<&str>, member: &Member, value: &Value) {
    match (&member.shape().kind, value) {
        (Kind::List(item), Value::Array(items)) => {
            for value in items {
                write_member(parent, flattened_as.unwrap_or(item.wire_name()), item, value);
            }
        }
        (Kind::Map { key, value: entry }, Value::Object(entries)) => {
            for (name, value) in entries {
                let namespace = flattened_as.and(member.namespace());
                let mut pair = declare(parent.start_el(flattened_as.unwrap_or("entry")), namespace).finish();
                write_member(&mut pair, key.wire_name(), key, &name.as_str().into());
                write_member(&mut pair, entry.wire_name(), entry, value);
            }
        }
        _ => {}
    }
}

/// The members of a structure that travel in the body.
pub fn decode(shape: &Shape, element: &Element) -> Result<Map<String, Value>, String> {
    let mut fields = Map::new();
    for member in shape.members().iter().filter(|member| member.is_in_reply_body()) {
        let name = member.wire_name();
        let value = match element.child(name) {
            _ if member.traits.xml_attribute => {
                element.attribute(name).map_or(Ok(Value::Null), |text| scalar::from_text(member, text))?
            }
            Some(_) if member.is_flattened() => read_repeated(member, element.children_named(name))?,
            Some(child) => read_member(member, child)?,
            None => Value::Null,
        };
        if !value.is_null() {
            fields.insert(member.name.clone(), value);
        }
    }
    Ok(fields)
}

fn read_member(member: &Member, element: &Element) -> Result<Value, String> {
    match member.shape().kind {
        Kind::Structure(_) => decode(member.shape(), element).map(Value::from),
        // Every child counts, whatever its name: EC2 does not always call an item what its model does.
        Kind::List(_) | Kind::Map { .. } => read_repeated(member, element.children.iter()),
        _ => scalar::from_text(member, &element.text),
    }
}

fn read_repeated<'a>(member: &Member, elements: impl Iterator<Item = &'a Element>) -> Result<Value, String> {
    match &member.shape().kind {
        Kind::List(item) => elements.map(|element| read_member(item, element)).collect(),
        Kind::Map { key, value } => elements
            .map(|entry| {
                let part = |part: &Member| entry.child(part.wire_name()).ok_or_else(|| scalar::mismatch(member));
                Ok((part(key)?.text.clone(), read_member(value, part(value)?)?))
            })
            .collect(),
        _ => Err(scalar::mismatch(member)),
    }
}
