//! What names mean before any resource exists.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Inputs;
use crate::diagnostic::{Diagnostic, Span};
use crate::template::evaluate::{Evaluated, Evaluator, Scope};
use crate::template::limits::Budget;
use crate::template::{Node, Template, Value};

pub(in crate::template) const PSEUDO_PARAMETERS: [&str; 8] = [
    "AWS::AccountId",
    "AWS::NotificationARNs",
    "AWS::NoValue",
    "AWS::Partition",
    "AWS::Region",
    "AWS::StackId",
    "AWS::StackName",
    "AWS::URLSuffix",
];

pub(super) struct Stack<'a> {
    pub template: &'a Template,
    pub inputs: &'a Inputs<'a>,
    parameters: &'a HashMap<String, Node>,
    zones: &'a BTreeMap<String, Vec<String>>,
    pub budget: Budget,
    /// The conditions evaluated so far.
    pub conditions: RefCell<HashMap<&'a str, bool>>,
    /// The regions whose zones were asked for in vain.
    pub lacking: RefCell<BTreeSet<String>>,
    /// The resources referred to since this was last taken.
    pub mentioned: RefCell<BTreeSet<String>>,
}

impl<'a> Stack<'a> {
    pub fn new(
        template: &'a Template,
        inputs: &'a Inputs<'a>,
        parameters: &'a HashMap<String, Node>,
        zones: &'a BTreeMap<String, Vec<String>>,
    ) -> Self {
        Self {
            template,
            inputs,
            parameters,
            zones,
            budget: Budget::new("functions"),
            conditions: RefCell::default(),
            lacking: RefCell::default(),
            mentioned: RefCell::default(),
        }
    }

    pub fn evaluate(&self, node: &Node) -> Evaluated {
        Evaluator { scope: self, vault: self.inputs.vault, budget: &self.budget }.evaluate(node)
    }

    /// The condition that leaves a resource or an output out of the stack.
    pub fn excluding<'n>(&self, declaration: &'n Node) -> Option<&'n str> {
        declaration.get("Condition")?.scalar().filter(|name| self.condition(name) == Some(false))
    }

    /// Notes that the value being evaluated needs the resource `id`, which must then be part of the stack.
    pub fn mention(&self, id: &str, at: &Span) -> Result<(), Diagnostic> {
        let Some(resource) = self.template.declared("Resources", id) else {
            return Err(Diagnostic::error(at, format!("there is no parameter or resource named `{id}`")));
        };
        if let Some(condition) = self.excluding(resource) {
            let error =
                Diagnostic::error(at, format!("`{id}` is not made, because its condition `{condition}` is false"));
            return Err(error.with_hint("put what refers to it under the same condition"));
        }
        self.mentioned.borrow_mut().insert(id.to_owned());
        Ok(())
    }

    fn pseudo_parameter(&self, name: &str) -> Option<Value> {
        let environment = self.inputs.cloud.environment();
        let text = match name {
            "AWS::NoValue" => return Some(Value::NoValue),
            // These are the topics that CloudFormation tells about stack events. Nothing is told here.
            "AWS::NotificationARNs" => return Some(Value::List(Vec::new())),
            "AWS::AccountId" => &environment.account,
            "AWS::Partition" => &environment.partition,
            "AWS::Region" => &environment.region,
            "AWS::URLSuffix" => &environment.url_suffix,
            "AWS::StackId" => self.inputs.stack_id,
            "AWS::StackName" => self.inputs.stack_name,
            _ => return None,
        };
        Some(Value::Text(text.to_owned()))
    }
}

impl Scope for Stack<'_> {
    fn reference(&self, name: &str, attribute: Option<&str>, at: &Span) -> Result<Option<Node>, Diagnostic> {
        if attribute.is_none() {
            if let Some(value) = self.parameters.get(name) {
                return Ok(Some(value.clone().placed(at)));
            }
            if let Some(value) = self.pseudo_parameter(name) {
                return Ok(Some(Node::new(value, at)));
            }
        }
        self.mention(name, at).map(|()| None)
    }

    fn condition(&self, name: &str) -> Option<bool> {
        self.conditions.borrow().get(name).copied()
    }

    fn mapping(&self, name: &str) -> Option<&Node> {
        self.template.declared("Mappings", name)
    }

    fn zones(&self, region: &str) -> Option<&[String]> {
        let region = if region.is_empty() { &self.inputs.cloud.environment().region } else { region };
        let zones = self.zones.get(region);
        if zones.is_none() {
            self.lacking.borrow_mut().insert(region.to_owned());
        }
        zones.map(Vec::as_slice)
    }
}
