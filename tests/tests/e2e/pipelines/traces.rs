//! Traces, as a collector on loopback gets them.

use std::sync::{Arc, Mutex};

use backstay_tests::http::{Request, Response, Server};
use serde_json::{Value, json};

use super::{SECRET, lab, refuse_second, run_with};

#[tokio::test]
async fn a_run_its_resources_and_their_calls_are_one_trace_without_the_secret() {
    let (lab, requests) = (lab().await, Arc::new(Mutex::new(Vec::<Request>::new())));
    let heard = requests.clone();
    let collector = Server::start(move |request| {
        heard.lock().unwrap().push(request.clone());
        Some(Response::json(200, &json!({})))
    });
    refuse_second(&lab);
    let (trace, caller) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.endpoint()),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20dummy"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "120000"),
        ("OTEL_SERVICE_NAME", "shop"),
        ("TRACEPARENT", &format!("00-{trace}-{caller}-01")),
    ];
    run_with(&lab, &["plan", "--offline"], &variables).await.succeeds();
    assert!(requests.lock().unwrap().is_empty());
    run_with(&lab, &["deploy", "-p", &format!("Secret={SECRET}")], &variables).await.exits(1);

    let mut spans = Vec::new();
    for request in requests.lock().unwrap().iter() {
        assert_eq!([&*request.method, &request.target], ["POST", "/v1/traces"]);
        let headers = ["authorization", "content-type"].map(|name| request.header(name).unwrap());
        assert_eq!(headers, ["Bearer dummy", "application/json"]);
        assert!(!request.text().contains(SECRET));
        let batch = &request.json()["resourceSpans"][0];
        assert_eq!(batch["resource"]["attributes"], json!([{"key": "service.name", "value": {"stringValue": "shop"}}]));
        spans.extend(batch["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    }
    let child = |parent: &Value, name: &str| {
        let found = spans.iter().find(|span| span["parentSpanId"] == parent["spanId"] && span["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {}", json!(spans)))
    };
    let run = child(&json!({"spanId": caller}), "backstay deploy");
    let (first, second) = (child(run, "create First"), child(run, "create Second"));
    assert_eq!([&first["status"], &child(first, "ssm.PutParameter")["status"]], [&json!({}); 2]);
    assert_eq!(child(second, "ssm.PutParameter")["status"], json!({"code": 2, "message": "ValidationException"}));
    assert_eq!([&run["status"]["code"], &second["status"]["code"]], [2, 2]);
    child(child(run, "delete First"), "ssm.DeleteParameter");
    assert!(spans.iter().all(|span| span["traceId"] == trace));
    assert_eq!(spans.iter().filter(|span| span["kind"] == 3).count(), lab.proxy.names().len());
}

#[tokio::test]
async fn a_collector_that_refuses_hangs_up_or_never_answers_costs_one_warning() {
    let lab = lab().await;
    let refusing = Server::start(|_| Some(Response::json(503, &json!({}))));
    let hanging_up = Server::start(|_| None);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoints = [refusing.endpoint(), hanging_up.endpoint(), format!("http://{}", silent.local_addr().unwrap())];
    for (round, endpoint) in endpoints.iter().enumerate() {
        let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &**endpoint), ("OTEL_BSP_SCHEDULE_DELAY", "10")];
        let run = run_with(&lab, &["deploy", "--json", "-p", &format!("Text={round}")], &variables).await.succeeds();
        assert_eq!(run.output("Text"), round.to_string());
        assert_eq!(run.stderr.matches("the trace is incomplete").count(), 1, "{run}");
    }
}
