//! SAM, expanded by AWS's own translator so that logical ids are those that CloudFormation would give.

mod process;
mod stand_ins;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use serde_json::{Value, json};

use self::stand_ins::StandIns;
use crate::cache::{Cache, Key};
use crate::python::{Program, Say};

const TRANSLATOR: Program = Program { name: "the SAM translator", requirements: include_str!("requirements.txt") };
const SCRIPT: &str = include_str!("translate.py");
static COMMAND: LazyLock<String> = LazyLock::new(|| format!("{} {:?}", std::process::id(), SystemTime::now()));

/// Each error has the logical id that it is about, if there is one.
pub type Translation = Result<Value, Vec<(Option<String>, String)>>;

pub fn is_installed(cache: &Path) -> bool {
    TRANSLATOR.is_installed(&cache.join("sam"))
}

/// Starts the translator for a template whose text is new to this machine, since its expansion will not be cached.
pub fn expect(cache: &Path, template: &[u8], region: &str) {
    let (seen, key) = (Cache::within(cache, "sam-templates"), key(region, &String::from_utf8_lossy(template)));
    if let Some(python) = TRANSLATOR.installed(&cache.join("sam")).filter(|_| !seen.has(&key)) {
        process::start_ahead(&python, region);
        seen.put(&key, b"");
    }
}

/// The request and its result are written to `cache`, so neither may hold a secret. Only a miss needs Python.
pub async fn translate(
    cache: &Path,
    template: &Value,
    parameters: &BTreeMap<String, String>,
    region: &str,
    say: Say<'_>,
) -> Translation {
    let mut template = template.clone();
    let stand_ins = StandIns::put_into(&mut template);
    let request = json!({"template": template, "parameters": parameters}).to_string();
    let mut expanded = expand(cache, &request, region, say).await?;
    stand_ins.take_out_of(&mut expanded);
    Ok(expanded)
}

async fn expand(cache: &Path, request: &str, region: &str, say: Say<'_>) -> Translation {
    let expansions = Cache::within(cache, "sam-expansions");
    // The translator then names the API's deployment after the time, so the expansion holds for this command alone.
    let command = request.contains("\"AlwaysDeploy\"").then(|| COMMAND.as_str());
    let key = key(region, &[request, command.unwrap_or_default()].concat());
    if let Some(expanded) = expansions.get(&key).and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        return Ok(expanded);
    }
    let general = |message: String| vec![(None, message)];
    let python = TRANSLATOR.python(&cache.join("sam"), say).await.map_err(|error| general(error.to_string()))?;
    let ran = process::run(&python, request, region).await;
    let expanded = ran.map_err(|error| general(format!("the SAM translator failed: {error}")))??;
    expansions.put(&key, expanded.to_string().as_bytes());
    Ok(expanded)
}

fn key(region: &str, text: &str) -> Key {
    Key::of(&[TRANSLATOR.requirements, SCRIPT, region, text].join("\0"))
}
