//! What the schemas already say of the attributes of resources that are yet to be made.

use super::{Action, Plan};
use crate::schema::Schema;
use crate::session::heal;
use crate::template::{Function, Node, Reference, Value};
use crate::value::Diagnostic;

impl Plan {
    /// An error for each attribute that will not be there, or will be a list where text is needed.
    pub fn misread_attributes(&self) -> Vec<Diagnostic> {
        let blueprint = &self.goal.blueprint;
        let mut errors: Vec<_> =
            blueprint.nodes().flat_map(Node::references).filter_map(|it| self.absent(&it)).collect();
        let mut texts: Vec<&Node> = blueprint.outputs.values().map(|output| &output.value).collect();
        for node in blueprint.nodes().flat_map(Node::descendants) {
            if let Value::Call(Function::Join, argument) = &node.value {
                texts.extend(argument.children().skip(1).filter_map(Node::items).flatten());
            }
        }
        for (id, definition) in &blueprint.resources {
            let Some(step) = self.steps.get(id) else { continue };
            let references = definition.properties.references();
            let paths = references.iter().filter(|it| self.is_list(it) && step.driver.schema.is_scalar(&it.path));
            texts.extend(
                paths.filter_map(|it| it.path.iter().try_fold(&definition.properties, |node, key| child(node, key))),
            );
        }
        let read = texts.into_iter().filter(|node| matches!(node.value, Value::Call(Function::GetAtt, _)));
        errors.extend(read.flat_map(Node::references).filter(|it| self.is_list(it)).map(|it| {
            let name = it.attribute.unwrap_or_default();
            Diagnostic::error(&it.span, format!("`{}.{name}` is a list, and text is needed here", it.resource))
                .with_hint("make text of it with Fn::Join or Fn::Select")
        }));
        errors
    }

    fn absent(&self, reference: &Reference) -> Option<Diagnostic> {
        let (schema, name) = self.unseen(reference)?;
        // A provisioned product's outputs are whatever its own template declares.
        let is_output = name.starts_with("Outputs.") && schema.has_attribute("Outputs");
        (!schema.has_attribute(name) && !is_output).then(|| {
            let message = format!("`{}` ({}) has no attribute `{name}`", reference.resource, schema.type_name);
            Diagnostic::error(&reference.span, message).with_near_miss(name, schema.attributes())
        })
    }

    fn is_list(&self, reference: &Reference) -> bool {
        self.unseen(reference).is_some_and(|(schema, name)| schema.is_list_attribute(name))
    }

    /// For an attribute of a new resource, of which no record can tell better than the schema.
    fn unseen<'a>(&'a self, reference: &'a Reference) -> Option<(&'a Schema, &'a str)> {
        let name = reference.attribute.as_deref()?;
        let step = self.steps.get(&reference.resource).filter(|step| step.diff.action == Action::Create)?;
        let is_recorded = step.predecessor.iter().any(|old| heal::recorded(&old.physical.attributes, name).is_some());
        let schema = &*step.driver.schema;
        (!is_recorded && !schema.is_custom()).then_some((schema, name))
    }
}

fn child<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.get(key).or_else(|| node.items()?.get(key.parse::<usize>().ok()?))
}
