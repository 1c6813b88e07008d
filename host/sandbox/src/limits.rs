//! The limits on one instance, and the accounting of its memory.

use std::time::Duration;

use bytesize::ByteSize;
use wasmtime::{ResourceLimiter, format_err};

/// The resources that one instance may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most bytes that the instance's memories and tables may have together.
    pub memory: u64,
    /// The longest that one call may take, whether it computes or waits.
    pub timeout: Duration,
}

/// One budget for everything that grows. wasmtime's own limit is per memory, and none for tables.
pub(crate) struct MemoryBudget {
    limit: u64,
    used: u64,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    /// Traps if the budget is exceeded. A refused `memory.grow` would end in the guest's own abort, which names no limit.
    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let used = self.used.saturating_add(desired.saturating_sub(current).saturating_mul(unit) as u64);
        if used > self.limit {
            return Err(format_err!("it needs more memory than its limit of {} (limits.memory)", ByteSize(self.limit)));
        }
        self.used = used;
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    /// Limits the number of memories, since each reserves gigabytes of address space even while it is empty.
    fn memories(&self) -> usize {
        16
    }
}
