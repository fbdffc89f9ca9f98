//! `deploy` and `plan`: how a template becomes a goal.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use backstay_journal::Tags;

use super::{StackTags, Wire};
use crate::plan::{Goal, Kind, Move};
use crate::run::naming::move_in_ids;
use crate::run::{Compiling, Input, StackRequest};
use crate::session::{Engine, Refusal};
use crate::template::{Blueprint, Import, Imports, Inputs, Noting, Template};
use crate::value::Diagnostic;

/// What the stack is to become.
pub struct TemplateInput<'a> {
    pub template: &'a Template,
    pub parameters: BTreeMap<String, String>,
    /// By parameter.
    pub wires: BTreeMap<String, Wire>,
    pub tags: StackTags,
}

struct Deploy<'a> {
    input: TemplateInput<'a>,
    moves: Vec<Move>,
}

pub fn deploy<'a>(engine: &'a Engine, input: TemplateInput<'a>, moves: Vec<Move>) -> StackRequest<'a> {
    StackRequest::new(engine, Deploy { input, moves })
}

#[async_trait(?Send)]
impl Input for Deploy<'_> {
    async fn goal(&self, at: &Compiling<'_>) -> Result<Goal, Refusal> {
        let moves = self.moves.iter().chain(&at.moves).map(|it| move_in_ids(it, at.state, at.constructs)).collect();
        self.input.compile(Kind::Deploy { replace: at.replace.clone(), moves }, at).await
    }

    fn previews_in_window(&self) -> bool {
        true
    }

    fn locks_late(&self) -> bool {
        true
    }
}

impl TemplateInput<'_> {
    async fn read_wires(&self, imports: &dyn Imports) -> Result<BTreeMap<String, String>, Diagnostic> {
        let mut values = BTreeMap::new();
        for (name, Wire { stack, output, span }) in &self.wires {
            let what = Import::wired(stack, output);
            let unread = |problem| Diagnostic::error(span, format!("{} cannot be read: {problem}", what.subject()));
            values
                .insert(name.clone(), imports.import(&what).await.map_err(unread)?.ok_or_else(|| what.missing(span))?);
        }
        Ok(values)
    }

    pub(super) async fn compile(&self, kind: Kind, at: &Compiling<'_>) -> Result<Goal, Refusal> {
        // A run that is being taken up was given its parameters more recently than the last commit.
        let latest = at.state.targets().last();
        let remembered = latest.map(|target| Blueprint::stored_parameters(&target.blueprint)).transpose()?;
        let notes = Mutex::default();
        let imports = Noting { source: at.imports, notes: &notes };
        let wired = self.read_wires(&imports).await?;
        let inputs = Inputs {
            stack_name: &at.stack.name,
            stack_id: &at.stack.id,
            given: &self.parameters,
            wired: &wired,
            remembered: &remembered.unwrap_or_default(),
            cloud: &Noting { source: &at.session.engine.cloud, notes: &notes },
            vault: &at.session.engine.vault,
            planned: at.session,
            imports: &imports,
        };
        let mut blueprint = self.template.compile(&inputs).await?;
        for (parameter, wire) in &self.wires {
            let Some(name) = Import::wired(&wire.stack, &wire.output).recorded() else { continue };
            if let Some(provenance) = &mut blueprint.provenance {
                provenance.wires.insert(parameter.clone(), name.clone());
            }
            blueprint.imports.insert(name);
        }
        let flagged = latest.map(|target| Blueprint::stored_flagged_tags(&target.blueprint)).transpose()?.flatten();
        let of_flags = self.tags.of_flags(latest.map_or(&Tags::new(), |target| &target.tags), flagged.as_ref());
        let tags: Tags = self.tags.settings.clone().into_iter().chain(of_flags.clone()).collect();
        blueprint.flagged_tags = (!tags.is_empty()).then(|| of_flags.into_keys().collect());
        let looked_up = notes.into_inner().unwrap_or_else(PoisonError::into_inner);
        blueprint.import_digests = looked_up.import_digests();
        Ok(Goal { looked_up, ..Goal::new(kind, blueprint, tags) })
    }
}
