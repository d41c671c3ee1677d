//! Reads a file or standard input, up to a limit on its size.

use std::io::Read;
use std::path::Path;

use outlive_prevent::manifest::{FileError, SourceFile};

pub const STDIN: &str = "-";
const MAX_MIB: u64 = 512;
const MAX_SIZE: u64 = MAX_MIB << 20;

pub fn read(path: &Path) -> Result<SourceFile, FileError> {
    let name = if path == STDIN { "<stdin>".into() } else { path.to_string_lossy().into_owned() };
    let bytes = bytes(path).map_err(|error| FileError::file(&name, format!("cannot read it: {error}")))?;
    Ok(SourceFile::new(name, bytes))
}

fn bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let too_large = || std::io::Error::other(format!("it is over the limit of {MAX_MIB} MiB"));
    let mut bytes = Vec::new();
    if path == STDIN {
        std::io::stdin().take(MAX_SIZE + 1).read_to_end(&mut bytes)?;
    } else {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        if size > MAX_SIZE {
            return Err(too_large());
        }
        bytes.reserve(size as usize);
        file.take(MAX_SIZE + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > MAX_SIZE { Err(too_large()) } else { Ok(bytes) }
}
