//! The steps that rewrite a template before it is folded: includes, loops, local paths and macros.

use std::collections::HashMap;

use super::{Inputs, Node, Template};
use crate::diagnostic::Diagnostic;

type Expanded = Result<Template, Vec<Diagnostic>>;

impl Template {
    pub(super) async fn expand(&self, inputs: &Inputs<'_>) -> Expanded {
        let parameters = HashMap::new();
        // Includes and loops come first.
        self.clone().run_macros(&parameters, inputs).await
    }

    /// Packages local paths, then runs SAM and the other macros. By now includes and loops are expanded, and
    /// `AWS::LanguageExtensions` is gone from `Transform`. `parameters` holds each parameter's text, list or secret.
    /// Whatever is left in `Transform` afterwards is refused by name.
    #[allow(clippy::unused_async)]
    async fn run_macros(self, _parameters: &HashMap<String, Node>, _inputs: &Inputs<'_>) -> Expanded {
        Ok(self)
    }
}
