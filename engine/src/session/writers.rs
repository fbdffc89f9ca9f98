//! Which resources may write the parameter or the secret that a dynamic reference names.

use crate::template::{Blueprint, Node};
use crate::value::{is_custom, wildcard};

const SECRET: &str = "AWS::SecretsManager::Secret";
/// Nothing that a template deploys writes below these paths.
const RESERVED: [&str; 2] = ["aws/", "cdk-bootstrap/"];
/// What Secrets Manager adds to a name in an ARN: a hyphen and six characters.
const SUFFIX_LENGTH: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Store {
    Parameters,
    Secrets,
}

/// A parameter or a secret.
pub(super) struct Entry<'a> {
    store: Store,
    /// One, or two for an ARN whose end may or may not be a suffix.
    names: Vec<&'a str>,
}

#[derive(Clone, Debug)]
pub(crate) enum Writer {
    /// In `name`, `*` stands for what is not known.
    Declared { store: Store, name: String },
    /// A custom resource, with the texts in its properties. It may write anything, in any region.
    Handler(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Chance {
    None,
    /// A handler that is not told the name.
    Slight,
    Real,
}

impl<'a> Entry<'a> {
    /// `reference` is the text between `{{resolve:` and `}}`.
    pub fn of(reference: &'a str) -> Self {
        let (service, id) = reference.split_once(':').unwrap_or_default();
        Self::new(if service == "secretsmanager" { Store::Secrets } else { Store::Parameters }, id)
    }

    /// `id` is a name or an ARN, which a key or a version may follow.
    pub fn new(store: Store, id: &'a str) -> Self {
        let names = match (store, &id.split(':').collect::<Vec<_>>()[..]) {
            (Store::Secrets, ["arn", _, _, _, _, _, name, ..]) => {
                [Some(*name), name.get(..name.len().saturating_sub(SUFFIX_LENGTH))].into_iter().flatten().collect()
            }
            (Store::Parameters, ["arn", _, _, _, _, path, ..]) => vec![path.strip_prefix("parameter").unwrap_or(path)],
            (_, parts) => parts.iter().take(1).copied().collect(),
        };
        let names = names.into_iter().map(|name: &str| name.trim_start_matches('/'));
        Self { store, names: names.filter(|name| !name.is_empty()).collect() }
    }
}

impl Writer {
    /// `reference_of` gives the `Ref` of a resource that is to go on serving.
    pub fn of(blueprint: &Blueprint, id: &str, reference_of: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        // What is deferred may be anything.
        let Some(definition) = blueprint.resources.get(id) else { return Some(Self::Handler(Vec::new())) };
        let properties = &definition.properties;
        let store = match definition.type_name.as_str() {
            "AWS::SSM::Parameter" => Store::Parameters,
            SECRET => Store::Secrets,
            "AWS::SecretsManager::SecretTargetAttachment" | "AWS::SecretsManager::RotationSchedule" => {
                let target = properties.get("SecretId")?;
                let is_secret = |id: &String| blueprint.resources.get(id).is_some_and(|it| it.type_name == SECRET);
                return match target.references().into_iter().map(|it| it.resource).find(is_secret) {
                    Some(secret) => Self::of(blueprint, &secret, reference_of),
                    None => Some(Self::declared(Store::Secrets, target.scalar().unwrap_or("*"))),
                };
            }
            other if is_custom(other) => {
                let texts = properties.descendants().flat_map(|node| node.keys().chain(node.scalar()));
                return Some(Self::Handler(texts.map(str::to_owned).collect()));
            }
            _ => return None,
        };
        // Nothing can spell out a name that has yet to be generated.
        let name = properties.get("Name").map(Node::pattern).or_else(|| reference_of(id))?;
        Some(Self::declared(store, &name))
    }

    fn declared(store: Store, id: &str) -> Self {
        Self::Declared { store, name: Entry::new(store, id).names.pop().unwrap_or("*").to_owned() }
    }

    pub fn is_handler(&self) -> bool {
        matches!(self, Self::Handler(_))
    }

    pub(super) fn chance(&self, entry: &Entry<'_>) -> Chance {
        let mut names = entry.names.iter();
        let is_reserved = |name: &&str| RESERVED.iter().any(|path| name.starts_with(path));
        match self {
            Self::Declared { store, name } if *store == entry.store => {
                // A gap at the start may stand for the slash that the entry has lost.
                let fits = |own: &&str| wildcard::fits(name, own) || wildcard::fits(name, &format!("/{own}"));
                if names.any(fits) { Chance::Real } else { Chance::None }
            }
            Self::Declared { .. } => Chance::None,
            Self::Handler(_) if entry.store == Store::Parameters && names.clone().any(is_reserved) => Chance::None,
            Self::Handler(texts) if names.any(|name| texts.iter().any(|text| text.contains(name))) => Chance::Real,
            Self::Handler(_) => Chance::Slight,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_writes_only_what_has_its_name_in_any_spelling() {
        let arn = "arn:aws:secretsmanager:eu-west-1:1:secret:db-AbCdEf";
        for (store, declared, reference, expected) in [
            (Store::Parameters, "/app/a", "ssm:/app/a:3", Chance::Real),
            (Store::Parameters, "a", "ssm-secure:arn:aws:ssm:eu-west-1:1:parameter/a", Chance::Real),
            (Store::Parameters, "*/a", "ssm:/a", Chance::Real),
            (Store::Parameters, "/app/*", "ssm:/other/a", Chance::None),
            (Store::Parameters, "db", "secretsmanager:db", Chance::None),
            (Store::Secrets, "db", &format!("secretsmanager:{arn}:SecretString:password"), Chance::Real),
            (Store::Secrets, arn, "secretsmanager:db:SecretString", Chance::Real),
            (Store::Secrets, "db2", "secretsmanager:db", Chance::None),
        ] {
            assert_eq!(Writer::declared(store, declared).chance(&Entry::of(reference)), expected, "{reference}");
        }
    }

    #[test]
    fn a_handler_may_write_anything_that_is_not_reserved() {
        let handler = Writer::Handler(vec!["/cdk/exports/b/url".to_owned()]);
        let chances = ["ssm:/cdk/exports/b/url", "secretsmanager:db", "ssm:/aws/service/ami"];
        let chances = chances.map(|reference| handler.chance(&Entry::of(reference)));
        assert_eq!(chances, [Chance::Real, Chance::Slight, Chance::None]);
    }
}
