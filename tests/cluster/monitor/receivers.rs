//! Tests `--test-notify` against mocks that answer as each service's API is documented to, and `--heartbeat-url`.

use std::process::Command;
use std::time::Duration;

use outlive_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use super::hook::{HookRequest, MockHook, OK};
use crate::cluster::OUTLIVE;

const TOKEN: &str = "Zq8wLm3secret";
const WRONG_TOKEN: &str = "Wr0ngT0kenX";

/// Returns the exit status, and all that the command printed. The command has no cluster.
fn test_notify(hook: &MockHook, path: &str, flags: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(OUTLIVE)
        .args(["monitor", "--test-notify"])
        .args(flags)
        .env("KUBECONFIG", "/dev/null")
        .env("OUTLIVE_NOTIFY_URL", hook.url.replace("/site", path))
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn target(request: &HookRequest) -> &str {
    request.head.strip_prefix("POST ").and_then(|head| head.split(' ').next()).unwrap_or_default()
}

/// Each of these services reads a body as JSON only if its content type says so.
fn json_body(request: &HookRequest) -> Value {
    let is_json = request.head.contains("content-type: application/json");
    if is_json { serde_json::from_str(&request.body).unwrap() } else { Value::Null }
}

fn refusal(status: &str, body: Value) -> String {
    format!("{status}\r\ncontent-type: application/json\r\n\r\n{body}")
}

fn discord(request: &HookRequest) -> String {
    if target(request) != format!("/api/webhooks/7/{TOKEN}?wait=true") {
        refusal("401 Unauthorized", json!({"message": "Invalid Webhook Token", "code": 50027}))
    } else if !json_body(request)["content"].is_string() {
        refusal("400 Bad Request", json!({"message": "Cannot send an empty message", "code": 50006}))
    } else {
        OK.into()
    }
}

fn pushover(request: &HookRequest) -> String {
    let body = json_body(request);
    if target(request) != "/1/messages.json" || body["token"] != TOKEN {
        refusal("400 Bad Request", json!({"errors": ["application token is invalid"], "status": 0}))
    } else if body["user"] != "ada" || !body["message"].is_string() {
        refusal("400 Bad Request", json!({"errors": ["user or message is missing"], "status": 0}))
    } else {
        OK.into()
    }
}

fn gotify(request: &HookRequest) -> String {
    let body = json_body(request);
    if target(request) != format!("/message?token={TOKEN}") {
        refusal(
            "401 Unauthorized",
            json!({"error": "Unauthorized", "errorDescription": "no valid access token"}),
        )
    } else if !body["message"].is_string() || !body["priority"].is_i64() {
        refusal("400 Bad Request", json!({"error": "Bad Request", "errorDescription": "a field is missing"}))
    } else {
        OK.into()
    }
}

/// Unlike Telegram, this mock quotes the URL when it refuses a token, as a proxy may.
fn telegram(request: &HookRequest) -> String {
    let body = json_body(request);
    if target(request) != format!("/bot7:{TOKEN}/sendMessage") {
        let description = format!("no bot at {}", target(request));
        refusal("401 Unauthorized", json!({"ok": false, "description": description}))
    } else if body["chat_id"] != "-100" || !body["text"].is_string() {
        refusal("400 Bad Request", json!({"ok": false, "description": "Bad Request: chat not found"}))
    } else {
        OK.into()
    }
}

#[test]
fn each_service_takes_the_test_message_and_a_wrong_token_is_explained_but_not_printed() {
    let services = [
        (MockHook::answering(discord), "discord", "/api/webhooks/7/TOKEN", "Invalid Webhook Token"),
        (
            MockHook::answering(pushover),
            "pushover",
            "/1/messages.json?token=TOKEN&user=ada",
            "token is invalid",
        ),
        (MockHook::answering(gotify), "gotify", "/message?token=TOKEN", "no valid access token"),
        (MockHook::answering(telegram), "telegram", "/bot7:TOKEN/sendMessage?chat_id=-100", "no bot at ***"),
    ];
    for (hook, format, path, reason) in services {
        let flags = ["--notify-format", format];
        let (status, output) = test_notify(&hook, &path.replace("TOKEN", TOKEN), &flags);
        assert_eq!(
            output,
            format!("The receiver took the message in the format {format}: it answers 200 OK.\n")
        );
        assert_eq!((status, hook.taken().len()), (Some(0), 1));

        let (status, output) = test_notify(&hook, &path.replace("TOKEN", WRONG_TOKEN), &flags);
        assert!(output.contains(reason) && !output.contains(WRONG_TOKEN), "{output}");
        assert_eq!((status, hook.requests().len()), (Some(1), 2));
    }
}

#[test]
fn the_test_message_has_the_priority_of_a_call() {
    let hook = MockHook::start();
    assert_eq!(test_notify(&hook, "/topic", &[]).0, Some(0));
    assert!(hook.requests()[0].head.contains("x-priority: 5"), "{:?}", hook.requests());
}

#[test]
fn pushovers_token_does_not_follow_a_redirect_to_another_server() {
    let other = MockHook::start();
    let redirect = format!("307 Temporary Redirect\r\nlocation: {}", other.url);
    let hook = MockHook::answering(move |_| redirect.clone());
    let (status, output) = test_notify(&hook, "/?token=a&user=ada", &["--notify-format", "pushover"]);
    assert!(output.contains("it redirects to another server"), "{output}");
    assert_eq!((status, other.requests().len()), (Some(1), 0));
}

#[test]
fn the_heartbeat_stops_while_the_data_is_stale_and_its_url_stays_out_of_the_log() {
    let lab = Lab::start();
    lab.install_monitor("monitor.yaml");
    let service =
        MockHook::answering(|_| refusal("404 Not Found", json!({"error": format!("no check {TOKEN}")})));
    let monitor = lab.monitor(OUTLIVE, &format!("--interval 1 --heartbeat-url {}/{TOKEN}", service.url));
    service.await_requests(3);
    assert!(service.requests()[0].head.starts_with(&format!("GET /site/{TOKEN} ")));
    let logs = monitor.process.logs();
    assert_eq!(logs.matches("it answers 404 Not Found (no check ***)").count(), 1, "{logs}");
    assert!(!logs.contains(TOKEN), "{logs}");
    service.recover();

    lab.stop_api_server();
    eventually("the data is stale", PATIENCE + Duration::from_secs(45), || {
        monitor.metrics().sum("outlive_monitor_stale", &[]) == 1.0
    });
    // A call may have been under way when the data became stale.
    let calls = service.requests().len() + 1;
    std::thread::sleep(Duration::from_secs(4));
    assert!(service.requests().len() <= calls);

    lab.restart_api_server();
    service.await_requests(calls + 2);
}
