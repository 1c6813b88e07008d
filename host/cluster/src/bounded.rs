//! Reads a whole file or stream, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The size limit of a file with credentials or certificates. A system's whole CA bundle has about 250 KiB.
pub const MAX_CREDENTIALS_BYTES: u64 = 16 << 20;

/// Reads a file or a pipe of at most `limit` bytes. A larger file is refused unread.
pub fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_open_file(&File::open(path)?, limit)
}

/// Like [`read_file`], for a file that is open.
pub fn read_open_file(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    check_size(size, limit)?;
    read_into(Vec::with_capacity(usize::try_from(size).unwrap_or_default()), file, limit)
}

/// Reads a stream of at most `limit` bytes.
pub fn read(stream: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    read_into(Vec::new(), stream, limit)
}

/// Fails if `size` is past `limit`, which is a whole number of MiB.
pub fn check_size(size: u64, limit: u64) -> io::Result<()> {
    if size <= limit {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {} MiB", limit >> 20)))
}

fn read_into(mut bytes: Vec<u8>, mut stream: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let size = stream.by_ref().take(limit).read_to_end(&mut bytes)? as u64;
    // The byte after the limit is not stored, since that could double the buffer.
    if size == limit {
        check_size(size + io::copy(&mut stream.take(1), &mut io::sink())?, limit)?;
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_read_up_to_its_limit_and_never_cut() {
        assert_eq!(read(io::repeat(7).take(1 << 20), 1 << 20).unwrap().len(), 1 << 20);
        assert_eq!(read(io::repeat(7), 1 << 20).unwrap_err().to_string(), "it is larger than the limit of 1 MiB");
    }
}
