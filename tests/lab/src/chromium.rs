//! Drives headless Chromium through its DevTools pipe, which needs no port and no second program.
//!
//! `OUTLIVE_SCREENSHOTS=FOLDER` keeps the pictures that the tests take.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::process::{Reaper, Scratch};
use crate::wait::{PATIENCE, eventually, must};

/// Chromium reads calls from descriptor 3, and answers on descriptor 4.
const WITH_PIPES: &str = r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#;
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
];

#[derive(Clone, Copy)]
pub struct Screen {
    pub name: &'static str,
    pub width: usize,
    pub height: usize,
    pub is_dark: bool,
}

impl Screen {
    pub const DESK: Screen = Screen { name: "desk", width: 1100, height: 800, is_dark: false };
    pub const PHONE: Screen = Screen { name: "phone", width: 375, height: 667, is_dark: true };
}

/// This browser has one tab. Dropping the handle kills the browser.
pub struct Chromium {
    child: Child,
    calls: ChildStdin,
    answers: BufReader<ChildStdout>,
    last_call: u64,
    session: Option<Value>,
    screen: Screen,
    _reaper: Reaper,
    _profile: Scratch,
}

impl Chromium {
    #[track_caller]
    pub fn start(screen: Screen) -> Chromium {
        let profile = must(Scratch::new());
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WITH_PIPES, "chromium"])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path.display()))
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .env("TMPDIR", &profile.path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let (mut child, reaper) = must(Reaper::spawn(&mut command));
        let mut browser = Chromium {
            calls: child.stdin.take().expect("standard input is a pipe"),
            answers: BufReader::new(child.stdout.take().expect("standard output is a pipe")),
            child,
            last_call: 0,
            session: None,
            screen,
            _reaper: reaper,
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached =
            browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        browser.set_screen(screen);
        browser
    }

    pub fn set_screen(&mut self, screen: Screen) {
        self.screen = screen;
        let Screen { width, height, is_dark, .. } = screen;
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        let scheme = json!({"name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" }});
        self.call("Emulation.setEmulatedMedia", json!({"features": [scheme]}));
    }

    /// Keeps the pages' own scripts from running. `evaluate` still works.
    pub fn disable_scripts(&mut self) {
        self.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    }

    #[track_caller]
    pub fn open(&mut self, url: &str) {
        let opened = self.call("Page.navigate", json!({"url": url}));
        assert!(opened["errorText"].is_null(), "cannot open {url}: {opened}");
        self.wait_until("location.href !== 'about:blank' && document.readyState === 'complete'");
    }

    /// Returns the value of a JavaScript expression in the page.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer =
            self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// Returns the text that a reader sees in the first element that matches.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.evaluate(&format!("document.querySelector({}).innerText", json!(selector)));
        text.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_until(&mut self, condition: &str) {
        eventually(condition, 2 * PATIENCE, || {
            if self.evaluate(condition) == true { Ok(()) } else { Err(self.text("html")) }
        });
    }

    /// Keeps a picture of what is in view.
    pub fn screenshot(&mut self, title: &str) {
        let Some(folder) = std::env::var_os("OUTLIVE_SCREENSHOTS") else { return };
        let picture = self.call("Page.captureScreenshot", json!({}));
        let png = STANDARD.decode(picture["data"].as_str().unwrap_or_default()).expect("a picture is base64");
        let file = Path::new(&folder).join(format!("{title}-{}.png", self.screen.name));
        std::fs::write(file, png).expect("OUTLIVE_SCREENSHOTS names a folder");
    }

    /// Each message is JSON with a zero byte at its end. The messages that answer no call are events.
    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_call += 1;
        let mut call = json!({"id": self.last_call, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.calls.write_all(format!("{call}\0").as_bytes()).expect("chromium is on the PATH, and runs");
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).expect("the pipe can be read");
            assert_eq!(bytes.pop(), Some(0), "chromium has stopped, or is not on the PATH");
            let mut message: Value = serde_json::from_slice(&bytes).expect("Chromium answers in JSON");
            if message["id"] == self.last_call {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
