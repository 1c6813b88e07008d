//! The frames of a plugin's durable state.

use std::sync::Arc;

use kubehook_capabilities::StateEntries;

use super::compressed::{Compressed, MAX_EXPANDED_BYTES};
use crate::checkpoint::error::Malformed;

/// A frame ends when it has this much to compress.
const FRAME_BYTES: usize = 4 << 20;

/// A key, with its value unless it was deleted.
type Change<'a> = (&'a str, Option<&'a [u8]>);

/// The content of the frames for `changes`.
pub fn pack_state(changes: &[(String, Option<Arc<[u8]>>)]) -> Result<Vec<Compressed>, Malformed> {
    let mut packed = Vec::new();
    let mut batch: Vec<Change<'_>> = Vec::new();
    let mut bytes = 0;
    for (index, (key, value)) in changes.iter().enumerate() {
        batch.push((key, value.as_deref()));
        bytes += key.len() + value.as_deref().map_or(0, <[u8]>::len);
        if bytes >= FRAME_BYTES || index + 1 == changes.len() {
            packed.push(Compressed::new(&postcard::to_stdvec(&batch).map_err(Malformed::new)?, MAX_EXPANDED_BYTES)?);
            batch.clear();
            bytes = 0;
        }
    }
    Ok(packed)
}

/// Applies one frame's changes. They are read one at a time, since a list of them takes far more memory than its bytes.
pub fn apply_state(packed: &Compressed, state: &mut StateEntries) -> Result<(), Malformed> {
    let bytes = packed.expand(MAX_EXPANDED_BYTES)?;
    let (count, mut rest) = postcard::take_from_bytes::<usize>(&bytes).map_err(Malformed::new)?;
    for _ in 0..count {
        let change: Change<'_>;
        (change, rest) = postcard::take_from_bytes(rest).map_err(Malformed::new)?;
        match change {
            (key, Some(value)) => state.insert(key.to_owned(), value.into()),
            (key, None) => state.remove(key),
        };
    }
    Ok(())
}
