//! Tests the hook against servers on loopback.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::*;

const MESSAGE: &str = "srv-1 is down.";

/// Answers one POST of `MESSAGE`. Returns the server's address, and a task that gives the request.
async fn answer_once(head: String, body: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let request = tokio::spawn(async move {
        let mut connection = listener.accept().await.unwrap().0;
        let mut request = Vec::new();
        while !request.ends_with(MESSAGE.as_bytes()) {
            request.push(connection.read_u8().await.unwrap());
        }
        let answer = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        connection.write_all(answer.as_bytes()).await.unwrap();
        String::from_utf8(request).unwrap()
    });
    (address, request)
}

async fn post_to(url: &str) -> HookAnswer {
    let message = Notification { event: "test".into(), node: None, text: MESSAGE.into(), is_urgent: false };
    NotifyHook::new(url, "--notify", None, None).unwrap().post(&message).await
}

#[test]
fn a_bad_url_is_refused_without_being_repeated() {
    for url in ["ntfy.example/secret", "http://u:secret@ntfy.example:99999/x"] {
        let error = NotifyHook::new(url, "--notify", None, None).err().unwrap();
        assert!(!format!("{error:#}").contains("secret"));
    }
}

#[tokio::test]
async fn a_hook_that_cannot_be_reached_is_reported_without_its_url() {
    let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let HookAnswer::Failed { cause } = post_to(&format!("http://u:secret@{closed}/secret")).await else {
        panic!("nothing listens there");
    };
    assert!(cause.contains("refused") && !cause.contains("secret"), "{cause}");
}

#[tokio::test]
async fn a_302_is_followed_with_the_same_post_and_without_any_login() {
    let (second, second_request) = answer_once("200 OK".into(), "ok").await;
    let redirect = format!("302 Found\r\nlocation: http://other:login@{second}/moved");
    let (first, first_request) = answer_once(redirect, "").await;
    assert!(matches!(post_to(&format!("http://ada:s%40t@{first}/site")).await, HookAnswer::Taken));

    let (first_request, second_request) = (first_request.await.unwrap(), second_request.await.unwrap());
    assert!(first_request.contains("authorization: Basic YWRhOnNAdA==\r\n"), "{first_request}");
    assert!(first_request.contains(&format!("host: {first}\r\n")), "{first_request}");
    assert!(second_request.starts_with("POST /moved "), "{second_request}");
    assert!(
        !second_request.contains("authorization") && !second_request.contains("site"),
        "{second_request}"
    );
}

#[tokio::test]
async fn a_redirect_to_a_login_form_is_no_delivery() {
    let (form, _) = answer_once("200 OK\r\ncontent-type: text/html".into(), "<form>").await;
    let (hook, _) = answer_once(format!("307 Temporary Redirect\r\nlocation: http://{form}/"), "").await;
    let answer = post_to(&format!("http://{hook}/site")).await;
    assert!(matches!(answer, HookAnswer::Failed { cause } if cause == "it redirects to a web page"));
}
