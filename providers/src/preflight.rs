//! The secrets and parameters that a resource's settings name, and whether they are there. No value is ever read.

mod advice;

use std::collections::{BTreeMap, BTreeSet};

use backstay_engine::provider::{Declared, Environment, FailureKind, Missing};
use backstay_engine::value::marker;
use futures::{StreamExt, future, stream};
use serde_json::{Value, json};

use crate::client::Client;
pub(crate) use advice::explain_missing;

/// A filter takes 50 names, and a parameter may be asked for under two.
const BATCH: usize = 25;
const AT_ONCE: usize = 8;

/// Where a type names what it needs, and whether a bare name there is a parameter's. `*` is any item or entry.
const PLACES: &[(&str, &str, bool)] = &[
    ("AWS::ECS::TaskDefinition", "ContainerDefinitions.*.Secrets.*.ValueFrom", true),
    ("AWS::ECS::TaskDefinition", "ContainerDefinitions.*.LogConfiguration.SecretOptions.*.ValueFrom", true),
    ("AWS::ECS::TaskDefinition", "ContainerDefinitions.*.RepositoryCredentials.CredentialsParameter", false),
    ("AWS::Lambda::Function", "Environment.Variables.*", false),
    ("AWS::Lambda::EventSourceMapping", "SourceAccessConfigurations.*.URI", false),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prerequisite {
    Secret { region: String, arn: String },
    Parameter { region: String, account: String, name: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Missing,
    ScheduledForDeletion,
    /// It may well be there. This is why that could not be found out.
    Unchecked(String),
}

impl Prerequisite {
    /// Without the JSON key, stage or version that may follow the name.
    fn parse(text: &str, may_be_bare: bool, home: &Environment) -> Option<Self> {
        let parameter = |region: &str, account: &str, name: &str| Self::Parameter {
            region: region.to_owned(),
            account: account.to_owned(),
            name: name.to_owned(),
        };
        match text.split(':').collect::<Vec<_>>()[..] {
            // A pattern, or the path above some parameters, names no one thing.
            _ if text.is_empty() || text.contains('*') || text.ends_with('/') || marker::is_marker(text) => None,
            ["arn", partition, "secretsmanager", region, account, "secret", name, ..] => Some(Self::Secret {
                region: region.to_owned(),
                arn: format!("arn:{partition}:secretsmanager:{region}:{account}:secret:{name}"),
            }),
            ["arn", _, "ssm", region, account, resource, ..] => {
                let name = resource.strip_prefix("parameter/")?;
                Some(parameter(region, account, &if name.contains('/') { format!("/{name}") } else { name.to_owned() }))
            }
            [name, ..] if may_be_bare && name != "arn" => Some(parameter(&home.region, &home.account, name)),
            _ => None,
        }
    }

    /// The name that a resource declares for itself, if it is of this kind.
    fn name_in<'a>(&self, (resource_type, properties): &Declared<'a>) -> Option<&'a str> {
        let own = match self {
            Self::Secret { .. } => "AWS::SecretsManager::Secret",
            Self::Parameter { .. } => "AWS::SSM::Parameter",
        };
        properties.get("Name").filter(|_| *resource_type == own)?.as_str()
    }

    /// A new secret gets a new suffix, so only an ARN without one can name it ahead of time.
    fn is_called(&self, declared: &str) -> bool {
        match self {
            Self::Secret { arn, .. } => arn.rsplit(':').next() == Some(declared),
            Self::Parameter { name, .. } => spellings(name).iter().any(|name| name == declared),
        }
    }
}

