//! A file's bytes as text, and back to the very same bytes.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Encoding {
    form: Form,
    marked: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    Utf8,
    Utf16 {
        big_endian: bool,
    },
    /// A Windows code page. What outlive reads is ASCII, so it need not know which.
    Bytes,
}

/// YAML forbids the characters 0x80 to 0x9f, so those bytes are parked in the private-use area.
const PARKED: u32 = 0xf700;

pub fn decode(bytes: Vec<u8>) -> Result<(String, Encoding), &'static str> {
    let form = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..] => {
            return Err("it is UTF-32 or binary; save it as UTF-8");
        }
        [0xff, 0xfe, ..] | [_, 0, ..] => Form::Utf16 { big_endian: false },
        [0xfe, 0xff, ..] | [0, _, ..] => Form::Utf16 { big_endian: true },
        _ => Form::Utf8,
    };
    let (mut text, form) = match form {
        Form::Utf16 { big_endian } => {
            let (pairs, []) = bytes.as_chunks() else {
                return Err("it is UTF-16 that is cut off; save it as UTF-8");
            };
            let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
            let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
            (text.map_err(|_| "it is damaged UTF-16; save it as UTF-8")?, form)
        }
        _ => match String::from_utf8(bytes) {
            Ok(text) => (text, Form::Utf8),
            Err(error) if error.as_bytes().starts_with("\u{feff}".as_bytes()) => {
                return Err("it is damaged UTF-8");
            }
            Err(error) => (error.as_bytes().iter().map(|&byte| byte_as_char(byte)).collect(), Form::Bytes),
        },
    };
    let marked = text.starts_with('\u{feff}');
    if marked {
        text.remove(0);
    }
    Ok((text, Encoding { form, marked }))
}

fn byte_as_char(byte: u8) -> char {
    char::from_u32(PARKED + u32::from(byte)).filter(|_| (0x80..0xa0).contains(&byte)).unwrap_or(byte.into())
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = if self.marked { format!("\u{feff}{text}") } else { text.to_owned() };
        match self.form {
            Form::Utf8 => text.into_bytes(),
            Form::Utf16 { big_endian: true } => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Form::Utf16 { big_endian: false } => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Form::Bytes => text.chars().map(|c| c as u8).collect(),
        }
    }
}
