//! Where spans go, by the standard `OTEL_*` variables, and sending them there as JSON over HTTP.

use std::time::Duration;

use backstay_providers::web::Page;
use serde_json::{Value, json};

use super::spans::attribute;

/// The standard's ten seconds would be too long for a command to linger.
const TIMEOUT: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_secs(5);
const BATCH: usize = 512;

#[derive(Debug, PartialEq, Eq)]
pub struct Settings {
    url: String,
    headers: Vec<(String, String)>,
    resource: Vec<(String, String)>,
    pub timeout: Duration,
    pub interval: Duration,
    /// The trace and the span in `TRACEPARENT`.
    pub caller: Option<(String, String)>,
}

impl Settings {
    /// `None` if no traces are wanted. An error shows no value, since a URL or a header can hold a token.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, String> {
        let own = |name: &str| variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"));
        let shared = |name: &str| variable(&format!("OTEL_EXPORTER_OTLP_{name}"));
        let option = |name: &str| own(name).or_else(|| shared(name));
        let (caller, is_sampled) = variable("TRACEPARENT").as_deref().and_then(traceparent).unzip();
        let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable("OTEL_TRACES_EXPORTER").is_some_and(|list| !list.split(',').any(|name| name.trim() == "otlp"))
            || is_sampled == Some(false);
        let base = || Some(format!("{}/v1/traces", shared("ENDPOINT")?.trim_end_matches('/')));
        let Some(url) = own("ENDPOINT").or_else(base).filter(|_| !is_off) else { return Ok(None) };
        if option("PROTOCOL").is_some_and(|protocol| !protocol.starts_with("http/")) {
            return Err("OTEL_EXPORTER_OTLP_PROTOCOL must be http/json or http/protobuf".to_owned());
        }
        let mut resource = pairs("OTEL_RESOURCE_ATTRIBUTES", variable("OTEL_RESOURCE_ATTRIBUTES"))?;
        let named = resource.extract_if(.., |(key, _)| key == "service.name").last().map(|(_, name)| name);
        let name = variable("OTEL_SERVICE_NAME").or(named).unwrap_or_else(|| "backstay".to_owned());
        resource.push(("service.name".to_owned(), name));
        Ok(Some(Self {
            url,
            headers: pairs("OTEL_EXPORTER_OTLP_HEADERS", option("HEADERS"))?,
            resource,
            timeout: milliseconds("OTEL_EXPORTER_OTLP_TIMEOUT", option("TIMEOUT"))?.unwrap_or(TIMEOUT),
            interval: milliseconds("OTEL_BSP_SCHEDULE_DELAY", variable("OTEL_BSP_SCHEDULE_DELAY"))?.unwrap_or(INTERVAL),
            caller,
        }))
    }

    pub fn page(&self) -> Result<Page, String> {
        Page::at(&self.url).ok_or_else(|| "OTEL_EXPORTER_OTLP_ENDPOINT must be an http:// or https:// URL".to_owned())
    }

    pub async fn send(&self, page: &Page, spans: &[Value]) -> Result<(), String> {
        let attributes: Value = self.resource.iter().map(|(key, value)| attribute(key, &json!(value))).collect();
        let scope = json!({"name": "backstay", "version": env!("CARGO_PKG_VERSION")});
        for batch in spans.chunks(BATCH) {
            let spans =
                json!({"resource": {"attributes": attributes}, "scopeSpans": [{"scope": scope, "spans": batch}]});
            let post = page.post(&self.headers, json!({"resourceSpans": [spans]}).to_string());
            match tokio::time::timeout(self.timeout, post).await.map_err(|_| self.silence())?? {
                200..300 => {}
                status => return Err(format!("the collector answered with status {status}")),
            }
        }
        Ok(())
    }

    pub fn silence(&self) -> String {
        format!("the collector did not answer within {} ms", self.timeout.as_millis())
    }
}

fn pairs(name: &str, list: Option<String>) -> Result<Vec<(String, String)>, String> {
    let pair = |item: &str| {
        let (key, value) = item.split_once('=')?;
        let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8().ok()?;
        Some((key.trim().to_owned(), value.into_owned()))
    };
    let list = list.unwrap_or_default();
    let pairs: Option<_> = list.split(',').filter(|item| !item.trim().is_empty()).map(pair).collect();
    pairs.ok_or_else(|| format!("{name} must be a list like key=value,key=value"))
}

fn milliseconds(name: &str, text: Option<String>) -> Result<Option<Duration>, String> {
    let parse = |text: String| match text.trim().parse::<u32>() {
        Ok(count @ 1..) => Ok(Duration::from_millis(count.into())),
        _ => Err(format!("{name} must be a number of milliseconds, above 0")),
    };
    text.map(parse).transpose()
}

/// The two ids, and whether the trace is recorded. W3C Trace Context says to ignore a malformed one.
fn traceparent(text: &str) -> Option<((String, String), bool)> {
    let is_id = |id: &str, length| {
        id.len() == length && id.bytes().all(|byte| byte.is_ascii_hexdigit()) && id.bytes().any(|byte| byte != b'0')
    };
    let ["00", trace, span, flags] = text.trim().split('-').collect::<Vec<_>>()[..] else { return None };
    let is_sampled = u8::from_str_radix(flags, 16).ok()? & 1 == 1;
    (is_id(trace, 32) && is_id(span, 16)).then(|| ((trace.to_owned(), span.to_owned()), is_sampled))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(more: &[(&str, &str)]) -> Result<Option<Settings>, String> {
        let all = [more, &[("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1/")]].concat();
        Settings::read(|name| all.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn only_the_shared_endpoint_gets_a_path() {
        assert_eq!(read(&[]).unwrap().unwrap().url, "http://127.0.0.1:1/v1/traces");
        let own = read(&[("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:2/in")]);
        assert_eq!(own.unwrap().unwrap().url, "http://127.0.0.1:2/in");
    }

    #[test]
    fn each_standard_switch_turns_it_off() {
        let unsampled = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-00";
        for switch in [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none"), ("TRACEPARENT", unsampled)] {
            assert_eq!(read(&[switch]), Ok(None), "{switch:?}");
        }
        assert_eq!(read(&[("TRACEPARENT", "00-0-0-00")]).unwrap().unwrap().caller, None);
    }

    #[test]
    fn a_bad_setting_is_named_and_not_shown() {
        for name in ["HEADERS", "TIMEOUT", "PROTOCOL"].map(|name| format!("OTEL_EXPORTER_OTLP_{name}")) {
            let error = read(&[(&name, "hunter2")]).unwrap_err();
            assert!(error.contains(&name) && !error.contains("hunter2"), "{error}");
        }
    }
}
