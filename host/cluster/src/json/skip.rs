//! Finds the end of an object or array, 64 bytes at a time. Most of an event's bytes are read only here.
//!
//! Each block becomes masks with one bit for each byte, and the brackets outside strings are counted.

use wide::u8x16;

const BLOCK: usize = 64;

struct Masks {
    quotes: u64,
    backslashes: u64,
    openers: u64,
    closers: u64,
}

impl Masks {
    #[inline]
    fn of(block: &[u8; BLOCK]) -> Self {
        let mut masks = Self { quotes: 0, backslashes: 0, openers: 0, closers: 0 };
        for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let equal = |bytes: u8x16, byte| u64::from(bytes.simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * index);
            let bytes = u8x16::from_array(*lane);
            // A square bracket differs from a curly one in this bit alone.
            let curled = bytes | u8x16::splat(0x20);
            masks.quotes |= equal(bytes, b'"');
            masks.backslashes |= equal(bytes, b'\\');
            masks.openers |= equal(curled, b'{');
            masks.closers |= equal(curled, b'}');
        }
        masks
    }

    /// Like [`of`](Self::of), with lanes that are twice as wide.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    #[inline]
    fn with_avx2(block: &[u8; BLOCK]) -> Self {
        use std::arch::x86_64::{
            _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_or_si256, _mm256_set1_epi8, _mm256_setr_epi64x,
        };

        let mut masks = Self { quotes: 0, backslashes: 0, openers: 0, closers: 0 };
        for (index, lane) in block.as_chunks::<32>().0.iter().enumerate() {
            let equal = |bytes, byte: u8| {
                let bits = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte.cast_signed())));
                u64::from(bits.cast_unsigned()) << (32 * index)
            };
            let word = |at: usize| i64::from_le_bytes(lane.as_chunks().0[at]);
            let bytes = _mm256_setr_epi64x(word(0), word(1), word(2), word(3));
            let curled = _mm256_or_si256(bytes, _mm256_set1_epi8(0x20));
            masks.quotes |= equal(bytes, b'"');
            masks.backslashes |= equal(bytes, b'\\');
            masks.openers |= equal(curled, b'{');
            masks.closers |= equal(curled, b'}');
        }
        masks
    }
}

/// The state that is carried from one block to the next.
#[derive(Default)]
struct Carry {
    depth: usize,
    /// 1 if the next byte is escaped.
    escaped: u64,
    /// All ones inside a string.
    in_string: u64,
}

impl Carry {
    /// The place in a block of the bracket that closes the outermost one, if it is there.
    #[inline(always)]
    fn end_in(&mut self, Masks { quotes, backslashes, openers, closers }: Masks) -> Option<usize> {
        let quotes = quotes & !self.escaped_by(backslashes);
        let in_string = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ (odd << shift)) ^ self.in_string;
        self.in_string = (in_string >> 63).wrapping_neg();

        let openers = openers & !in_string;
        let mut closers = closers & !in_string;
        let opened = openers.count_ones() as usize;
        let closed = closers.count_ones() as usize;
        if closed >= self.depth {
            for closed in 1..=closed {
                let place = closers.trailing_zeros();
                if closed == self.depth + (openers & ((1 << place) - 1)).count_ones() as usize {
                    return Some(place as usize);
                }
                closers &= closers - 1;
            }
        }
        self.depth = self.depth + opened - closed;
        None
    }

    #[inline]
    fn escaped_by(&mut self, backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.escaped);
        let mut escapers = backslashes & !escaped;
        while escapers != 0 {
            let first = escapers & escapers.wrapping_neg();
            escaped |= first << 1;
            escapers &= !(first | first << 1);
            self.escaped = first >> 63;
        }
        escaped
    }
}

/// Returns how many of `bytes` it takes to close every bracket, if `depth` brackets are open before them. With a
/// `depth` of 0, `bytes` must start with an opening bracket.
pub fn brackets(bytes: &[u8], depth: usize) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        #[expect(unsafe_code, reason = "only the running CPU says whether it has these instructions")]
        // SAFETY: The CPU has both features.
        return unsafe { scan_with_avx2(bytes, depth) };
    }
    scan(bytes, depth, Masks::of)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt")]
fn scan_with_avx2(bytes: &[u8], depth: usize) -> Option<usize> {
    scan(bytes, depth, |block| Masks::with_avx2(block))
}

/// Inlining gives this function the CPU features of its caller.
#[inline(always)]
fn scan(bytes: &[u8], depth: usize, masks_of: impl Fn(&[u8; BLOCK]) -> Masks) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    let mut carry = Carry { depth, ..Carry::default() };
    for (index, block) in blocks.iter().enumerate() {
        if let Some(place) = carry.end_in(masks_of(block)) {
            return Some(index * BLOCK + place + 1);
        }
    }
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    carry.end_in(masks_of(&last)).map(|place| blocks.len() * BLOCK + place + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_cpu_finds_the_same_end() {
        kubehook_fuzz::run(2000, (r#"[\[\]{}"\\aé;=]{0,300}"#, 1..12_usize), |(text, depth)| {
            prop_assert_eq!(brackets(text.as_bytes(), depth), scan(text.as_bytes(), depth, Masks::of));
            Ok(())
        });
    }
}
