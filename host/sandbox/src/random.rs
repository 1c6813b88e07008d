//! WASI's secure random numbers, which the host can record and repeat.

use std::convert::Infallible;
use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{Rng, TryRng};

/// Is given each random number, and returns the one that the guest gets.
pub type RandomFn = Arc<dyn Fn(u64) -> u64 + Send + Sync>;

pub(crate) struct Filtered {
    pub source: StdRng,
    pub filter: RandomFn,
}

impl TryRng for Filtered {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.filter)(self.source.next_u32().into()) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok((self.filter)(self.source.next_u64()))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.try_next_u64()?.to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}
