//! Names the receivers' formats, and knows each receiver's URL.

use anyhow::{Result, ensure};
use reqwest::Url;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(rustdoc::bare_urls, reason = "the help prints these comments")]
pub enum NotifyFormat {
    /// The message is the body, as ntfy takes it
    Text,
    /// JSON with the message under "text"
    Slack,
    /// For https://discord.com/api/webhooks/ID/TOKEN
    Discord,
    /// For https://api.pushover.net/1/messages.json?token=TOKEN&user=KEY
    Pushover,
    /// For https://HOST/message?token=TOKEN
    Gotify,
    /// For https://api.telegram.org/botTOKEN/sendMessage?chat_id=ID
    Telegram,
    /// JSON with event, node, title, message and urgent
    Json,
}

impl NotifyFormat {
    pub(super) fn of_url(url: &Url) -> NotifyFormat {
        let segments: Vec<_> = url.path().split('/').skip(1).collect();
        // The hooks of Slack, Mattermost and Rocket.Chat have one of these words in their path. So has Discord's hook
        // for Slack's format. A path of one segment is a topic of ntfy, whatever its name is.
        let has_a_word_of_slack =
            segments.iter().any(|segment| matches!(*segment, "services" | "hooks" | "slack"));
        if has_a_word_of_slack && segments.len() > 1 {
            return NotifyFormat::Slack;
        }
        let host = url.host_str().unwrap_or_default();
        let is_in = |domain: &str| host == domain || host.ends_with(&format!(".{domain}"));
        if is_in("discord.com") || is_in("discordapp.com") {
            NotifyFormat::Discord
        } else if host == "api.pushover.net" {
            NotifyFormat::Pushover
        } else if host == "api.telegram.org" {
            NotifyFormat::Telegram
        } else if segments.last() == Some(&"message") && parameter(url, "token").is_some() {
            // Everybody runs Gotify on a host of their own.
            NotifyFormat::Gotify
        } else {
            NotifyFormat::Text
        }
    }

    /// Fails if the URL lacks a parameter without which the receiver takes no message.
    pub(super) fn check_url(self, url: &Url, origin: &str) -> Result<()> {
        let (names, example): (&[&str], _) = match self {
            NotifyFormat::Pushover => {
                (&["token", "user"], "https://api.pushover.net/1/messages.json?token=TOKEN&user=KEY")
            }
            NotifyFormat::Telegram => {
                (&["chat_id"], "https://api.telegram.org/botTOKEN/sendMessage?chat_id=ID")
            }
            // A proxy in front of Gotify may add the token.
            NotifyFormat::Gotify
            | NotifyFormat::Text
            | NotifyFormat::Slack
            | NotifyFormat::Discord
            | NotifyFormat::Json => return Ok(()),
        };
        for name in names {
            ensure!(
                parameter(url, name).is_some(),
                "the URL in {origin} has no {name}, which the format {self} needs. Write it like {example}"
            );
        }
        Ok(())
    }
}

/// Returns the value of a parameter in the URL's query, unless it is empty.
pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs()
        .find(|(key, value)| key == name && !value.is_empty())
        .map(|(_, value)| value.into_owned())
}

#[cfg(test)]
mod tests {
    use super::NotifyFormat::{Discord, Gotify, Pushover, Slack, Telegram, Text};
    use super::*;

    #[test]
    fn a_well_known_url_gives_the_format_and_a_url_that_only_looks_alike_does_not() {
        for (url, format) in [
            ("https://hooks.slack.com/services/T/B/x", Slack),
            ("https://chat.example/hooks/x", Slack),
            ("https://chat.example/hooks/message?token=x", Slack),
            ("https://discord.com/api/webhooks/1/x/slack", Slack),
            ("https://discord.com/api/webhooks/1/x", Discord),
            ("https://ptb.discordapp.com/api/v10/webhooks/1/x?thread_id=2", Discord),
            ("https://api.pushover.net/1/messages.json?token=a&user=u", Pushover),
            ("https://api.telegram.org/bot1:x/sendMessage?chat_id=2", Telegram),
            ("https://push.example/message?token=x", Gotify),
            ("https://home.example/gotify/message?token=x", Gotify),
            ("https://ntfy.example/site", Text),
            ("https://ntfy.example/services", Text),
            ("https://ntfy.example/message", Text),
            ("https://ntfy.example/message?auth=x", Text),
            ("https://ntfy.example/discord.com", Text),
            ("https://notdiscord.com/api/webhooks/1/x", Text),
            ("https://home.example/api/webhook/x", Text),
        ] {
            assert_eq!(NotifyFormat::of_url(&url.parse().unwrap()), format, "{url}");
        }
    }

    #[test]
    fn a_missing_parameter_is_named_and_the_others_are_not_repeated() {
        let url = "https://a.example/secret?token=secret&user=".parse().unwrap();
        for (format, missing) in [(Pushover, "has no user"), (Telegram, "has no chat_id")] {
            let error = format.check_url(&url, "--notify").unwrap_err().to_string();
            assert!(error.contains(missing) && !error.contains("secret"), "{error}");
        }
    }
}
