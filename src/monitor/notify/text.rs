//! Makes a message fit a receiver's limit, and keeps a chat from reading it as markup.
//!
//! The messages hold no markup of outlive's own, so whatever looks like markup is a user's text.

const GAP: &str = " … ";
/// A line is never cut to fewer characters than this, so that the command in it stays whole.
const MIN_LINE_LENGTH: usize = 200;
const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// This letter looks like a backtick, and starts no code.
const GRAVE_ACCENT: &str = "\u{2cb}";

/// Shortens the text until it fits. The longest lines lose their middle first, because those are the lists of names.
/// The start says what happened and the end says what to do, so both always stay.
pub fn shortened(text: &str, fits: impl Fn(&str) -> bool) -> String {
    let mut short = text.to_string();
    let mut length = text.chars().count();
    while !fits(&short) && length > MIN_LINE_LENGTH {
        length = (length * 9 / 10).max(MIN_LINE_LENGTH);
        short = text.lines().map(|line| without_the_middle(line, length)).collect::<Vec<_>>().join("\n");
    }
    let short_lines = short.clone();
    let mut length = short_lines.chars().count();
    while !fits(&short) && length > 0 {
        length = length * 9 / 10;
        short = without_the_middle(&short_lines, length);
    }
    short
}

fn without_the_middle(text: &str, kept: usize) -> String {
    let characters: Vec<char> = text.chars().collect();
    if characters.len() <= kept + GAP.len() {
        return text.into();
    }
    let (start, end) = (&characters[..kept / 2], &characters[characters.len() - kept / 2..]);
    [String::from_iter(start), String::from_iter(end)].join(GAP)
}

/// Discord and Telegram count a character outside the Basic Multilingual Plane as two.
pub fn utf16_length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Splits the text into pairs of a word and the white space after it.
pub fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_inclusive(char::is_whitespace).map(|piece| piece.split_at(piece.trim_end().len()))
}

/// Puts a backslash before each character that starts Discord's Markdown.
pub fn escaped_for_discord(text: &str) -> String {
    let mut escaped = String::new();
    for (word, space) in words(text) {
        // Discord reads no Markdown in a link, and would show the backslash there.
        let is_a_link = (word.starts_with("https://") || word.starts_with("http://")) && !word.contains('<');
        let starts_a_line = escaped.rsplit('\n').next().is_some_and(|line| line.trim().is_empty());
        if starts_a_line && word.starts_with(['#', '>', '-']) {
            escaped.push('\\');
        }
        let number = word.strip_suffix('.').filter(|number| number.parse::<u64>().is_ok());
        if starts_a_line && let Some(number) = number {
            escaped.push_str(&format!("{number}\\.{space}"));
            continue;
        }
        for character in word.chars() {
            if !is_a_link && matches!(character, '\\' | '*' | '_' | '~' | '`' | '|' | '[' | '<') {
                escaped.push('\\');
            }
            escaped.push(character);
        }
        escaped.push_str(space);
    }
    escaped
}

/// Several chats take Slack's format. They share no escape for Markdown, and no switch that turns it or mentions off.
/// All of them show inline code as it is, so a word with markup in it becomes inline code.
pub fn escaped_for_slack(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut escaped = String::new();
    for (word, space) in words(&text) {
        let word = without_mentions(word);
        if word.contains(['*', '_', '~', '`', '[']) || word.contains("||") || word.starts_with('#') {
            escaped.push_str(&format!("`{}`", word.replace('`', GRAVE_ACCENT)));
        } else {
            escaped.push_str(&word);
        }
        escaped.push_str(space);
    }
    escaped
}

/// Leaves `user@host` and `image@sha256:…` alone, so that a command can still be copied.
fn without_mentions(word: &str) -> String {
    let mut safe = String::new();
    for (index, character) in word.char_indices() {
        safe.push(character);
        let (before, rest) = word.split_at(index);
        let starts_a_name = character == '@' && !before.ends_with(char::is_alphanumeric);
        if starts_a_name || rest.starts_with("@everyone") || rest.starts_with("@here") {
            safe.push(ZERO_WIDTH_SPACE);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_and_the_lines_around_it_stay_whole() {
        let hosts = "shöp.example, ".repeat(200);
        let text = format!("srv-2 is down.\n{hosts}are down.\nGet up.\n{hosts}wait.\nRun: outlive why");
        let short = shortened(&text, |text| text.len() <= 1000);
        let lines: Vec<_> = short.lines().collect();
        assert_eq!([lines[0], lines[2], lines[4]], ["srv-2 is down.", "Get up.", "Run: outlive why"]);
        assert!((850..=1000).contains(&short.len()) && lines[1].contains('…'), "{short}");
    }

    #[test]
    fn a_text_of_many_short_lines_keeps_its_first_and_its_last() {
        let text = format!("srv-2 is down.\n{}Run: outlive why", "shop.example\n".repeat(200));
        let short = shortened(&text, |text| text.len() <= 100);
        assert!(short.len() <= 100 && short.starts_with("srv-2 is down.\n"), "{short}");
        assert!(short.ends_with("\nRun: outlive why"), "{short}");
    }

    #[test]
    fn discord_shows_markdown_as_text_and_a_command_gets_no_backslash() {
        assert_eq!(
            escaped_for_discord("# a\n > *b* [c](https://c.example) <@1> ||d|| \\"),
            "\\# a\n \\> \\*b\\* \\[c](https://c.example) \\<@1> \\|\\|d\\|\\| \\\\"
        );
        assert_eq!(escaped_for_discord("7. a 8. b\n10.0.0.1"), "7\\. a 8. b\n10.0.0.1");
        let command = "Run: outlive fence add wrk-2 --shelly http://plug_2.lan && outlive tune -A";
        assert_eq!(escaped_for_discord(command), command);
    }

    #[test]
    fn slacks_format_mentions_nobody_and_shows_markdown_as_text() {
        assert_eq!(escaped_for_slack("<!channel> \"a\""), "&lt;!channel&gt; \"a\"");
        assert_eq!(
            escaped_for_slack("@all (@ada) x@everyone"),
            "@\u{200b}all (@\u{200b}ada) x@\u{200b}everyone"
        );
        assert_eq!(escaped_for_slack("*a b* [c](d) `e`"), "`*a` `b*` `[c](d)` `\u{2cb}e\u{2cb}`");
        assert_eq!(escaped_for_slack("Run: ssh root@srv-2 reboot"), "Run: ssh root@srv-2 reboot");
    }
}
