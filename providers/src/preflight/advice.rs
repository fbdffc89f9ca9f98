//! Says what is lacking, and which command puts it right.

use std::collections::BTreeSet;

use backstay_engine::provider::{Environment, Missing};
use backstay_engine::value::shell_word;

use super::{Finding, Prerequisite, check};
use crate::client::Client;
use crate::secrets::after_name;

impl Prerequisite {
    pub(super) fn lack(&self, finding: &Finding) -> Missing {
        let (subject, name) = match self {
            Self::Secret { arn, .. } => (format!("the secret `{arn}`"), arn),
            Self::Parameter { name, .. } => (format!("the SSM parameter `{name}`"), name),
        };
        let aws = |call: &str, name: &str, rest: &str| {
            format!("`aws {call} {}{rest} --region {}`", shell_word(name), shell_word(self.region()))
        };
        let (problem, fix) = match (finding, self) {
            (Finding::Missing, Self::Secret { .. }) => {
                let bare = name.rsplit(':').next().unwrap_or(name);
                let create = |name| aws("secretsmanager create-secret --name", name, " --secret-string VALUE");
                let fix = match without_suffix(bare).filter(|_| bare != name) {
                    Some(stem) => format!("create it with {}, and use its new ARN", create(stem)),
                    None => format!("create it with {}", create(bare)),
                };
                ("does not exist".to_owned(), fix)
            }
            (Finding::Missing, Self::Parameter { .. }) => ("does not exist".to_owned(), self.put("SecureString")),
            (Finding::ScheduledForDeletion, _) => {
                let restore = aws("secretsmanager restore-secret --secret-id", name, "");
                ("is scheduled for deletion".to_owned(), format!("restore it with {restore}"))
            }
            (Finding::Unchecked(why), _) => {
                let call = match self {
                    Self::Secret { .. } => "secretsmanager describe-secret --secret-id",
                    Self::Parameter { .. } => "ssm get-parameter --name",
                };
                (format!("could not be checked: {why}"), format!("check it with {}", aws(call, name, "")))
            }
        };
        Missing { subject, problem, is_certain: !matches!(finding, Finding::Unchecked(_)), fix: Some(fix) }
    }

    fn region(&self) -> &str {
        let (Self::Secret { region, .. } | Self::Parameter { region, .. }) = self;
        region
    }

    fn name(&self) -> &str {
        let (Self::Secret { arn: name, .. } | Self::Parameter { name, .. }) = self;
        name
    }

    fn put(&self, kind: &str) -> String {
        let (name, region) = (shell_word(self.name()), shell_word(self.region()));
        format!("create it with `aws ssm put-parameter --name {name} --type {kind} --value VALUE --region {region}`")
    }
}

/// Secrets Manager ends an ARN with a hyphen and six random characters. Six small letters are more likely a word.
fn without_suffix(name: &str) -> Option<&str> {
    let (stem, suffix) = name.rsplit_once('-')?;
    (suffix.len() == 6 && !suffix.bytes().all(|each| each.is_ascii_lowercase())).then_some(stem)
}

/// A read says "not found" alike of what never was, of a secret that is being deleted and of a version that is gone.
pub(crate) async fn explain_missing(client: &Client, home: &Environment, reference: &str) -> Option<Missing> {
    let (service, selector) = reference.split_once(':')?;
    let is_secret = service == "secretsmanager";
    let (name, rest) = after_name(selector, if is_secret { 7 } else { 6 });
    let needed = match Prerequisite::parse(name, !is_secret, home) {
        None if is_secret => Prerequisite::Secret { region: home.region.clone(), arn: name.to_owned() },
        parsed => parsed?,
    };
    let finding = if is_secret || !rest.is_empty() {
        check(client, home, &BTreeSet::from([needed.clone()])).await.remove(&needed)
    } else {
        Some(Finding::Missing)
    };
    let missing = needed.lack(&Finding::Missing);
    Some(match finding {
        Some(Finding::ScheduledForDeletion) => needed.lack(&Finding::ScheduledForDeletion),
        Some(_) if service == "ssm" => Missing { fix: Some(needed.put("String")), ..missing },
        Some(_) => missing,
        None => {
            let list = if is_secret {
                "secretsmanager list-secret-version-ids --secret-id"
            } else {
                "ssm get-parameter-history --name"
            };
            let fix = format!(
                "list its versions with `aws {list} {} --region {}`",
                shell_word(name),
                shell_word(needed.region())
            );
            Missing { problem: "does not exist in that version".to_owned(), fix: Some(fix), ..missing }
        }
    })
}
