//! Resources: their keys, types and properties.

use super::Checker;
use super::calls::Place;
use super::macros::{SERVERLESS, SERVERLESS_TYPES};
use crate::schema::Schema;
use crate::template::compile::policy;
use crate::template::unsupported::is_custom;
use crate::template::{Entry, Node, Value, suggest};
use crate::value::{Diagnostic, Severity, Span};

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "Type", "Properties", "Condition", "DependsOn", "Metadata", "DeletionPolicy", "UpdateReplacePolicy",
    "CreationPolicy", "UpdatePolicy", "Description", "Version",
];
const SERVERLESS_KEYS: &[&str] = &["Connectors", "IgnoreGlobals"];

impl Checker<'_> {
    pub(super) fn check_resources(&mut self) {
        let keys = [KEYS, if self.macros.serverless { SERVERLESS_KEYS } else { &[] }].concat();
        for (id, entry) in self.template.section("Resources") {
            let declare = |checker: &mut Self| checker.check_declaration("resource", id, entry, &keys);
            // SAM drops the keys that it does not know from its own resources.
            let is_serverless = self.template.resource_type(id).is_some_and(|name| name.starts_with(SERVERLESS));
            if !self.is_full() && if is_serverless { self.tolerating(declare) } else { declare(self) } {
                self.check_directives(&entry.node);
                self.check_body(id, entry);
            }
        }
    }

    fn check_directives(&mut self, resource: &Node) {
        if let Some(condition) = resource.get("Condition") {
            self.check_condition_name(condition);
        }
        for dependency in resource.get("DependsOn").into_iter().flat_map(Node::one_or_many) {
            match dependency.scalar() {
                Some(id) if self.has_resource(id) => {}
                Some(id) => self.unknown_resource(id, &dependency.span),
                None if dependency.is_call() && self.macros.extends_language => {}
                None => self.report(dependency.mismatch("`DependsOn`", "a logical id or a list of them")),
            }
        }
        for key in ["DeletionPolicy", "UpdateReplacePolicy"] {
            match resource.get(key) {
                Some(value) if value.is_call() => self.check_value(value, Place::Value),
                Some(value) => policy(key, value).map_or_else(|error| self.report(error), drop),
                None => {}
            }
        }
        for value in ["CreationPolicy", "UpdatePolicy"].iter().filter_map(|key| resource.get(key)) {
            self.check_value(value, Place::Value);
        }
    }

    pub(super) fn unknown_resource(&mut self, id: &str, at: &Span) {
        self.unknown(at, format!("there is no resource named `{id}`"), id, self.template.names("Resources"));
    }

    fn check_body(&mut self, id: &str, entry: &Entry) {
        let empty = Node::new(Value::Map(indexmap::IndexMap::new()), &entry.key_span);
        let properties = entry.node.get("Properties").unwrap_or(&empty);
        let is_map = properties.map().is_some() || properties.is_call();
        if is_map {
            self.check_value(properties, Place::Value);
        } else {
            self.report(properties.mismatch("`Properties`", "a map"));
        }
        let Some(written) = entry.node.get("Type") else {
            return self.error(&entry.key_span, format!("resource `{id}` has no `Type`"));
        };
        match written.scalar() {
            None => self.report(written.mismatch("`Type`", "text")),
            Some(type_name) if is_custom(type_name) => {
                // One that a condition always leaves out is the usual filler for a template of outputs alone.
                let is_certain = entry.node.get("Condition").is_none();
                if is_certain && properties.map().is_some_and(|map| !map.contains_key("ServiceToken")) {
                    self.error(&entry.key_span, format!("custom resource `{id}` needs the property `ServiceToken`"));
                }
            }
            Some(type_name) if type_name.starts_with(SERVERLESS) => self.check_serverless(type_name, &written.span),
            Some(type_name) if self.with_schemas => match Schema::bundled(type_name) {
                Some(schema) if is_map => {
                    let packaged = crate::template::package::as_if_packaged(type_name, properties);
                    let properties = packaged.as_ref().unwrap_or(properties);
                    schema.check(properties, &entry.key_span).into_iter().for_each(|found| self.report(found));
                }
                Some(_) => {}
                None => self.check_unbundled(type_name, written),
            },
            Some(_) => {}
        }
    }

    fn check_serverless(&mut self, type_name: &str, at: &Span) {
        if !self.macros.serverless {
            let error = Diagnostic::error(at, format!("`{type_name}` needs the SAM transform"));
            self.report(error.with_hint("add `Transform: AWS::Serverless-2016-10-31` to the template"));
        } else if !SERVERLESS_TYPES.contains(&type_name) {
            self.report(unknown_type(type_name, at, SERVERLESS_TYPES.iter().copied()));
        }
    }

    fn check_unbundled(&mut self, type_name: &str, written: &Node) {
        let segments: Vec<&str> = type_name.split("::").collect();
        let is_word = |segment: &&str| !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let is_well_formed = matches!(segments[..], [_, _, _] | [_, _, _, "MODULE"]) && segments.iter().all(is_word);
        if !is_well_formed {
            let error = written.mismatch("`Type`", "a name like `AWS::SQS::Queue`");
            self.report(suggest(error, type_name, Schema::bundled_names()));
        } else if segments.first().is_some_and(|owner| owner.eq_ignore_ascii_case("AWS")) {
            self.report(unknown_type(type_name, &written.span, Schema::bundled_names()));
        } else {
            let message = format!("`{type_name}` is not one of AWS's own types, so its properties are not checked");
            self.report(Diagnostic::warning(&written.span, message));
        }
    }
}

/// An error if it is a slip for a known type. Otherwise it may be newer than this version of backstay.
fn unknown_type(type_name: &str, at: &Span, known: impl Iterator<Item = &'static str>) -> Diagnostic {
    let error = suggest(Diagnostic::error(at, format!("unknown resource type `{type_name}`")), type_name, known);
    if error.hint.is_some() {
        return error;
    }
    Diagnostic { severity: Severity::Warning, ..error }
        .with_hint("it may be newer than this version of backstay; its properties are not checked")
}
