//! What the dispatcher needs of a plugin's instances.

use super::call::{Call, CallRecord};

/// The instances of one version. [`WasmPool`](super::WasmPool) runs a component, and tests use a fake.
///
/// A pool starts out with a draft of the plugin's state, since its version may never replace the running one.
pub trait Pool: Send + 'static {
    /// Makes one call. [`Call::Init`] starts an instance, in place of any that the pool has.
    ///
    /// The pool changes nothing in the host. Whatever the call asks for is in its record.
    fn call(&mut self, call: Call, attempt: u32) -> impl Future<Output = CallRecord> + Send;

    /// Whether an instance can take the next call. If not, that call must be [`Call::Init`].
    fn has_instance(&mut self) -> bool;

    /// Drops the pool's instances.
    fn discard_instances(&mut self);

    /// Moves from the draft to the plugin's real state, and keeps what `init` wrote.
    ///
    /// Returns false, and drops the instance, if `init` read state that the running version has changed since.
    fn adopt_state(&mut self) -> bool;

    /// The memory of the pool's instances, in bytes.
    fn memory(&self) -> u64;
}
