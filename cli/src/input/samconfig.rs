//! The SAM CLI's `samconfig.toml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use backstay_engine::value::{Diagnostic, Source};
use serde_json::Value;

use super::built::project_of;
use super::settings;
use crate::exit::Problem;

const FILE: &str = "samconfig.toml";

/// What `sam deploy` would use.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct SamConfig {
    pub stack_name: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    pub parameters: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
    /// Whether the file has the environment that was asked for.
    pub has_environment: bool,
}

impl SamConfig {
    /// From the project that `template`, a file or a folder, belongs to.
    pub fn load(template: &Path, environment: Option<&str>) -> Result<Self, Problem> {
        let file = if template.is_dir() { template.to_owned() } else { project_of(template) }.join(FILE);
        // Beside a CDK app, the file is only there for `sam local`.
        if !file.is_file() || file.with_file_name(super::cdk::PROJECT).exists() {
            return Ok(Self::default());
        }
        Ok(Self::parse(&settings::read(&file)?, environment.unwrap_or("default"))?)
    }

    fn parse(source: &Arc<Source>, environment: &str) -> Result<Self, Diagnostic> {
        let document: Value = settings::parse_toml(source, &["parameter_overrides", "tags"])?;
        let setting = |key: &str| {
            ["deploy", "global"].iter().find_map(|command| document[environment][command]["parameters"].get(key))
        };
        // The values are not quoted, since they may be secrets.
        let wrong =
            |key: &str, rule: &str| Diagnostic::general(format!("{}: `{key}` of [{environment}] {rule}", source.name));
        let text = |key: &str| {
            setting(key)
                .map(|value| value.as_str().map(str::to_owned).ok_or_else(|| wrong(key, "must be text")))
                .transpose()
        };
        let pairs = |key: &str| {
            let read = setting(key).map_or(Some(BTreeMap::new()), pairs);
            read.ok_or_else(|| wrong(key, "must be pairs such as Name=\"a value\", in one string or a list"))
        };
        let checked = |name: String| {
            crate::args::stack_name(&name).map_err(|rule| wrong("stack_name", "is no stack name").with_hint(rule))
        };
        Ok(Self {
            stack_name: text("stack_name")?.map(checked).transpose()?,
            region: text("region")?,
            profile: text("profile")?,
            parameters: pairs("parameter_overrides")?,
            tags: pairs("tags")?,
            has_environment: document.get(environment).is_some(),
        })
    }
}

fn pairs(value: &Value) -> Option<BTreeMap<String, String>> {
    match value {
        Value::Array(items) => {
            Some(items.iter().map(pairs).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        }
        Value::Object(table) => table.iter().map(|(key, value)| Some((key.clone(), settings::text(value)?))).collect(),
        _ => {
            let pair = |word: &String| {
                let long = word.strip_prefix("ParameterKey=").and_then(|rest| rest.split_once(",ParameterValue="));
                long.or_else(|| word.split_once('=')).map(|(key, value)| (key.to_owned(), value.to_owned()))
            };
            words(value.as_str()?)?.iter().map(pair).collect()
        }
    }
}

/// Splits at blanks. A quote counts at the start of a word or a value, and a backslash before a quote or a blank.
pub fn words(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut rest = text.chars().peekable();
    while let Some(each) = rest.next() {
        match each {
            '\\' => word.push(rest.next_if(|next| matches!(next, '"' | '\'' | ' ')).unwrap_or(each)),
            _ if quote == Some(each) => quote = None,
            '"' | '\'' if quote.is_none() && (word.is_empty() || word.ends_with('=')) => quote = Some(each),
            _ if quote.is_none() && each.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(each),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<SamConfig, Diagnostic> {
        SamConfig::parse(&Arc::new(Source::new(FILE, text)), "default")
    }

    #[test]
    fn overrides_are_read_in_each_spelling() {
        let wanted = BTreeMap::from([("A".into(), "x y".into()), ("B".into(), "1,it's=2".into())]);
        for spelling in [
            r#""A=\"x y\" B=1,it's=2""#,
            r#"["A='x y'", "B=1,it's=2"]"#,
            r#"'''ParameterKey=A,ParameterValue=x\ y   "B"="1,it's=2"'''"#,
            r#"{A = "x y", B = [1, "it's=2"]}"#,
        ] {
            let config = parse(&format!("[default.deploy.parameters]\nparameter_overrides = {spelling}")).unwrap();
            assert_eq!(config.parameters, wanted, "{spelling}");
        }
    }

    #[test]
    fn numbers_and_dates_keep_their_spelling() {
        let table = "{A = 3.10, B = 1e3, C = 2026-01-02, D = [0x1F, 1_000, +1, true]}";
        let config = parse(&format!("[default.deploy.parameters]\nparameter_overrides = {table}\ntags = {table}"));
        let config = config.unwrap();
        let values: Vec<_> = config.parameters.values().collect();
        assert_eq!(values, ["3.10", "1e3", "2026-01-02", "0x1F,1_000,+1,true"]);
        assert_eq!(config.tags, config.parameters);
    }

    #[test]
    fn deploy_beats_global_and_other_environments_do_not_count() {
        let text = "version = 0.1\n[default.global.parameters]\nstack_name = 'a'\nregion = 'eu-west-1'\n\
                    [default.deploy.parameters]\nstack_name = 'b'\n[prod.deploy.parameters]\nprofile = 'c'";
        let config = parse(text).unwrap();
        assert_eq!(
            [config.stack_name, config.region, config.profile],
            [Some("b".into()), Some("eu-west-1".into()), None]
        );
    }

    #[test]
    fn a_malformed_override_is_refused_without_its_value() {
        for spelling in ["'A=\"hunter2'", "'A=x hunter2'", "3"] {
            let error = parse(&format!("[default.deploy.parameters]\nparameter_overrides = {spelling}")).unwrap_err();
            assert!(error.message.contains("parameter_overrides") && !error.to_string().contains("hunter2"));
        }
    }
}
