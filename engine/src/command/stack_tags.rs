//! A stack's tags from run to run. Those of its settings follow the settings, and those of flags are remembered.

use std::collections::BTreeSet;

use backstay_journal::Tags;

/// The tags that one command has for a stack.
#[derive(Clone, Debug, Default)]
pub struct StackTags {
    /// From settings files, or from the CDK app.
    pub settings: Tags,
    /// They beat those, and replace all that flags gave earlier. `None` keeps those.
    pub flags: Option<Tags>,
}

impl StackTags {
    /// The tags that flags give, or have given. `flagged` has the keys of those among the `last` tags. Where it was not
    /// recorded, all that the settings lack count, so that none is lost.
    pub(crate) fn of_flags(&self, last: &Tags, flagged: Option<&BTreeSet<String>>) -> Tags {
        self.flags.clone().unwrap_or_else(|| {
            let mut kept = last.clone();
            kept.retain(|key, _| flagged.map_or(!self.settings.contains_key(key), |flagged| flagged.contains(key)));
            kept
        })
    }
}

impl From<Tags> for StackTags {
    fn from(settings: Tags) -> Self {
        Self { settings, flags: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(pairs: &[(&str, &str)]) -> Tags {
        pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn a_tag_of_unknown_origin_stays_unless_the_settings_have_it() {
        let now = StackTags::from(tags(&[("tier", "new")]));
        assert_eq!(now.of_flags(&tags(&[("team", "web"), ("tier", "old")]), None), tags(&[("team", "web")]));
    }
}
