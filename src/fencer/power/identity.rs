//! The one spelling of each kind of identity. An identity is stored, so no spelling here may change.

/// What boards say whose maker left the firmware's default. The first two differ only in the order of bytes.
const DEFAULT_UUIDS: [&str; 5] = [
    "03000200-0400-0500-0006-000700080009",
    "00020003-0004-0005-0006-000700080009",
    "12345678-1234-5678-90ab-cddeefaabbcc",
    "12345678-1234-5678-1234-567812345678",
    "01234567-89ab-cdef-0123-456789abcdef",
];

/// Such as `a4:cf:12:0b:3c:7e`. `None` for a placeholder, and for what is no MAC address.
pub fn mac(text: &str) -> Option<String> {
    let digits = hex_digits(text, 12)?;
    let pairs: Vec<_> = (0..12).step_by(2).map(|at| &digits[at..at + 2]).collect();
    Some(pairs.join(":"))
}

pub fn mac_of_bytes(bytes: &[u8]) -> Option<String> {
    mac(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat())
}

/// Such as `38947555-7742-3448-3784-823347823834`. `None` for a placeholder, and for what is no UUID.
pub fn uuid(text: &str) -> Option<String> {
    let digits = hex_digits(text, 32)?;
    let uuid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-");
    let is_one_digit = digits.bytes().all(|digit| digit == digits.as_bytes()[0]);
    (!is_one_digit && !DEFAULT_UUIDS.contains(&&*uuid)).then_some(uuid)
}

/// Such as `za1122010917`. `None` for a blank one, and for what is not a short word.
pub fn serial_number(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?.trim_matches([' ', '\0']);
    let is_a_word = text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let is_blank = text.bytes().all(|byte| matches!(byte, b'0' | b'-'));
    (is_a_word && !is_blank).then(|| text.to_ascii_lowercase())
}

/// The digits in lower case, if there are that many and they are not only zeros and `f`s.
fn hex_digits(text: &str, number: usize) -> Option<String> {
    let digits = text.trim().replace([':', '-'], "").to_ascii_lowercase();
    let is_hex = digits.len() == number && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_blank = digits.bytes().all(|digit| matches!(digit, b'0' | b'f'));
    (is_hex && !is_blank).then_some(digits)
}
