//! Posts one message to a hook.
//!
//! `format` chooses the receiver's format, `request` builds the request in that format, and `text` makes the message
//! fit and keeps it from being read as markup.

mod format;
mod request;
#[cfg(test)]
mod tests;
mod text;

use std::path::Path;

use anyhow::Result;
pub use format::NotifyFormat;
use reqwest::StatusCode;

use super::decide::delivery::HookAnswer;
use super::endpoint::{Endpoint, Reply};

/// A message as it goes out, in no receiver's format yet.
pub struct Notification {
    pub event: String,
    pub node: Option<String>,
    pub text: String,
    /// This is true only if a person must act now.
    pub is_urgent: bool,
}

pub struct NotifyHook {
    endpoint: Endpoint,
    format: NotifyFormat,
}

/// The result of `--test-notify`.
pub struct TestResult {
    pub is_taken: bool,
    pub sentence: String,
}

impl NotifyHook {
    pub fn new(
        url: &str,
        origin: &str,
        format: Option<NotifyFormat>,
        ca_file: Option<&Path>,
    ) -> Result<NotifyHook> {
        let endpoint = Endpoint::new(url, origin, ca_file)?;
        let format = format.unwrap_or_else(|| NotifyFormat::of_url(endpoint.url()));
        format.check_url(endpoint.url(), origin)?;
        Ok(NotifyHook { endpoint, format })
    }

    pub async fn post(&self, notification: &Notification) -> HookAnswer {
        match self.call(notification).await {
            Ok(reply) if reply.status.is_success() => HookAnswer::Taken,
            Ok(reply) if reply.status == StatusCode::TOO_MANY_REQUESTS => {
                HookAnswer::Busy { retry_after: reply.retry_after }
            }
            Ok(reply) => HookAnswer::Failed { cause: reply.to_string() },
            Err(error) => HookAnswer::Failed { cause: format!("{error:#}") },
        }
    }

    /// Posts one message, and does not try again. It is urgent, so that it shows whether a call would wake the reader.
    pub async fn post_a_test(&self) -> TestResult {
        let text = "This is a test from outlive. It is sent as urgent. If it made no sound, a real call will not wake you.";
        let test = Notification { event: "test".into(), node: None, text: text.into(), is_urgent: true };
        let (is_taken, answer) = match self.call(&test).await {
            Ok(reply) => (reply.status.is_success(), reply.to_string()),
            Err(error) => (false, format!("{error:#}")),
        };
        let verb = if is_taken { "took" } else { "did not take" };
        let sentence = format!("The receiver {verb} the message in the format {}: {answer}.", self.format);
        TestResult { is_taken, sentence }
    }

    async fn call(&self, notification: &Notification) -> Result<Reply> {
        self.endpoint.call(&request::build(self.format, self.endpoint.url(), notification)).await
    }
}
