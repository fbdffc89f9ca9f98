//! `--timings`, and what `events` and `history` tell of work that was journaled ahead. No duration is judged.

use backstay_tests::http::Response;
use backstay_tests::{Lab, Run};
use serde_json::{Value, json};

use super::{doom, parameter, resource, template, with};

fn chain(names: &[&str]) -> Value {
    let link = |(place, name): (usize, &&str)| {
        let before = &names[place.saturating_sub(1)..place];
        ((*name).to_owned(), with(parameter(&name.to_lowercase(), "1"), "DependsOn", json!(before)))
    };
    template(names.iter().enumerate().map(link).collect())
}

/// Each stretch as its phase and logical id. They must add up, each in itself and all to the whole.
#[track_caller]
fn path(run: &Run) -> Vec<String> {
    let (timings, mut now) = (run.json()["timings"].take(), 0.0);
    let is = |value: &Value, expected: f64| (value.as_f64().unwrap() - expected).abs() < 1e-4;
    let stretches = timings["stacks"][0]["path"].as_array().unwrap();
    for stretch in stretches {
        let parts = stretch["spent"].as_object().map(|parts| parts.values().filter_map(Value::as_f64).sum());
        assert!(is(&stretch["start"], now) && parts.is_none_or(|parts| is(&stretch["seconds"], parts)), "{run}");
        now += stretch["seconds"].as_f64().unwrap();
    }
    assert!(is(&timings["seconds"], now), "{run}");
    let name = |it: &Value| ["phase", "id"].iter().filter_map(|key| it[key].as_str()).collect::<Vec<_>>().join(" ");
    stretches.iter().map(name).collect()
}

#[tokio::test]
async fn the_path_of_a_deploy_and_of_a_destroy_says_where_the_time_went() {
    let (lab, mut template) = (Lab::new().await, chain(&["A", "B"]));
    let stream = resource("Kinesis::Stream", json!({"ShardCount": 1}));
    template["Resources"]["C"] = with(stream, "DependsOn", "B");
    let throttle = Response::json_error(400, "ThrottlingException", "Rate exceeded");
    lab.proxy.on("ssm:PutParameter").times(2).answer(throttle);
    let run = lab.deploy(&template, &["--timings"]).await.succeeds().says("Critical path of lab").says("create B");
    assert_eq!(path(&run), ["start-up", "plan", "apply A", "apply B", "apply C", "commit", "close"]);
    let spent = |place: usize, on| run.json()["timings"]["stacks"][0]["path"][place]["spent"][on].as_f64() > Some(0.0);
    assert_eq!([2, 3, 4].map(|place| spent(place, "calls")), [true; 3]);
    assert_eq!([2, 3, 4].map(|place| spent(place, "readiness")), [false, false, true]);
    assert_eq!([2, 4].map(|place| spent(place, "retries")), [true, false]);

    assert_eq!(path(&lab.deploy(&template, &["--timings"]).await.succeeds()), ["start-up", "plan", "close"]);
    assert!(lab.deploy(&template, &[]).await.succeeds().json().get("timings").is_none());
    lab.deploy(&template, &["--timings", "--dry-run"]).await.exits(2);
    let run = lab.stack(&["destroy", "--yes", "--timings"]).await.succeeds();
    assert_eq!(path(&run), ["start-up", "plan", "commit", "cleanup C", "cleanup B", "cleanup A", "close"]);
}

#[tokio::test]
async fn a_failed_run_tells_only_the_work_that_was_started() {
    let lab = Lab::new().await;
    doom(&lab);
    let run = lab.deploy(chain(&["A", "Doomed", "Never"]), &["--timings", "--no-rollback"]).await.exits(4);
    assert_eq!(path(&run), ["start-up", "plan", "apply A", "apply Doomed", "close"]);
    let events = lab.stack(&["events"]).await.succeeds().json()["events"].take();
    let told = |it: &Value| Some(format!("{} {}", it["event"].as_str()?, it["id"].as_str()?));
    let told: Vec<_> = events.as_array().unwrap().iter().filter_map(told).collect();
    assert_eq!(told, ["create-started A", "create-done A", "create-started Doomed", "create-rejected Doomed"]);
    let changes = lab.stack(&["history"]).await.succeeds().json()["history"][0]["changes"].take();
    assert_eq!(changes, json!([{"id": "A", "action": "create"}, {"id": "Doomed", "action": "create"}]));
    let run = lab.stack(&["rollback", "--timings"]).await.succeeds();
    assert_eq!(path(&run), ["start-up", "plan", "commit", "cleanup A", "close"]);
}
