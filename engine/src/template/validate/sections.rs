//! Every section but `Resources`.

use super::Checker;
use super::calls::Place;
use super::macros::expands;
use crate::template::limits::{MAX_DECLARATIONS, MAX_RESOURCES};
use crate::template::parameter::{self, Parameter};
use crate::template::{Function, Node, Value};
use crate::value::{Diagnostic, Severity};

const FORMAT_VERSION: &str = "2010-09-09";
const DECLARING: [&str; 6] = ["Parameters", "Mappings", "Conditions", "Rules", "Resources", "Outputs"];

impl Checker<'_> {
    /// False if the sections are too broken to look into.
    pub(super) fn check_sections(&mut self) -> bool {
        let root = &self.template.root;
        let mut known =
            [&DECLARING[..], &["AWSTemplateFormatVersion", "Description", "Metadata", "Transform"]].concat();
        known.extend(self.macros.serverless.then_some("Globals"));
        known.extend(root.get("Transform").map(|_| "Hooks"));
        self.check_keys(root, "the template", &known);
        if let Some(version) = root.get("AWSTemplateFormatVersion").filter(|node| node.scalar() != Some(FORMAT_VERSION))
        {
            self.report(version.mismatch("`AWSTemplateFormatVersion`", &format!("`{FORMAT_VERSION}`")));
        }
        if let Some(description) = root.get("Description").filter(|node| node.scalar().is_none()) {
            self.report(description.mismatch("`Description`", "text"));
        }
        for transform in self.template.transforms().filter(|name| name.scalar().is_none()) {
            self.report(transform.mismatch("a transform", "the name of a macro"));
        }

        let errors = self.errors.len();
        for (name, section) in DECLARING.iter().filter_map(|name| Some((name, root.get(name)?))) {
            match section.map().map(indexmap::IndexMap::len) {
                None => self.report(section.mismatch(format_args!("`{name}`"), "a map")),
                Some(count) if count > most_entries(name) => {
                    self.error(&section.span, format!("`{name}` has more than {} entries", most_entries(name)));
                }
                Some(_) => {}
            }
        }
        if root.get("Resources").is_none_or(|resources| resources.map().is_some_and(indexmap::IndexMap::is_empty)) {
            let at = root.map().and_then(|map| map.get("Resources")).map_or(&root.span, |entry| &entry.key_span);
            self.error(at, "a template needs at least one resource");
        }
        self.errors.len() == errors
    }

    pub(super) fn check_parameters(&mut self) {
        for (name, entry) in self.template.section("Parameters") {
            if self.template.declared("Resources", name).is_some() {
                self.error(&entry.key_span, format!("`{name}` is the name of both a parameter and a resource"));
            }
            if !self.check_declaration("parameter", name, entry, parameter::KEYS) {
                continue;
            }
            match Parameter::read(name, entry) {
                Err(error) => self.report(error),
                // Only a warning, since a default that is always overridden does no harm.
                Ok(parameter) => {
                    if let Some(Err(error)) = parameter.default.map(|text| parameter.check(text, parameter.no_echo)) {
                        let message = format!("the default cannot be used: {}", error.message);
                        self.report(Diagnostic { severity: Severity::Warning, message, ..error });
                    }
                }
            }
        }
    }

    pub(super) fn check_mappings(&mut self) {
        for (name, mapping) in self.template.section("Mappings") {
            if mapping.node.map().is_none() {
                self.report(mapping.node.mismatch(format_args!("mapping `{name}`"), "a map"));
            }
            for (key, row) in mapping.node.entries().filter(|(key, _)| Function::expanding(key).is_none()) {
                if row.node.map().is_none() {
                    self.report(row.node.mismatch(format_args!("`{key}` in a mapping"), "a map of second-level keys"));
                }
                let is_call = |node: &&Node| node.keys().any(|key| key == "Ref" || key.starts_with("Fn::"));
                let call = row.node.children().flat_map(Node::descendants).find(is_call);
                if let Some(call) = call.filter(|_| !expands(&row.node) && !self.macros.extends_language) {
                    self.error(&call.span, "a mapping holds literal values, not functions");
                }
            }
        }
    }

    pub(super) fn check_conditions(&mut self) {
        for (_, condition) in self.template.section("Conditions") {
            self.check_test(&condition.node, Place::Condition);
        }
    }

    fn check_test(&mut self, test: &Node, place: Place) {
        let errors = self.errors.len();
        self.check_value(test, place);
        if self.errors.len() == errors && !test.is_call() && test.flag().is_none() {
            self.report(test.mismatch("a condition", "a function such as Fn::Equals"));
        }
    }

    pub(super) fn check_rules(&mut self) {
        for (name, rule) in self.template.section("Rules") {
            if !self.check_keys(&rule.node, "a rule", &["RuleCondition", "Assertions"]) || expands(&rule.node) {
                continue;
            }
            if let Some(condition) = rule.node.get("RuleCondition") {
                self.check_test(condition, Place::Rule);
            }
            let Some(assertions) = rule.node.get("Assertions").and_then(Node::items) else {
                self.error(&rule.key_span, format!("rule `{name}` needs a list of `Assertions`"));
                continue;
            };
            for assertion in assertions {
                self.tolerating(|checker| {
                    checker.check_keys(assertion, "an assertion", &["Assert", "AssertDescription"])
                });
                match assertion.get("Assert") {
                    Some(test) => self.check_test(test, Place::Rule),
                    None => self.error(&assertion.span, "this assertion has no `Assert`"),
                }
            }
        }
    }

    pub(super) fn check_outputs(&mut self) {
        for (name, entry) in self.template.section("Outputs") {
            let output = &entry.node;
            if !self.check_declaration("output", name, entry, &["Value", "Description", "Export", "Condition"]) {
                continue;
            }
            if let Some(condition) = output.get("Condition") {
                self.check_condition_name(condition);
            }
            match output.get("Value") {
                Some(value) => self.check_text(value, "the value of an output"),
                None => self.error(&entry.key_span, format!("output `{name}` has no `Value`")),
            }
            match output.get("Export") {
                Some(export) if export.is_call() => self.check_value(export, Place::Value),
                Some(export) if self.check_keys(export, "an export", &["Name"]) => match export.get("Name") {
                    Some(name) => self.check_text(name, "the name of an export"),
                    None => self.error(&export.span, format!("the export of `{name}` has no `Name`")),
                },
                _ => {}
            }
        }
    }

    fn check_text(&mut self, value: &Node, what: &str) {
        let errors = self.errors.len();
        self.check_value(value, Place::Value);
        if self.errors.len() == errors && matches!(value.value, Value::List(_) | Value::Map(_)) {
            self.report(value.mismatch(what, "text"));
        }
    }
}

fn most_entries(section: &str) -> usize {
    if section == "Resources" { MAX_RESOURCES } else { MAX_DECLARATIONS }
}
