//! A run of provider cases in a real account, which `scripts/test-on-aws` starts.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use aws_config::SdkConfig;
use backstay_providers::client::{Client, load_config};
use serde_json::{Value, json};

use crate::REGION;

#[derive(Clone, Debug)]
pub struct RealRun {
    pub account: String,
    /// Part of every name that the run makes.
    pub suffix: String,
    /// The suffix, and a number that keeps this test's names apart from those of the others.
    pub ending: String,
    /// How long a write is given to show in reads.
    pub pause: Duration,
    /// A file with a line for each create, written before the call.
    ledger: PathBuf,
}

impl RealRun {
    pub fn from_environment() -> Option<Self> {
        static TESTS: AtomicU32 = AtomicU32::new(1);
        let account = std::env::var("TEST_ON_AWS_ACCOUNT").ok()?;
        let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("no {name}: use scripts/test-on-aws"));
        let suffix = variable("TEST_ON_AWS_SUFFIX");
        assert!(suffix.len() >= 12, "the suffix must tell the run's resources from all others");
        let pause = Duration::from_secs(variable("TEST_ON_AWS_PAUSE").parse().expect("a pause in seconds"));
        let ending = format!("{suffix}-{}", TESTS.fetch_add(1, Ordering::Relaxed));
        Some(Self { account, suffix, ending, pause, ledger: variable("TEST_ON_AWS_LEDGER").into() })
    }

    /// The user's own settings, once STS has confirmed the account.
    pub async fn config(&self) -> SdkConfig {
        let config = load_config(Some(REGION), None, None).await;
        let reply = Client::new(&config).call("sts", "GetCallerIdentity", json!({})).await;
        let identity = reply.unwrap_or_else(|error| panic!("cannot ask STS for the account: {error:?}"));
        let found = identity["Account"].as_str().unwrap_or_default();
        assert!(found == self.account, "the credentials are those of account {found}, not {}", self.account);
        config
    }

    /// Notes a create that is about to be made.
    pub fn note(&self, type_name: &str, properties: &Value) {
        let line = format!("{}\n", json!([type_name, properties]));
        assert!(line.contains(&self.suffix), "a name in a real account must end in <run>: {line}");
        let mut ledger = std::fs::File::options().append(true).open(&self.ledger).expect("the ledger");
        ledger.write_all(line.as_bytes()).expect("a writable ledger");
    }

    /// The type and properties of each create, in order.
    pub fn noted(&self) -> Vec<(String, Value)> {
        let text = std::fs::read_to_string(&self.ledger).expect("the ledger");
        text.lines().map(|line| serde_json::from_str(line).expect("a line of the ledger")).collect()
    }
}
