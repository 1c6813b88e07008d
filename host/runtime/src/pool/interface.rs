//! What the dispatcher needs of a plugin's instances.

use super::call::{Call, CallRecord};

/// The instances of one version. [`WasmPool`](super::WasmPool) runs a component, and tests use a fake.
///
/// A pool starts out with a draft of the plugin's state, since its version may never replace the running one.
pub trait Pool: Send + Sync + 'static {
    /// Makes one call, on an idle instance. [`Call::Init`] adds an instance.
    ///
    /// The pool changes nothing in the host. Whatever the call asks for is in its record.
    fn call(&self, call: Call, attempt: u32) -> impl Future<Output = CallRecord> + Send;

    /// Whether an instance can take the next call. If not, that call must be [`Call::Init`].
    fn has_idle_instance(&self) -> bool;

    /// Whether a running call is computing. Otherwise they all wait for I/O.
    fn is_computing(&self) -> bool;

    /// Drops the idle instances, except the `keep` that were used last.
    fn discard_instances(&self, keep: usize);

    /// Drops the instances that have had no call since the last time. One instance always stays.
    fn retire_unused(&self);

    /// Moves from the draft to the plugin's real state, and keeps what `init` wrote.
    ///
    /// Returns false, and drops the instance, if `init` read state that the running version has changed since.
    fn adopt_state(&mut self) -> bool;

    fn size(&self) -> PoolSize;
}

/// The instances of a pool, idle or not.
#[derive(Clone, Copy, Default)]
pub struct PoolSize {
    pub instances: usize,
    /// Their memory after their last calls, in bytes.
    pub memory: u64,
}
