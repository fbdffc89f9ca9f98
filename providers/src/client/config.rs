//! The settings that every AWS client of a run shares: region, credentials, timeouts and the connection pool.

use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_async::time::SystemTimeSource;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_runtime::client::identity::IdentityCache;
use aws_smithy_runtime_api::client::identity::SharedIdentityCache;
use aws_smithy_types::retry::RetryConfig;
use aws_smithy_types::timeout::TimeoutConfig;

use super::http;

/// Just over three seconds, when TCP sends its third attempt to connect.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(3100);
/// For a whole exchange, so that a reply which stalls half way ends too.
const REPLY_TIMEOUT: Duration = Duration::from_mins(1);
/// Long enough for a credential process that asks for a touch or a code.
const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(45);

/// With a `local_endpoint`, the credentials are dummies, and the user's AWS and proxy settings are not read.
pub async fn load_config(region: Option<&str>, profile: Option<&str>, local_endpoint: Option<&str>) -> SdkConfig {
    let region = region.map(|name| Region::new(name.to_owned()));
    let mut builder = match local_endpoint {
        Some(endpoint) => local(region, endpoint),
        None => from_environment(region, profile).await,
    }
    .into_builder();
    builder.set_app_name(AppName::new("backstay").ok());
    builder.timeout_config(timeouts()).identity_cache(identity_cache()).build()
}

pub fn in_region(config: &SdkConfig, region: &str) -> SdkConfig {
    config.to_builder().region(Region::new(region.to_owned())).build()
}

/// `config` with the credentials of a role, which are renewed for as long as a run takes.
pub async fn assuming(config: &SdkConfig, role_arn: &str) -> SdkConfig {
    let role =
        aws_config::sts::AssumeRoleProvider::builder(role_arn).session_name("backstay").configure(config).build().await;
    config
        .to_builder()
        .credentials_provider(SharedCredentialsProvider::new(role))
        .identity_cache(identity_cache())
        .build()
}

fn local(region: Option<Region>, endpoint: &str) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(region.unwrap_or(Region::from_static("us-east-1")))
        .endpoint_url(endpoint)
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "local")))
        .http_client(http::client(ProxyConfig::disabled()))
        .retry_config(RetryConfig::standard())
        .sleep_impl(TokioSleep::new())
        .time_source(SystemTimeSource::new())
        .build()
}

async fn from_environment(region: Option<Region>, profile: Option<&str>) -> SdkConfig {
    let http = http::client(ProxyConfig::from_env());
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http.clone());
    if let Some(region) = region {
        loader = loader.region(region);
    }
    let Some(profile) = profile else { return loader.load().await };
    let config = loader.profile_name(profile).load().await;
    // The default chain prefers keys in the environment even to a named profile, and they may be another account's.
    let settings = ProviderConfig::without_region().with_region(config.region().cloned()).with_http_client(http);
    let credentials = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(profile).build();
    config.into_builder().credentials_provider(SharedCredentialsProvider::new(credentials)).build()
}

pub(super) fn timeouts() -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_attempt_timeout(REPLY_TIMEOUT).build()
}

pub(super) fn identity_cache() -> SharedIdentityCache {
    IdentityCache::lazy().load_timeout(CREDENTIALS_TIMEOUT).build()
}
