//! One pass over a well-formed template: conditions, rules, resources and outputs.

use backstay_journal::Policy;
use indexmap::IndexMap;

use super::all_clear;
use super::scope::Stack;
use crate::diagnostic::Diagnostic;
use crate::template::evaluate::Evaluated;
use crate::template::limits::{self, MAX_DEPTH, MAX_DIAGNOSTICS};
use crate::template::{Blueprint, Definition, Entry, Function, Node, Output, Value, suggest, unsupported};

pub(super) fn blueprint(stack: &Stack<'_>) -> Result<Blueprint, Vec<Diagnostic>> {
    stack.decide_conditions().map_err(|error| vec![error])?;
    let mut errors = Vec::new();
    stack.each("Rules", &mut errors, |name, rule| stack.enforce(name, &rule.node).map(|()| None::<()>));
    all_clear(std::mem::take(&mut errors))?;
    let resources = stack.each("Resources", &mut errors, |_, resource| stack.resource(resource).map(Some));
    let outputs = stack.each("Outputs", &mut errors, |name, output| stack.output(name, &output.node));
    all_clear(errors)?;
    let blueprint = Blueprint { resources, outputs, ..Blueprint::default() };
    blueprint.order().map_err(|error| vec![error])?;
    Ok(blueprint)
}

impl Stack<'_> {
    /// Folds the declarations of a section that their conditions leave in.
    fn each<T>(
        &self,
        section: &str,
        errors: &mut Vec<Diagnostic>,
        fold: impl Fn(&str, &Entry) -> Result<Option<T>, Diagnostic>,
    ) -> IndexMap<String, T> {
        let mut folded = IndexMap::new();
        for (name, entry) in self.template.section(section).filter(|(_, entry)| self.excluding(&entry.node).is_none()) {
            if self.budget.is_spent() || errors.len() >= MAX_DIAGNOSTICS {
                break;
            }
            match unsupported::expansion_in(&entry.node).map_or_else(|| fold(name, entry), Err) {
                Ok(value) => folded.extend(value.map(|value| (name.to_owned(), value))),
                Err(error) => errors.push(error),
            }
        }
        folded
    }

    fn decide_conditions(&self) -> Result<(), Diagnostic> {
        for name in self.template.condition_order()? {
            if let Some(condition) = self.template.declared("Conditions", name) {
                let holds = self.holds(condition)?;
                self.conditions.borrow_mut().insert(name, holds);
            }
        }
        Ok(())
    }

    fn holds(&self, test: &Node) -> Result<bool, Diagnostic> {
        let outcome = self.evaluate(test)?;
        outcome.flag().ok_or_else(|| outcome.placed(&test.span).mismatch("a condition", "true or false"))
    }

    fn enforce(&self, name: &str, rule: &Node) -> Result<(), Diagnostic> {
        if !rule.get("RuleCondition").map_or(Ok(true), |condition| self.holds(condition))? {
            return Ok(());
        }
        for assertion in rule.get("Assertions").into_iter().flat_map(Node::one_or_many) {
            if let Some(test) = assertion.get("Assert")
                && !self.holds(test)?
            {
                let description = assertion.get("AssertDescription").and_then(Node::scalar);
                let reason = description.map(|description| format!(": {description}")).unwrap_or_default();
                return Err(Diagnostic::error(&test.span, format!("the parameters break the rule `{name}`{reason}")));
            }
        }
        Ok(())
    }

    fn resource(&self, entry: &Entry) -> Result<Definition, Diagnostic> {
        let Entry { key_span: span, node: resource } = entry;
        let written_type = resource.get("Type").unwrap_or(resource);
        let type_name = written_type.scalar().ok_or_else(|| written_type.mismatch("`Type`", "text"))?;
        unsupported::resource_type(type_name, &written_type.span).map_or(Ok(()), Err)?;
        for (key, directive) in resource.entries().filter(|(key, _)| matches!(*key, "CreationPolicy" | "UpdatePolicy"))
        {
            if self.optional(resource, key)?.is_some_and(|policy| policy.map().is_none_or(|map| !map.is_empty())) {
                return Err(unsupported::refusal(&directive.key_span, key));
            }
        }

        self.mentioned.take();
        let properties = self.optional(resource, "Properties")?;
        let properties = properties.unwrap_or_else(|| Node::new(Value::Map(IndexMap::new()), span));
        if properties.map().is_none() {
            return Err(properties.mismatch("`Properties`", "a map"));
        }
        // CloudFormation waits for every resource that a taken branch names, whether or not its value is used.
        for (id, _) in properties.names() {
            self.mentioned.borrow_mut().remove(id);
        }
        for dependency in resource.get("DependsOn").into_iter().flat_map(Node::one_or_many) {
            self.mention(dependency.scalar().unwrap_or_default(), &dependency.span)?;
        }
        let policy = |key| self.optional(resource, key)?.map(|value| policy(key, &value)).transpose();
        Ok(Definition {
            type_name: type_name.to_owned(),
            properties,
            depends_on: self.mentioned.take(),
            deletion_policy: policy("DeletionPolicy")?,
            update_replace_policy: policy("UpdateReplacePolicy")?,
            span: span.clone(),
            place: span.place(),
        })
    }

    /// `None` for an output whose value is `AWS::NoValue`.
    fn output(&self, name: &str, output: &Node) -> Result<Option<Output>, Diagnostic> {
        let Some(value) = self.optional(output, "Value")? else { return Ok(None) };
        let export = self.optional(output, "Export")?.map(|export| {
            let unnamed = || Diagnostic::error(&export.span, format!("the export of `{name}` has no `Name`"));
            as_text(export.get("Name").ok_or_else(unnamed)?.clone(), "the name of an export")
        });
        Ok(Some(Output { value: as_text(value, "the value of an output")?, export: export.transpose()? }))
    }

    /// The value of a key, as a blueprint may hold it, or `None` if it has none.
    fn optional(&self, declaration: &Node, key: &str) -> Result<Option<Node>, Diagnostic> {
        let Some(written) = declaration.get(key) else { return Ok(None) };
        let value = self.evaluate(written)?;
        value.dynamic_references(self.inputs.vault)?;
        if limits::depth(&value) > MAX_DEPTH {
            return Err(limits::too_deep(&written.span));
        }
        value.descendants().try_for_each(check_standing)?;
        Ok(Some(value).filter(|value| !matches!(value.value, Value::NoValue)))
    }
}

