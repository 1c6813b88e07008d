//! The `state` interface: the plugin's key-value store.

use wasmtime::Result;

use crate::bindings::kubehook::plugin::state;
use crate::host_state::HostState;

impl state::Host for HostState {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.context.state.get(&key))
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<Result<(), String>> {
        Ok(self.context.state.set(key, value))
    }

    fn delete(&mut self, key: String) -> Result<()> {
        self.context.state.delete(&key);
        Ok(())
    }

    fn compare_and_swap(
        &mut self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<Result<bool, String>> {
        Ok(self.context.state.compare_and_swap(key, expected.as_deref(), value))
    }

    fn keys(&mut self, prefix: String) -> Result<Vec<String>> {
        Ok(self.context.state.keys(&prefix))
    }
}
