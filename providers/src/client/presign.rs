//! URLs that let whoever holds them make one call.

use std::time::{Duration, SystemTime};

use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{
    PercentEncodingMode, SignableBody, SignableRequest, SignatureLocation, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::box_error::BoxError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::endpoint::Endpoint;
use super::{CallError, Client, find};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

impl Client {
    /// A URL that takes a `PUT` of any body with any headers. It expires with the credentials, if those do first.
    pub async fn presign_put(&self, bucket: &str, key: &str, life: Duration) -> Result<String, CallError> {
        let refused = |reason: String| CallError::refused("s3", "PutObject", format!("cannot sign a URL: {reason}"));
        let input = json!({"Bucket": bucket, "Key": key});
        let (endpoint, request) = self.prepare(find("s3", "PutObject")?, input, None).map_err(refused)?;
        let url = endpoint.url.origin() + &endpoint.url.join(request.target.split('?').next().unwrap_or_default());
        let query = self.signed_query(&endpoint, &url, life).await.map_err(|error| refused(error.to_string()))?;
        Ok(format!("{url}?{query}"))
    }

    async fn signed_query(&self, endpoint: &Endpoint, url: &str, life: Duration) -> Result<String, BoxError> {
        // Not from the cache, whose credentials may be about to expire.
        let provider = self.config.credentials_provider().ok_or("there are no credentials")?;
        let credentials = provider.provide_credentials().await?;
        // So that the URL itself says when it stops working.
        let left = credentials.expiry().and_then(|expiry| expiry.duration_since(SystemTime::now()).ok());
        let life = left.map_or(life, |left| left.min(life));
        let identity = credentials.into();
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(life);
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        let signer = SigningParams::builder().identity(&identity).time(SystemTime::now()).settings(settings);
        let signer = signer.region(&endpoint.signing_region).name(&endpoint.signing_name).build()?;
        let request = SignableRequest::new("PUT", url, std::iter::empty(), SignableBody::UnsignedPayload)?;
        let outcome = sign(request, &signer.into())?;
        let pairs = outcome.output().params().iter();
        let pairs = pairs.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)));
        Ok(pairs.collect::<Vec<_>>().join("&"))
    }
}