/// Only the calls that need nothing but the values of resources can wait for them.
fn check_standing(node: &Node) -> Result<(), Diagnostic> {
    use Function::{Base64, Cidr, GetAtt, Join, Ref, Select, Split};
    match &node.value {
        Value::Call(function @ (Join | Select | Split | Base64 | Cidr), argument) => {
            function.arguments(argument).map(drop)
        }
        Value::Call(Ref | GetAtt, argument) if !argument.descendants().any(Node::is_call) => Ok(()),
        Value::Call(function, _) => {
            Err(Diagnostic::error(&node.span, format!("the arguments of {function} cannot depend on a resource")))
        }
        _ => Ok(()),
    }
}

fn as_text(node: Node, what: &str) -> Evaluated {
    match (&node.value, node.scalar()) {
        (Value::Call(..) | Value::Secret(_), _) => Ok(node),
        (_, Some(text)) => Ok(Node::text(text, &node.span)),
        _ => Err(node.mismatch(what, "text").with_hint("Fn::Join makes text of a list")),
    }
}

/// The value of `DeletionPolicy` or `UpdateReplacePolicy`.
pub(in crate::template) fn policy(key: &str, value: &Node) -> Result<Policy, Diagnostic> {
    let mut policies = vec![("Delete", Policy::Delete), ("Retain", Policy::Retain), ("Snapshot", Policy::Snapshot)];
    if key == "DeletionPolicy" {
        policies.push(("RetainExceptOnCreate", Policy::RetainExceptOnCreate));
    }
    let written = value.scalar().unwrap_or_default();
    policies.iter().find(|(name, _)| *name == written).map(|(_, policy)| *policy).ok_or_else(|| {
        let names: Vec<&str> = policies.iter().map(|(name, _)| *name).collect();
        suggest(value.mismatch(format_args!("`{key}`"), &format!("one of {}", names.join(", "))), written, names)
    })
}
