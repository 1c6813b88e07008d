//! The limits on compiling.

use std::time::Duration;

use super::CompileError;

/// How many times slower the compiler is taken to be. A plugin's `cargo test` builds wasmtime without optimisation.
const SLOWDOWN: u32 = if cfg!(debug_assertions) { 20 } else { 1 };

/// The least and the most memory that a compiler must leave free in its container.
const MIN_RESERVE_BYTES: u64 = 16 << 20;
const MAX_RESERVE_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy)]
pub struct CompileLimits {
    /// The most resident memory of one compiler process, and of all together.
    pub memory: u64,
    /// The most CPU time of one process, over all its threads. Other load on the machine does not count against it.
    pub cpu_time: Duration,
    /// The most real time of one process. It ends a process that gets almost no CPU.
    pub timeout: Duration,
}

impl Default for CompileLimits {
    fn default() -> Self {
        Self {
            memory: 2 << 30,
            cpu_time: Duration::from_mins(5) * SLOWDOWN,
            timeout: Duration::from_mins(30) * SLOWDOWN,
        }
    }
}

/// The resources that a compiler process uses.
#[derive(Clone, Copy, Default)]
pub struct ProcessUsage {
    pub memory: u64,
    pub cpu_time: Duration,
    pub elapsed: Duration,
    pub container: Option<ContainerMemory>,
}

/// The memory of the cgroup that holds the host and its compiler processes.
#[derive(Clone, Copy)]
pub struct ContainerMemory {
    pub limit: u64,
    /// The bytes that are free, or that the kernel can reclaim.
    pub available: u64,
}

impl CompileLimits {
    /// Fails if the process must be stopped.
    pub fn check(&self, usage: &ProcessUsage) -> Result<(), CompileError> {
        if usage.memory > self.memory {
            return Err(CompileError::Memory(self.memory));
        }
        if usage.cpu_time > self.cpu_time {
            return Err(CompileError::CpuTime(self.cpu_time));
        }
        if usage.elapsed > self.timeout {
            return Err(CompileError::Timeout(self.timeout));
        }
        let Some(container) = usage.container else { return Ok(()) };
        // The reserve covers the growth until the next measurement, so a small process needs less of it.
        let reserve = (container.limit / 8).clamp(MIN_RESERVE_BYTES, MAX_RESERVE_BYTES).min(usage.memory);
        if container.available < reserve {
            return Err(CompileError::ContainerMemory(container.limit));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_in_container(limit_mib: u64, available_mib: u64, own_mib: u64) -> Result<(), CompileError> {
        let container = Some(ContainerMemory { limit: limit_mib << 20, available: available_mib << 20 });
        CompileLimits::default().check(&ProcessUsage { memory: own_mib << 20, container, ..ProcessUsage::default() })
    }

    #[test]
    fn a_compiler_is_stopped_before_its_container_is_full() {
        assert_eq!(check_in_container(512, 65, 400), Ok(()));
        assert_eq!(check_in_container(512, 63, 400), Err(CompileError::ContainerMemory(512 << 20)));
    }

    #[test]
    fn a_small_compiler_may_run_in_a_container_that_is_nearly_full() {
        assert_eq!(check_in_container(4096, 40, 30), Ok(()));
        assert_eq!(check_in_container(4096, 20, 30), Err(CompileError::ContainerMemory(4 << 30)));
    }
}
