//! Giving each parameter its value: the one given, else the one remembered, else its default.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;

use super::{Inputs, all_clear};
use crate::diagnostic::Diagnostic;
use crate::marker;
use crate::template::evaluate::concealed;
use crate::template::limits::{self, Budget};
use crate::template::parameter::Parameter;
use crate::template::{Node, Template, suggest};

#[derive(Default)]
pub(super) struct Bound {
    pub values: HashMap<String, Node>,
    /// What the next run is to remember, in stored form.
    pub given: BTreeMap<String, String>,
}

struct Choice<'a> {
    parameter: Parameter<'a>,
    text: String,
    secret: bool,
    is_default: bool,
}

pub(super) async fn parameters(template: &Template, inputs: &Inputs<'_>) -> Result<Bound, Vec<Diagnostic>> {
    let undeclared = inputs.given.keys().filter(|name| template.declared("Parameters", name).is_none());
    let mut errors: Vec<Diagnostic> = undeclared
        .map(|name| {
            let error = Diagnostic::general(format!("the template has no parameter `{name}`"));
            suggest(error, name, template.names("Parameters"))
        })
        .collect();
    let mut choices = Vec::new();
    for (name, entry) in template.section("Parameters") {
        match Parameter::read(name, entry).and_then(|parameter| choose(parameter, inputs)) {
            Ok(choice) => choices.push(choice),
            Err(error) => errors.push(error),
        }
    }
    all_clear(errors)?;

    let texts = join_all(choices.iter().map(|choice| choice.fetch(inputs))).await;
    let (mut bound, budget) = (Bound::default(), Budget::new("parameters"));
    let bind = |(choice, text): (&Choice<'_>, Result<String, _>)| bound.add(choice, &text?, inputs, &budget);
    all_clear(choices.iter().zip(texts).map(bind).filter_map(Result::err).collect())?;
    Ok(bound)
}

fn choose<'a>(parameter: Parameter<'a>, inputs: &Inputs<'_>) -> Result<Choice<'a>, Diagnostic> {
    let name = parameter.name;
    let ask = |problem: &str| {
        let error = Diagnostic::error(parameter.span, format!("parameter `{name}` {problem}"));
        error.with_hint(format!("give it with `-p {name}=VALUE`"))
    };
    let (text, was_sealed, is_default) = match (inputs.given.get(name), inputs.remembered.get(name)) {
        (None, Some(sealed)) if marker::is_sealed(sealed) => match inputs.vault.open(sealed) {
            Ok(serde_json::Value::String(text)) => (text, true, false),
            Ok(_) => return Err(ask("must be given again: its last value is damaged")),
            Err(error) => return Err(ask(&format!("must be given again: {error}"))),
        },
        (Some(text), _) | (None, Some(text)) => (text.clone(), false, false),
        (None, None) => (parameter.default.ok_or_else(|| ask("has no value and no default"))?.to_owned(), false, true),
    };
    // A value that was a secret stays one, even if the parameter has lost its NoEcho since.
    let secret = parameter.no_echo || was_sealed || marker::is_marker(&text);
    if secret {
        inputs.vault.remember(&text);
    }
    limits::check_text(text.len(), parameter.span)?;
    parameter.check(&text, secret)?;
    Ok(Choice { parameter, text, secret, is_default })
}

impl Choice<'_> {
    /// The value itself, which for an SSM-valued parameter is read anew on every run.
    async fn fetch(&self, inputs: &Inputs<'_>) -> Result<String, Diagnostic> {
        let Parameter { name, span, kind, .. } = &self.parameter;
        if !kind.is_in_ssm {
            return Ok(self.text.clone());
        }
        let shown = concealed(Node::text(&self.text, span), self.secret).describe();
        let error = |problem: &str| {
            Diagnostic::error(span, format!("parameter `{name}` names the SSM parameter {shown}, which {problem}"))
        };
        match inputs.cloud.ssm_parameter(&self.text).await {
            Ok(Some(value)) => Ok(value),
            Ok(None) => Err(error("does not exist").with_hint(format!("create it, or name another with `-p {name}=`"))),
            Err(failure) => Err(error(&format!("cannot be read: {}", inputs.vault.redact(&failure.message)))),
        }
    }
}

impl Bound {
    fn add(&mut self, choice: &Choice<'_>, text: &str, inputs: &Inputs<'_>, budget: &Budget) -> Result<(), Diagnostic> {
        let Parameter { name, span, .. } = choice.parameter;
        let value = choice.parameter.value(text);
        budget.spend_on(&value, span)?;
        if choice.secret {
            value.descendants().filter_map(Node::scalar).for_each(|item| inputs.vault.remember(item));
        }
        self.values.insert(name.to_owned(), concealed(value, choice.secret));
        if !choice.is_default {
            let sealed = choice.secret.then(|| inputs.vault.seal(&choice.text.as_str().into())).transpose();
            let sealed = sealed.map_err(|error| Diagnostic::error(span, error.to_string()))?;
            self.given.insert(name.to_owned(), sealed.unwrap_or_else(|| choice.text.clone()));
        }
        Ok(())
    }
}
