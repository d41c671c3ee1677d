//! Builds the request that each receiver's API asks for.
//!
//! An urgent message gets a priority that wakes a person. Any other message arrives without a sound.

use reqwest::{Method, Url};
use serde_json::{Map, Value, json};

use super::Notification;
use super::format::{NotifyFormat, parameter};
use super::text::{escaped_for_discord, escaped_for_slack, shortened, utf16_length, words};
use crate::monitor::endpoint::Request;
use crate::report::notice::title;

/// ntfy turns a body of 4,096 bytes or more into an attachment.
const NTFY_MAX_BYTES: usize = 4095;
const NTFY_PRIORITY_PARAMETERS: [&str; 4] = ["x-priority", "priority", "prio", "p"];
const NTFY_LOW: &str = "2";
const NTFY_MAX: &str = "5";

/// Slack asks for no more than this, and the other chats with its format take at least as much.
const SLACK_MAX_LENGTH: usize = 4000;

const DISCORD_MAX_LENGTH: usize = 2000;
const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;
const DISCORD_SUPPRESS_NOTIFICATIONS: u32 = 1 << 12;

const PUSHOVER_MAX_LENGTH: usize = 1024;
const PUSHOVER_MAX_TITLE_LENGTH: usize = 250;
const PUSHOVER_LOW: i64 = -1;
/// This priority makes a sound in the user's quiet hours too.
const PUSHOVER_HIGH: i64 = 1;
/// This priority repeats until the user confirms it. Pushover takes it only with `retry` and `expire`.
const PUSHOVER_EMERGENCY: i64 = 2;

/// Gotify's app makes no sound for the priorities 1 to 3, and gives those from 8 the highest importance.
const GOTIFY_LOW: i64 = 2;
const GOTIFY_HIGH: i64 = 8;

const TELEGRAM_MAX_LENGTH: usize = 4096;

pub fn build(format: NotifyFormat, url: &Url, notification: &Notification) -> Request {
    match format {
        NotifyFormat::Text => ntfy(url, notification),
        NotifyFormat::Slack => slack(url, notification),
        NotifyFormat::Discord => discord(url, notification),
        NotifyFormat::Pushover => pushover(url, notification),
        NotifyFormat::Gotify => gotify(url, notification),
        NotifyFormat::Telegram => telegram(url, notification),
        NotifyFormat::Json => plain_json(url, notification),
    }
}

fn ntfy(url: &Url, notification: &Notification) -> Request {
    let body = shortened(&notification.text, |text| text.len() <= NTFY_MAX_BYTES);
    let mut request = post(url, "text/plain; charset=utf-8", body);
    // The header overrides a priority in the URL.
    let has_a_priority = NTFY_PRIORITY_PARAMETERS.iter().any(|name| parameter(url, name).is_some());
    if notification.is_urgent {
        request.headers.push(("x-priority", NTFY_MAX.into()));
    } else if !has_a_priority {
        request.headers.push(("x-priority", NTFY_LOW.into()));
    }
    request
}

fn slack(url: &Url, notification: &Notification) -> Request {
    // Discord keeps its own limit when it takes Slack's format.
    let limit = if url.path().ends_with("/slack") { DISCORD_MAX_LENGTH } else { SLACK_MAX_LENGTH };
    let text = shortened(&notification.text, |text| utf16_length(&escaped_for_slack(text)) <= limit);
    post_json(url, &json!({"text": escaped_for_slack(&text)}))
}

fn discord(url: &Url, notification: &Notification) -> Request {
    let mut url = url.clone();
    if parameter(&url, "wait").is_none() {
        // Without this, Discord reports success for a message that it did not save.
        url.query_pairs_mut().append_pair("wait", "true");
    }
    let text =
        shortened(&notification.text, |text| utf16_length(&escaped_for_discord(text)) <= DISCORD_MAX_LENGTH);
    let silence = if notification.is_urgent { 0 } else { DISCORD_SUPPRESS_NOTIFICATIONS };
    let body = json!({
        "content": escaped_for_discord(&text),
        "allowed_mentions": {"parse": []},
        "flags": DISCORD_SUPPRESS_EMBEDS | silence,
    });
    post_json(&url, &body)
}

