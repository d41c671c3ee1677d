//! Parses the durations that people write in flags.

use jiff::{SignedDuration, Span, SpanRelativeTo};

/// Parses a length of time with its units, such as `90s`, `1h30m` or `3d`. A day has 24 hours.
pub fn parse(text: &str) -> Option<SignedDuration> {
    let length = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    (!length.is_negative()).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_duration_has_a_unit_and_a_fixed_length() {
        let valid = [
            ("0s", 0),
            ("90s", 90),
            ("5m0s", 300),
            ("1.5h", 5400),
            ("PT2M", 120),
            ("3d", 259_200),
            ("1w", 604_800),
        ];
        for (text, seconds) in valid {
            assert_eq!(parse(text).map(|length| length.as_secs()), Some(seconds), "{text}");
        }
        for text in ["", "40", "soon", "-5s", "1 month"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
