//! Bytes that are stored as one zstd frame.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::checkpoint::error::Malformed;

const LEVEL: i32 = 1;
/// The most that a frame of objects or state expands to. A reader allocates what a frame declares.
pub const MAX_EXPANDED_BYTES: usize = 64 << 20;
/// The same for a header or an index, whose decoded form is many times larger.
pub const MAX_STRUCTURE_BYTES: usize = 8 << 20;

/// One zstd frame, or no bytes at all.
#[derive(Clone, Default)]
pub struct Compressed(Vec<u8>);

impl Compressed {
    /// Fails past `limit`, so that nothing is saved that [`expand`](Self::expand) would refuse.
    pub fn new(bytes: &[u8], limit: usize) -> Result<Self, Malformed> {
        if bytes.len() > limit {
            return Err(Malformed(format!("a block is larger than the limit of {} MiB", limit >> 20)));
        }
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let mut frame = zstd::bulk::compress(bytes, LEVEL).map_err(Malformed::new)?;
        frame.shrink_to_fit();
        Ok(Self(frame))
    }

    pub fn pack(value: &impl Serialize) -> Result<Self, Malformed> {
        Self::new(&postcard::to_stdvec(value).map_err(Malformed::new)?, MAX_STRUCTURE_BYTES)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The length of the bytes that were compressed, unless there are none or the frame is malformed.
    pub fn expanded_length(&self) -> Option<usize> {
        let length = zstd::zstd_safe::get_frame_content_size(&self.0).ok()??;
        usize::try_from(length).ok().filter(|length| *length <= MAX_EXPANDED_BYTES)
    }

    pub fn expand(&self, limit: usize) -> Result<Vec<u8>, Malformed> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let length = self.expanded_length().filter(|length| *length <= limit);
        let invalid =
            || Malformed(format!("a compressed block has no size, or one past the limit of {} MiB", limit >> 20));
        let length = length.ok_or_else(invalid)?;
        zstd::bulk::decompress(&self.0, length).map_err(Malformed::new)
    }
}

// A derived implementation would handle the bytes one at a time.
impl Serialize for Compressed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Compressed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}