fn pushover(url: &Url, notification: &Notification) -> Request {
    let priority = if !notification.is_urgent {
        priority_in(url).unwrap_or(PUSHOVER_LOW)
    } else if parameter(url, "retry").is_some() && parameter(url, "expire").is_some() {
        PUSHOVER_EMERGENCY
    } else {
        PUSHOVER_HIGH
    };
    let within = |text: &str, limit: usize| shortened(text, |text| text.chars().count() <= limit);
    let (url, mut body) = move_the_query_to_a_body(url, "html");
    body["title"] = within(title(&notification.text), PUSHOVER_MAX_TITLE_LENGTH).into();
    body["message"] = within(&notification.text, PUSHOVER_MAX_LENGTH).into();
    body["priority"] = priority.into();
    Request { has_a_secret_in_its_body: true, ..post_json(&url, &body) }
}

/// Gotify reads its token from the URL, and has no limit for the length.
fn gotify(url: &Url, notification: &Notification) -> Request {
    let usual_priority = priority_in(url).unwrap_or(GOTIFY_LOW);
    let body = json!({
        "title": title(&notification.text),
        "message": notification.text,
        "priority": if notification.is_urgent { usual_priority.max(GOTIFY_HIGH) } else { usual_priority },
        "extras": {"client::display": {"contentType": "text/plain"}},
    });
    post_json(url, &body)
}

fn telegram(url: &Url, notification: &Notification) -> Request {
    let text = shortened(&notification.text, |text| utf16_length(text) <= TELEGRAM_MAX_LENGTH);
    let (url, mut body) = move_the_query_to_a_body(url, "parse_mode");
    body["entities"] = mentions_as_code(&text).into();
    body["text"] = text.into();
    body["disable_notification"] = (!notification.is_urgent).into();
    body["link_preview_options"] = json!({"is_disabled": true});
    post_json(&url, &body)
}

/// Telegram finds `@name` even in plain text, but not in code.
fn mentions_as_code(text: &str) -> Vec<Value> {
    let (mut entities, mut offset) = (Vec::new(), 0);
    for (word, space) in words(text) {
        if word.contains('@') {
            entities.push(json!({"type": "code", "offset": offset, "length": utf16_length(word)}));
        }
        offset += utf16_length(word) + utf16_length(space);
    }
    entities
}

fn plain_json(url: &Url, notification: &Notification) -> Request {
    let body = json!({
        "event": notification.event,
        "node": notification.node,
        "title": title(&notification.text),
        "message": notification.text,
        "urgent": notification.is_urgent,
    });
    post_json(url, &body)
}

fn priority_in(url: &Url) -> Option<i64> {
    parameter(url, "priority")?.parse().ok()
}

/// Returns the URL without its query, and the query as a JSON object. It drops the parameter that turns markup on.
fn move_the_query_to_a_body(url: &Url, markup_switch: &str) -> (Url, Value) {
    let parameters = url.query_pairs().filter(|(name, _)| name != markup_switch);
    let body: Map<_, _> = parameters.map(|(name, value)| (name.into_owned(), Value::from(value))).collect();
    let mut url = url.clone();
    url.set_query(None);
    (url, body.into())
}

fn post_json(url: &Url, body: &Value) -> Request {
    post(url, "application/json", body.to_string())
}

fn post(url: &Url, content_type: &str, body: String) -> Request {
    Request {
        method: Method::POST,
        url: url.clone(),
        headers: vec![("content-type", content_type.into())],
        body,
        has_a_secret_in_its_body: false,
    }
}

#[cfg(test)]
mod tests {
    use super::NotifyFormat::{Discord, Gotify, Json, Pushover, Slack, Telegram, Text};
    use super::*;

