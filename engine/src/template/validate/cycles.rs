//! Cycles among conditions and among resources.

use super::Checker;
use super::macros::SERVERLESS;
use crate::template::graph::{self, Graph};
use crate::template::{Function, Node, Template, Value};
use crate::value::{Diagnostic, Span};

impl Template {
    /// The conditions, each after those that it names.
    pub(in crate::template) fn condition_order(&self) -> Result<Vec<&str>, Diagnostic> {
        let conditions = self.section("Conditions").map(|(name, condition)| {
            (name, condition.node.descendants().filter_map(Node::condition_name).filter_map(edge).collect())
        });
        graph::order(&conditions.collect(), "conditions")
    }

    /// The dependencies that hold whatever the conditions come to. SAM moves those of its own resources elsewhere.
    fn certain_dependencies(&self) -> Graph<'_> {
        let is_plain = |id: &str| !self.resource_type(id).is_some_and(|type_name| type_name.starts_with(SERVERLESS));
        let resources = self.section("Resources").filter(|(id, _)| is_plain(id)).map(|(id, resource)| {
            let listed = resource.node.get("DependsOn").into_iter().flat_map(Node::one_or_many);
            let mut edges: Vec<_> = listed.filter_map(edge).collect();
            if let Some(properties) = resource.node.get("Properties") {
                unconditional_references(properties, &mut edges);
            }
            (id, edges)
        });
        resources.collect()
    }
}

fn edge(name: &Node) -> Option<(&str, &Span)> {
    Some((name.scalar()?, &name.span))
}

fn unconditional_references<'a>(node: &'a Node, edges: &mut Vec<(&'a str, &'a Span)>) {
    if !matches!(node.value, Value::Call(Function::If, _)) {
        edges.extend(node.targets().into_iter().map(|(name, _)| (name, &node.span)));
        node.children().for_each(|child| unconditional_references(child, edges));
    }
}

impl Checker<'_> {
    pub(super) fn check_cycles(&mut self) {
        let conditions = self.template.condition_order().err();
        let resources = graph::order(&self.template.certain_dependencies(), "resources").err();
        conditions.into_iter().chain(resources).for_each(|cycle| self.report(cycle));
    }
}
