//! Decides which bodies fit in a plugin's `limits.checkpoint`.
//!
//! The limit counts compressed bytes, which are known only when a block ends. So each body is charged by its length
//! and by how well the earlier blocks compressed.

pub struct Budget {
    /// The plugin's `limits.checkpoint`.
    pub limit: u64,
    /// A lower limit, which applies while the store has no room for every plugin's own.
    pub cap: u64,
    /// The total length of the bodies that have been admitted.
    used: usize,
    ratio: f64,
    measured_length: usize,
    measured_size: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { limit: 0, cap: u64::MAX, used: 0, ratio: 1.0, measured_length: 0, measured_size: 0 }
    }
}

impl Budget {
    /// Charges a body of this length, if it fits.
    pub fn admit(&mut self, length: usize) -> bool {
        let fits = (self.used + length) as f64 * self.ratio <= self.limit.min(self.cap) as f64;
        if fits {
            self.charge(length);
        }
        fits
    }

    /// Charges bodies that are stored already.
    pub fn charge(&mut self, length: usize) {
        self.used += length;
    }

    pub fn release(&mut self, length: usize) {
        self.used = self.used.saturating_sub(length);
    }

    /// Learns that bodies of `length` bytes were compressed to `size`.
    pub fn measure(&mut self, length: usize, size: usize) {
        if length > 0 {
            self.measured_length += length;
            self.measured_size += size;
            self.ratio = self.measured_size as f64 / self.measured_length as f64;
        }
    }

    /// Lets the next blocks alone decide the ratio.
    pub fn restart_measuring(&mut self) {
        self.measured_length = 0;
        self.measured_size = 0;
    }
}
