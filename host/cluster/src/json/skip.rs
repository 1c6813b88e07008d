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
    /// The place in `block` of the bracket that closes the outermost one, if it is there.
    #[inline]
    fn end_in(&mut self, block: &[u8; BLOCK]) -> Option<usize> {
        let Masks { quotes, backslashes, openers, closers } = Masks::of(block);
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
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    let mut carry = Carry { depth, ..Carry::default() };
    for (index, block) in blocks.iter().enumerate() {
        if let Some(place) = carry.end_in(block) {
            return Some(index * BLOCK + place + 1);
        }
    }
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    carry.end_in(&last).map(|place| blocks.len() * BLOCK + place + 1)
}
