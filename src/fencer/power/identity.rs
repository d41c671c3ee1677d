//! Gives each kind of identity one spelling. The fencer stores identities, so no spelling here may change.

/// A board reports one of these if its maker left the firmware's default. The first two differ only in byte order.
const DEFAULT_UUIDS: [&str; 5] = [
    "03000200-0400-0500-0006-000700080009",
    "00020003-0004-0005-0006-000700080009",
    "12345678-1234-5678-90ab-cddeefaabbcc",
    "12345678-1234-5678-1234-567812345678",
    "01234567-89ab-cdef-0123-456789abcdef",
];

/// Returns a text such as `a4:cf:12:0b:3c:7e`, or `None` for a placeholder or anything that is no MAC address.
pub fn mac(text: &str) -> Option<String> {
    let digits = hex_digits(text, 12)?;
    let pairs: Vec<_> = (0..12).step_by(2).map(|at| &digits[at..at + 2]).collect();
    Some(pairs.join(":"))
}

pub fn mac_of_bytes(bytes: &[u8]) -> Option<String> {
    mac(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat())
}

/// Returns a text such as `38947555-7742-3448-3784-823347823834`, or `None` for a placeholder or anything that is no
/// UUID.
pub fn uuid(text: &str) -> Option<String> {
    let digits = hex_digits(text, 32)?;
    let uuid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-");
    let repeats_one_digit = digits.bytes().all(|digit| digit == digits.as_bytes()[0]);
    if repeats_one_digit || DEFAULT_UUIDS.contains(&uuid.as_str()) {
        return None;
    }
    Some(uuid)
}

/// Returns a text such as `za1122010917`, or `None` for a blank number or anything that is not a short word.
pub fn serial_number(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?.trim_matches([' ', '\0']);
    let is_a_word = text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let is_blank = text.bytes().all(|byte| matches!(byte, b'0' | b'-'));
    if !is_a_word || is_blank {
        return None;
    }
    Some(text.to_ascii_lowercase())
}

/// Returns the digits in lower case, if there are `count` of them and they are not only zeros and `f`s.
fn hex_digits(text: &str, count: usize) -> Option<String> {
    let digits = text.trim().replace([':', '-'], "").to_ascii_lowercase();
    let is_hex = digits.len() == count && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_blank = digits.bytes().all(|digit| matches!(digit, b'0' | b'f'));
    if !is_hex || is_blank {
        return None;
    }
    Some(digits)
}
