//! The `admission` interface: the request that a call is for.

use kubehook_cluster::Object;
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::admission::make_patch;
use crate::bindings::kubehook::plugin::admission;
use crate::host_state::HostState;

impl admission::Host for HostState {
    fn active(&mut self) -> Result<bool> {
        Ok(self.context.is_for_admission)
    }

    fn request(&mut self) -> Result<Option<String>> {
        Ok(self.request.as_deref().map(serde_json::to_string).transpose()?)
    }

    fn old_object(&mut self) -> Result<Option<Resource<Object>>> {
        let old = self.request.as_ref().and_then(|request| request.old.clone());
        Ok(old.map(|old| self.handles.push(old)).transpose()?)
    }

    fn make_patch(
        &mut self,
        object: Resource<Object>,
        before: String,
        after: String,
    ) -> Result<Result<String, String>> {
        Ok(make_patch(self.handles.get(&object)?.json(), &before, &after))
    }
}
