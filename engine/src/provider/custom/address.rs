//! Where a custom resource's requests go, and how long their answers may take.

use std::time::Duration;

use backstay_journal::Properties;
use serde_json::Value;

use crate::value::{SERVICE_TOKEN, marker};

const SERVICE_TIMEOUT: &str = "ServiceTimeout";
const LONGEST_TIMEOUT: u64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Function,
    Topic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub arn: String,
    pub region: String,
    pub channel: Channel,
    pub timeout: Duration,
}

impl Address {
    pub fn of(properties: &Properties) -> Result<Self, String> {
        let arn = properties.get(SERVICE_TOKEN).and_then(Value::as_str).unwrap_or_default();
        let (channel, region) = channel(arn)?;
        let timeout = timeout(properties.get(SERVICE_TIMEOUT))?;
        Ok(Self { arn: arn.to_owned(), region: region.to_owned(), channel, timeout })
    }

    /// Checks as much as is known when planning.
    pub(crate) fn check(properties: &Properties) -> Result<(), String> {
        let known = |name| properties.get(name).filter(|value| !value.as_str().is_some_and(marker::is_marker));
        timeout(known(SERVICE_TIMEOUT))?;
        known(SERVICE_TOKEN).map_or(Ok(()), |arn| channel(arn.as_str().unwrap_or_default()).map(drop))
    }
}

fn channel(arn: &str) -> Result<(Channel, &str), String> {
    match arn.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "lambda", region, _, "function", _, ..] => Ok((Channel::Function, region)),
        ["arn", _, "sns", region, _, _] => Ok((Channel::Topic, region)),
        _ => Err(format!("its {SERVICE_TOKEN} must be the ARN of a Lambda function or an SNS topic, not `{arn}`")),
    }
}

fn timeout(written: Option<&Value>) -> Result<Duration, String> {
    let seconds = written.map_or(Some(LONGEST_TIMEOUT), |written| written.as_str()?.parse().ok());
    (seconds.filter(|seconds| (1..=LONGEST_TIMEOUT).contains(seconds)).map(Duration::from_secs))
        .ok_or_else(|| format!("its {SERVICE_TIMEOUT} must be a whole number of seconds from 1 to {LONGEST_TIMEOUT}"))
}
