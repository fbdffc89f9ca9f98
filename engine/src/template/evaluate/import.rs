//! `Fn::ImportValue` and `Fn::GetStackOutput`.

use super::{Evaluator, name_in};
use crate::diagnostic::{Diagnostic, Span};
use crate::template::{Function, Import, Node, suggest};

const OUTPUT_KEYS: [&str; 4] = ["StackName", "OutputName", "Region", "RoleArn"];

impl Evaluator<'_> {
    pub(super) fn import(&self, function: Function, argument: &Node, at: &Span) -> Result<Option<Node>, Diagnostic> {
        if argument.descendants().any(Node::is_call) {
            return Ok(None);
        }
        let what = match function {
            Function::ImportValue => Import::Export(name_in(function, argument)?.to_owned()),
            _ => stack_output(argument)?,
        };
        self.scope.import(&what, at)
    }
}

fn stack_output(argument: &Node) -> Result<Import, Diagnostic> {
    let function = Function::GetStackOutput;
    if let Some((key, entry)) = argument.entries().find(|(key, _)| !OUTPUT_KEYS.contains(key)) {
        let error = Diagnostic::error(&entry.key_span, format!("unknown key `{key}` in {function}"));
        return Err(suggest(error, key, OUTPUT_KEYS));
    }
    let optional = |key| argument.get(key).map(|name| name_in(function, name).map(str::to_owned)).transpose();
    let required =
        |key| optional(key)?.ok_or_else(|| Diagnostic::error(&argument.span, format!("{function} needs `{key}`")));
    Ok(Import::Output {
        stack: required("StackName")?,
        output: required("OutputName")?,
        region: optional("Region")?,
        role_arn: optional("RoleArn")?,
    })
}
