//! Evaluating what a blueprint left standing, as the resources that it hangs on become known.

use super::evaluate::{Evaluator, Scope};
use super::limits::Budget;
use super::{Node, stored};
use crate::value::{Diagnostic, Span, Vault, marker};

type Lookup<'a> = &'a dyn Fn(&str, Option<&str>) -> Option<serde_json::Value>;

struct Resources<'a>(Lookup<'a>);

impl Scope for Resources<'_> {
    fn reference(&self, name: &str, attribute: Option<&str>, at: &Span) -> Result<Option<Node>, Diagnostic> {
        let known = self.0(name, attribute).filter(|value| !marker::has_unknown(value));
        Ok(known.map(|value| stored::from_stored(&value, at)))
    }
}

impl Node {
    /// `lookup(resource, attribute)` gives a value in stored form, or `None` while it is unknown. A call that hangs
    /// on an unknown value stays a call.
    pub fn resolve(&self, lookup: Lookup<'_>, vault: &Vault) -> Result<Node, Diagnostic> {
        Evaluator { scope: &Resources(lookup), vault, budget: &Budget::new("functions") }.evaluate(self)
    }
}
