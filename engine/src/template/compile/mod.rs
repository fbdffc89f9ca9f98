//! From a template and its inputs to a blueprint.

mod bind;
mod fold;
mod scope;

use std::collections::BTreeMap;

use super::{Blueprint, Imports, Template};
use crate::diagnostic::Diagnostic;
use crate::provider::Cloud;
use crate::secret::Vault;
pub(super) use fold::policy;
pub(super) use scope::PSEUDO_PARAMETERS;
use scope::Stack;

/// Each region that `Fn::GetAZs` names can cost one more pass over the template.
const MAX_REGIONS: usize = 64;

pub struct Inputs<'a> {
    pub stack_name: &'a str,
    pub stack_id: &'a str,
    /// The parameters given for this run.
    pub given: &'a BTreeMap<String, String>,
    /// [`Blueprint::parameters`] of the last run.
    pub remembered: &'a BTreeMap<String, String>,
    pub cloud: &'a dyn Cloud,
    pub vault: &'a Vault,
    pub imports: &'a dyn Imports,
}

impl Template {
    /// Folds parameters, pseudo parameters, rules, mappings and conditions away, and refuses by name what backstay
    /// cannot do. It repeats the checks of [`validate`](Self::validate) that need no schema.
    pub async fn compile(&self, inputs: &Inputs<'_>) -> Result<Blueprint, Vec<Diagnostic>> {
        self.expand(inputs).await?.fold(inputs).await
    }

    async fn fold(&self, inputs: &Inputs<'_>) -> Result<Blueprint, Vec<Diagnostic>> {
        all_clear(self.expansions())?;
        all_clear(self.structural_errors())?;
        let bound = bind::parameters(self, inputs).await?;
        // Evaluation cannot wait for the cloud. It notes the regions whose zones it lacked, and runs again.
        let mut zones = BTreeMap::new();
        loop {
            let (folded, lacking) = {
                let stack = Stack::new(self, inputs, &bound.values, &zones);
                (fold::blueprint(&stack), stack.lacking.take())
            };
            if lacking.is_empty() {
                return folded.map(|blueprint| Blueprint { parameters: bound.given, ..blueprint });
            }
            if zones.len() + lacking.len() > MAX_REGIONS {
                return Err(vec![Diagnostic::general(format!("Fn::GetAZs names more than {MAX_REGIONS} regions"))]);
            }
            for region in lacking {
                let listed = inputs.cloud.availability_zones(&region).await.map_err(|failure| {
                    vec![Diagnostic::general(format!("cannot list the zones of `{region}` for Fn::GetAZs: {failure}"))]
                })?;
                zones.insert(region, listed);
            }
        }
    }
}

fn all_clear(mut errors: Vec<Diagnostic>) -> Result<(), Vec<Diagnostic>> {
    errors.truncate(super::limits::MAX_DIAGNOSTICS);
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
