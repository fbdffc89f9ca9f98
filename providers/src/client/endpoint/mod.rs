//! Where a call goes, and the name and region that it is signed for.

mod functions;
mod partitions;
pub(super) mod rules;

use aws_config::SdkConfig;
use aws_types::service_config::ServiceConfigKey;
use serde_json::{Map, Value};

pub(super) use self::functions::Url;
pub use self::partitions::partition;
use self::rules::RuleSet;
use super::model::Operation;

#[derive(Debug)]
pub(super) struct Endpoint {
    pub url: Url,
    pub signing_name: String,
    pub signing_region: String,
}

pub(super) fn resolve(
    config: &SdkConfig,
    region: &str,
    operation: &Operation,
    input: &Value,
) -> Result<Endpoint, String> {
    let model = operation.model;
    let rules = RuleSet::load(&model.service).ok_or("the service has no endpoint rules")?;
    let found = rules.resolve(&parameters(config, region, operation, input)?)?;
    let url = found["url"].as_str().and_then(Url::parse).ok_or("the endpoint rules gave no valid URL")?;
    let scheme = match found["properties"]["authSchemes"].as_array() {
        Some(schemes) => schemes
            .iter()
            .find(|scheme| scheme["name"] == "sigv4")
            .ok_or("the endpoint needs a kind of signature other than SigV4, which backstay cannot make")?,
        None => &Value::Null,
    };
    let model_name = model.metadata.signing_name.as_ref().unwrap_or(&model.metadata.endpoint_prefix);
    Ok(Endpoint {
        url: with_host_prefix(url, operation, input)?,
        signing_name: scheme["signingName"].as_str().unwrap_or(model_name).to_owned(),
        signing_region: scheme["signingRegion"].as_str().unwrap_or(region).to_owned(),
    })
}

fn parameters(
    config: &SdkConfig,
    region: &str,
    operation: &Operation,
    input: &Value,
) -> Result<Map<String, Value>, String> {
    if !functions::is_host_label(region) {
        return Err(format!("`{region}` is not the name of a region. Pass one such as us-east-1 with --region."));
    }
    let custom = custom_url(config, &operation.model.metadata.service_id);
    if let Some(url) = custom.as_ref().filter(|url| Url::parse(url).is_none()) {
        return Err(format!("`{url}` is not a valid endpoint. Set AWS_ENDPOINT_URL to an http:// or https:// URL."));
    }
    let mut parameters = Map::new();
    let mut set = |name: &str, value: Value| parameters.insert(name.to_owned(), value);
    set("Region", region.into());
    set("UseFIPS", config.use_fips().into());
    set("UseDualStack", config.use_dual_stack().into());
    // A custom host seldom has a DNS name for every bucket.
    set("ForcePathStyle", custom.is_some().into());
    set("Endpoint", custom.into());
    set("DisableS3ExpressSessionAuth", true.into());
    for member in operation.input.members() {
        if let (Some(parameter), Some(value)) = (&member.traits.context_param, input.get(&member.name)) {
            set(&parameter.name, value.clone());
        }
    }
    for (name, parameter) in &operation.traits.static_context_params {
        set(name, parameter.value.clone());
    }
    Ok(parameters)
}

/// The precedence of the AWS SDKs: a URL set in code, then the service's own setting, then the general one.
fn custom_url(config: &SdkConfig, service_id: &str) -> Option<String> {
    let configured = || {
        let key = ServiceConfigKey::builder().service_id(service_id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
        config.service_config()?.load_config(key.build().ok()?)
    };
    let for_service = if config.get_origin("endpoint_url").is_client_config() { None } else { configured() };
    for_service.filter(|url| !url.is_empty()).or_else(|| config.endpoint_url().map(str::to_owned))
}

/// Some operations have a host of their own. An address or `localhost` has no names below it.
pub(super) fn with_host_prefix(mut url: Url, operation: &Operation, input: &Value) -> Result<Url, String> {
    let Some(endpoint) = operation.traits.endpoint.as_ref().filter(|_| !url.is_ip() && url.host() != "localhost")
    else {
        return Ok(url);
    };
    let mut prefix = endpoint.host_prefix.clone();
    for member in operation.input.members().iter().filter(|member| member.traits.host_label) {
        let label = input.get(&member.name).and_then(Value::as_str).filter(|label| functions::is_host_label(label));
        let label = label.ok_or_else(|| format!("input.{} must be valid as part of a host name", member.name))?;
        prefix = prefix.replace(&format!("{{{}}}", member.name), label);
    }
    url.authority.insert_str(0, &prefix);
    Ok(url)
}
