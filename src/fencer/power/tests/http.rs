//! Tests what must hold for each driver that uses HTTP, whatever the HTTP library would do by itself.

use std::time::Duration;

use axum::response::IntoResponse;
use http::{Method, StatusCode};
use outlive_lab::PATIENCE;
use outlive_recover::fence::config::device::Power;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::Fixture;
use super::mock::{MockState, hang_up, ok, serve};

fn entry(url: &str) -> String {
    format!("redfish: {{url: '{url}', system: 1}}")
}

fn system(uuid_ends_in: u32, reset: &str) -> Value {
    json!({
        "PowerState": "On",
        "UUID": format!("38947555-7742-3448-3784-82334782383{uuid_ends_in}"),
        "Actions": {"#ComputerSystem.Reset": {"target": reset}},
    })
}

/// A device whose test handles each connection by hand.
struct RawDevice(TcpListener);

impl RawDevice {
    async fn start() -> RawDevice {
        RawDevice(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    /// Returns the next connection, and the head of its first request.
    async fn accept(&self) -> (TcpStream, String) {
        let mut connection = timeout(PATIENCE, self.0.accept()).await.unwrap().unwrap().0;
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(connection.read_u8().await.unwrap());
        }
        (connection, String::from_utf8(head).unwrap())
    }

    /// Answers one request, and offers the connection for more.
    async fn answer(&self, body: Value) -> (TcpStream, String) {
        let (mut connection, head) = self.accept().await;
        let body = body.to_string();
        let answer = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        connection.write_all(answer.as_bytes()).await.unwrap();
        (connection, head)
    }

    async fn was_called(&self) -> bool {
        timeout(Duration::from_millis(100), self.0.accept()).await.is_ok()
    }
}

async fn assert_the_client_closes(mut connection: TcpStream) {
    let mut rest = Vec::new();
    timeout(PATIENCE, connection.read_to_end(&mut rest)).await.unwrap().unwrap();
    assert_eq!(rest, b"");
}

#[tokio::test]
async fn a_request_has_headers_in_title_case_and_asks_for_no_cached_answer() {
    let (fixture, device) = (Fixture::new(), RawDevice::start().await);
    let entry = entry(&device.url());
    let (power, (_, head)) = tokio::join!(fixture.read(&entry), device.answer(system(1, "/reset")));
    assert_eq!(power, Ok(Power::On));
    assert!(head.starts_with("GET /redfish/v1/Systems/1 HTTP/1.1\r\n"), "{head}");
    for line in
        ["\r\nHost: 127.0.0.1:", "\r\nAccept: application/json\r\n", "\r\nCache-Control: no-cache\r\n"]
    {
        assert!(head.contains(line), "{head}");
    }
}

/// A test cannot change its own environment, so this test runs the one above in a child process.
#[tokio::test]
async fn a_proxy_in_the_environment_is_not_used() {
    let proxy = RawDevice::start().await;
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
    child.arg("a_request_has_headers_in_title_case").env_remove("NO_PROXY").env_remove("no_proxy");
    child.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"].map(|name| (name, proxy.url())));
    let report = String::from_utf8(child.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    assert!(!proxy.was_called().await);
}

#[tokio::test]
async fn neither_a_redirect_nor_a_url_from_a_bmc_leads_to_another_server() {
    let (fixture, other) = (Fixture::new(), RawDevice::start().await);
    let location = other.url();
    let redirecting =
        serve(move |_| (StatusCode::TEMPORARY_REDIRECT, [("location", location.clone())]).into_response())
            .await;
    fixture.assert_no_proof(&entry(&redirecting), "HTTP 307").await;

    let reset = format!("{}/reset", other.url());
    let bmc = serve(move |_| ok(system(1, &reset))).await;
    assert_eq!(fixture.switch(&entry(&bmc), Power::Off).await, Ok(()));
    assert!(!other.was_called().await);
}

#[tokio::test]
async fn a_post_that_gets_no_answer_is_not_sent_again() {
    let posts = MockState::new(0);
    let url = posts
        .serve(None, |posts, request| {
            if request.method == Method::POST {
                *posts += 1;
                return hang_up();
            }
            ok(system(1, "/reset"))
        })
        .await;
    let fixture = Fixture::new();
    assert_eq!(fixture.read(&entry(&url)).await, Ok(Power::On));
    // The first command uses the connection of the reading, and the second command opens its own.
    for commands in 1..=2 {
        assert!(fixture.switch(&entry(&url), Power::Off).await.unwrap_err().contains("no answer in HTTP"));
        assert_eq!(posts.with(|posts| *posts), commands);
    }
}

#[tokio::test]
async fn after_a_bmc_has_closed_the_kept_connection_its_successor_gets_no_command() {
    let (fixture, device) = (Fixture::new(), RawDevice::start().await);
    let entry = entry(&device.url());
    let (_, (mut connection, _)) = tokio::join!(fixture.read(&entry), device.answer(system(1, "/reset")));
    connection.shutdown().await.unwrap();
    assert_the_client_closes(connection).await;

    let (result, (connection, head)) =
        tokio::join!(fixture.switch(&entry, Power::Off), device.answer(system(2, "/reset")));
    assert!(head.starts_with("GET "), "{head}");
    assert!(result.unwrap_err().contains("no command was sent"));
    assert_the_client_closes(connection).await;
}

#[tokio::test]
async fn a_call_that_is_dropped_closes_its_connection() {
    let (fixture, device) = (Fixture::new(), RawDevice::start().await);
    let entry = entry(&device.url());
    let (connection, _) = tokio::select! {
        reading = fixture.read(&entry) => panic!("the device gave no answer, but the driver reads {reading:?}"),
        accepted = device.accept() => accepted,
    };
    assert_the_client_closes(connection).await;
}

#[tokio::test]
async fn an_answer_of_more_than_4_mib_is_no_proof() {
    let padded_to = |bytes: usize| {
        let answer = r#"{"PowerState": "Off"}"#;
        serve(move |_| format!("{answer}{}", " ".repeat(bytes - answer.len())).into_response())
    };
    let fixture = Fixture::new();
    assert_eq!(fixture.read(&entry(&padded_to(4 * 1024 * 1024).await)).await, Ok(Power::Off));
    fixture.assert_no_proof(&entry(&padded_to(4 * 1024 * 1024 + 1).await), "is longer than").await;
}

/// Tasmota takes its password in the URL. The fixture fails on an error that holds the password.
#[tokio::test]
async fn no_error_quotes_the_url() {
    let closed = RawDevice::start().await.url();
    let hangs_up = serve(|_| hang_up()).await;
    for (url, cause) in [(closed, "cannot connect"), (hangs_up, "no answer in HTTP")] {
        Fixture::new()
            .assert_no_proof(&format!("tasmota: {{url: '{url}', credentials: login}}"), cause)
            .await;
    }
}

#[tokio::test]
async fn an_ipv6_address_may_have_a_zone() {
    let url = serve(|_| ok(system(1, "/reset"))).await;
    // This is the mock's own address in the form of IPv6, on the loopback interface.
    let url = url.replace("127.0.0.1", "[::ffff:127.0.0.1%1]");
    assert_eq!(Fixture::new().read(&entry(&url)).await, Ok(Power::On));
}