    const MESSAGE: &str = "srv-2 is down. Get up.";

    fn request(format: NotifyFormat, query: &str, text: &str, is_urgent: bool) -> Request {
        let notification =
            Notification { event: "down".into(), node: Some("srv-2".into()), text: text.into(), is_urgent };
        build(format, &format!("https://a.example/x{query}").parse().unwrap(), &notification)
    }

    fn body(format: NotifyFormat, query: &str, text: &str, is_urgent: bool) -> Value {
        serde_json::from_str(&request(format, query, text, is_urgent).body).unwrap()
    }

    #[test]
    fn only_an_urgent_message_gets_the_priority_that_wakes() {
        for (format, query, field, quiet, urgent) in [
            (Discord, "", "flags", json!(4100), json!(4)),
            (Pushover, "", "priority", json!(-1), json!(1)),
            (Pushover, "?priority=0&retry=60&expire=1800", "priority", json!(0), json!(2)),
            (Gotify, "", "priority", json!(2), json!(8)),
            (Gotify, "?priority=5", "priority", json!(5), json!(8)),
            (Telegram, "", "disable_notification", json!(true), json!(false)),
            (Json, "", "urgent", json!(false), json!(true)),
        ] {
            let values =
                [false, true].map(|is_urgent| body(format, query, MESSAGE, is_urgent)[field].clone());
            assert_eq!(values, [quiet, urgent], "{format}{query}");
        }
    }

    #[test]
    fn ntfy_gets_the_bare_message_and_keeps_the_urls_priority_unless_it_is_urgent() {
        let priority = |query, is_urgent| {
            let request = request(Text, query, MESSAGE, is_urgent);
            assert_eq!(request.body, MESSAGE);
            request.headers.into_iter().find(|(name, _)| *name == "x-priority").map(|(_, value)| value)
        };
        assert_eq!([priority("", false), priority("", true)], [Some("2".into()), Some("5".into())]);
        assert_eq!([priority("?p=3", false), priority("?p=3", true)], [None, Some("5".into())]);
    }

    #[test]
    fn no_message_is_longer_than_its_receiver_takes_even_after_escaping() {
        let text = format!("srv-2 is down: {}\nRun: outlive why", "*<😀 ".repeat(3000));
        let field = |format, name: &str| body(format, "", &text, true)[name].as_str().unwrap().to_string();
        for (format, name, limit) in
            [(Discord, "content", 2000), (Slack, "text", 4000), (Telegram, "text", 4096)]
        {
            let sent = field(format, name);
            assert!(sent.encode_utf16().count() <= limit, "{format}");
            assert!(sent.starts_with("srv-2 is down") && sent.ends_with("\nRun: outlive why"), "{sent}");
        }
        assert!(field(Pushover, "message").chars().count() <= 1024);
        assert!(field(Pushover, "title").chars().count() <= 250);
        assert!(request(Text, "", &text, true).body.len() < 4096);
        assert_eq!(field(Json, "message"), text);
    }

    #[test]
    fn a_users_text_mentions_nobody_and_no_url_turns_markup_on() {
        let text = "😀 @everyone <b>";
        assert_eq!(body(Discord, "", text, true)["allowed_mentions"], json!({"parse": []}));
        assert_eq!(body(Pushover, "?html=1", text, true).get("html"), None);
        let telegram = body(Telegram, "?parse_mode=HTML", text, true);
        assert_eq!((telegram.get("parse_mode"), &telegram["text"]), (None, &json!(text)));
        assert_eq!(telegram["entities"], json!([{"type": "code", "offset": 3, "length": 9}]));
    }

    #[test]
    fn the_json_format_has_its_five_fields() {
        assert_eq!(
            body(Json, "", MESSAGE, true),
            json!({"event": "down", "node": "srv-2", "title": "srv-2 is down.", "message": MESSAGE, "urgent": true})
        );
    }
}
