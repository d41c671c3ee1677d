//! A mock of a notification service such as ntfy, or of a proxy in front of one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use outlive_lab::{PATIENCE, eventually};
use parking_lot::Mutex;

pub const OK: &str = "200 OK";

#[derive(Debug, Clone)]
pub struct HookRequest {
    /// The request line and the headers.
    pub head: String,
    pub body: String,
    pub is_taken: bool,
}

/// A responder returns the status and any header lines. A body may follow after an empty line.
type Responder = Box<dyn Fn(&HookRequest) -> String + Send>;

pub struct MockHook {
    pub url: String,
    requests: Arc<Mutex<Vec<HookRequest>>>,
    answer: Arc<Mutex<Responder>>,
}

impl MockHook {
    pub fn start() -> MockHook {
        MockHook::answering(|_| OK.into())
    }

    pub fn answering(answer: impl Fn(&HookRequest) -> String + Send + 'static) -> MockHook {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/site", listener.local_addr().unwrap());
        let hook = MockHook { url, requests: Arc::default(), answer: Arc::new(Mutex::new(Box::new(answer))) };
        let (requests, answer) = (hook.requests.clone(), hook.answer.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(BufReader::new) {
                let head: Vec<_> =
                    (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut request = HookRequest { head: head.join("\n"), body: String::new(), is_taken: false };
                let _ = (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request.body);
                let answer = answer.lock()(&request);
                requests.lock().push(HookRequest { is_taken: answer == OK, ..request });
                let (head, body) = answer.split_once("\r\n\r\n").unwrap_or((&answer, ""));
                let reply = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                let _ = stream.get_mut().write_all(reply.as_bytes());
            }
        });
        hook
    }

    pub fn recover(&self) {
        *self.answer.lock() = Box::new(|_| OK.into());
    }

    pub fn requests(&self) -> Vec<HookRequest> {
        self.requests.lock().clone()
    }

    pub fn taken(&self) -> Vec<String> {
        self.requests().into_iter().filter(|request| request.is_taken).map(|request| request.body).collect()
    }

    #[track_caller]
    pub fn await_requests(&self, number: usize) {
        eventually("the hook is called", PATIENCE, || self.requests().len() >= number);
    }

    #[track_caller]
    pub fn await_message(&self, part: &str) {
        // A replica posts its own problem only after a minute.
        eventually(&format!("the hook has taken {part:?}"), PATIENCE + Duration::from_secs(45), || {
            let is_there = self.taken().iter().any(|text| text.contains(part));
            if is_there { Ok(()) } else { Err(format!("{:#?}", self.requests())) }
        });
    }
}
