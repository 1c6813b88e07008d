//! The instances of one version of a plugin. A pool turns a call into a record, and knows no queue.

mod call;
mod interface;
mod wasm;

pub use self::call::{Call, CallRecord, EventCall, InitArguments};
pub use self::interface::{Pool, PoolSize};
pub use self::wasm::WasmPool;