pub(crate) async fn lacks(
    client: &Client,
    home: &Environment,
    users: &[Declared<'_>],
    created: &[Declared<'_>],
) -> Vec<(usize, String, Missing)> {
    let promised = |needed: &Prerequisite| created.iter().filter_map(|each| needed.name_in(each)).collect::<Vec<_>>();
    let mut named = Vec::new();
    for (user, (resource_type, properties)) in users.iter().enumerate() {
        if PLACES.iter().any(|place| place.0 == *resource_type) {
            let found = named_by(resource_type, &Value::Object((*properties).clone()), home).into_iter();
            named.extend(found.map(|(path, needed)| (user, path, needed)));
        }
    }
    named.retain(|(.., needed)| !promised(needed).iter().any(|name| needed.is_called(name)));
    let findings = check(client, home, &named.iter().map(|(.., needed)| needed.clone()).collect()).await;
    let lack = |(user, path, needed): (usize, String, Prerequisite)| {
        let lack = match findings.get(&needed)? {
            Finding::Missing if promised(&needed).contains(&marker::UNKNOWN) => needed.lack(&Finding::Unchecked(
                "it is not there now, but this command creates one whose name is not known yet".to_owned(),
            )),
            finding => needed.lack(finding),
        };
        Some((user, path, lack))
    };
    named.into_iter().filter_map(lack).collect()
}

/// What the evaluated `properties` of a resource name, each with its property path.
pub fn named_by(resource_type: &str, properties: &Value, home: &Environment) -> Vec<(String, Prerequisite)> {
    let mut named = Vec::new();
    for (_, pattern, may_be_bare) in PLACES.iter().filter(|place| place.0 == resource_type) {
        let mut found = vec![(String::new(), properties)];
        for key in pattern.split('.') {
            found = found.iter().flat_map(|(path, value)| children(path, value, key)).collect();
        }
        let parse = |value: &Value| Prerequisite::parse(value.as_str()?, *may_be_bare, home);
        named.extend(found.into_iter().filter_map(|(path, value)| Some((path, parse(value)?))));
    }
    named
}

/// Whether a resource whose properties hold these keys, at any depth, may name a prerequisite.
pub(crate) fn may_name(resource_type: &str, keys: &[&str]) -> bool {
    let is_set = |pattern: &str| pattern.split('.').all(|key| key == "*" || keys.contains(&key));
    PLACES.iter().any(|(type_name, pattern, _)| *type_name == resource_type && is_set(pattern))
}

fn children<'a>(path: &str, value: &'a Value, key: &str) -> Vec<(String, &'a Value)> {
    let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match (key, value) {
        ("*", Value::Array(items)) => {
            items.iter().enumerate().map(|(at, item)| (format!("{path}[{at}]"), item)).collect()
        }
        ("*", Value::Object(entries)) => entries.iter().map(|(name, entry)| (below(name), entry)).collect(),
        _ => value.get(key).map(|child| (below(key), child)).into_iter().collect(),
    }
}

/// Everything that is wrong with `needed`, at once.
pub async fn check(
    client: &Client,
    home: &Environment,
    needed: &BTreeSet<Prerequisite>,
) -> BTreeMap<Prerequisite, Finding> {
    let (mut findings, mut secrets, mut parameters) = (BTreeMap::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for each in needed {
        match each {
            Prerequisite::Secret { region, arn } => {
                secrets.push(async move { Some((each.clone(), check_secret(&client.in_region(region), arn).await?)) });
            }
            Prerequisite::Parameter { region, account, name } if *account == home.account && !is_public(name) => {
                parameters.entry(region).or_default().push((each, name.as_str()));
            }
            Prerequisite::Parameter { .. } => {
                findings.insert(each.clone(), Finding::Unchecked("it is not this account's own".to_owned()));
            }
        }
    }
    let mut batches = Vec::new();
    for (region, all) in &parameters {
        batches.extend(all.chunks(BATCH).map(|batch| check_parameters(client.in_region(region), batch)));
    }
    let (secrets, parameters) = future::join(
        stream::iter(secrets).buffer_unordered(AT_ONCE).collect::<Vec<_>>(),
        stream::iter(batches).buffer_unordered(AT_ONCE).concat(),
    )
    .await;
    findings.extend(secrets.into_iter().flatten().chain(parameters));
    findings
}

/// What AWS serves under this path is not listed among an account's parameters.
fn is_public(name: &str) -> bool {
    name.starts_with("/aws/")
}

async fn check_secret(client: &Client, arn: &str) -> Option<Finding> {
    match client.call("secretsmanager", "DescribeSecret", json!({"SecretId": arn})).await {
        Ok(reply) => (!reply["DeletedDate"].is_null()).then_some(Finding::ScheduledForDeletion),
        Err(error) if error.kind() == FailureKind::NotFound => Some(Finding::Missing),
        Err(error) => Some(Finding::Unchecked(error.to_string())),
    }
}

async fn check_parameters(client: Client, batch: &[(&Prerequisite, &str)]) -> Vec<(Prerequisite, Finding)> {
    let names: BTreeSet<_> = batch.iter().flat_map(|(_, name)| spellings(name)).collect();
    let input = json!({"ParameterFilters": [{"Key": "Name", "Option": "Equals", "Values": names}], "MaxResults": 50});
    let reply = client.call_all("ssm", "DescribeParameters", input).await;
    let finding = |name: &str| match &reply {
        Ok(reply) => {
            let mut listed = reply["Parameters"].as_array().into_iter().flatten();
            let names = spellings(name);
            (!listed.any(|each| names.iter().any(|name| each["Name"] == *name))).then_some(Finding::Missing)
        }
        Err(error) => Some(Finding::Unchecked(error.to_string())),
    };
    batch.iter().filter_map(|&(each, name)| Some((each.clone(), finding(name)?))).collect()
}

/// `a` and `/a` have the same ARN.
fn spellings(name: &str) -> Vec<String> {
    let bare = name.trim_start_matches('/');
    if bare.contains('/') { vec![name.to_owned()] } else { vec![bare.to_owned(), format!("/{bare}")] }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::SdkConfig;
    use crate::client::{CallError, Tap};

    const SECRET: &str = "arn:aws:secretsmanager:eu-west-1:1:secret:db-AbCdEf";

    #[derive(Default)]
    struct Script(Mutex<Vec<String>>);

    impl Tap for Script {
        fn answer(&self, _: &str, operation: &str, _: &Value) -> Option<Result<Value, CallError>> {
            self.0.lock().unwrap().push(operation.to_owned());
            Some(Ok(match operation {
                "DescribeSecret" => json!({"DeletedDate": "2026-01-01T00:00:00Z"}),
                _ => json!({"Parameters": [{"Name": "/there"}]}),
            }))
        }

        fn hear(&self, _: &str, _: &str, _: &Value, _: &Result<Value, CallError>) {}
    }

    fn home() -> Environment {
        let [account, region, partition, url_suffix] = ["1", "eu-west-1", "aws", "amazonaws.com"].map(str::to_owned);
        Environment { account, region, partition, url_suffix }
    }

    #[test]
    fn a_function_needs_only_the_arns_among_its_variables() {
        let variables = json!({"A": "plain", "B": format!("{SECRET}:password::"), "C": "arn:aws:s3:::b", "D": 1});
        let named = named_by("AWS::Lambda::Function", &json!({"Environment": {"Variables": variables}}), &home());
        let secret = Prerequisite::Secret { region: "eu-west-1".to_owned(), arn: SECRET.to_owned() };
        assert_eq!(named, [("Environment.Variables.B".to_owned(), secret)]);
    }

    #[test]
    fn all_that_a_container_lacks_is_found_with_one_call_for_its_parameters() {
        let sources = [SECRET, "arn:aws:ssm:eu-west-1:1:parameter/there", "/app/gone", "/aws/service/x"];
        let secrets = sources.map(|source| json!({"ValueFrom": source}));
        let task = json!({"ContainerDefinitions": [{"Secrets": secrets}]});
        let named = named_by("AWS::ECS::TaskDefinition", &task, &home());
        let needed = named.iter().map(|(_, each)| each.clone()).collect();
        let script = Arc::new(Script::default());
        let config = SdkConfig::builder().endpoint_url("http://127.0.0.1:0").build();
        let client = Client::new(&config).tapped(script.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let findings = runtime.block_on(check(&client, &home(), &needed));
        let found: Vec<_> = named.iter().map(|(_, each)| findings.get(each).cloned()).collect();
        let foreign = Finding::Unchecked("it is not this account's own".to_owned());
        assert_eq!(found, [Some(Finding::ScheduledForDeletion), None, Some(Finding::Missing), Some(foreign)]);
        let mut calls = script.0.lock().unwrap().clone();
        calls.sort();
        assert_eq!(calls, ["DescribeParameters", "DescribeSecret"]);
    }
}
