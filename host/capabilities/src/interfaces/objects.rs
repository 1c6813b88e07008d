//! The `objects` interface: the fields of an object, read on demand.

use std::borrow::Cow;

use kubehook_cluster::{LabelSelector, Object, Pointer};
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::bindings::kubehook::plugin::objects;
use crate::host_state::HostState;

impl objects::Host for HostState {}

impl objects::HostObject for HostState {
    fn api_version(&mut self, object: Resource<Object>) -> Result<String> {
        Ok(self.handles.get(&object)?.kind().api_version().to_owned())
    }

    fn plural(&mut self, object: Resource<Object>) -> Result<String> {
        Ok(self.handles.get(&object)?.resource().plural.clone())
    }

    fn kind(&mut self, object: Resource<Object>) -> Result<String> {
        Ok(self.handles.get(&object)?.kind().name().to_owned())
    }

    fn namespace(&mut self, object: Resource<Object>) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.key().namespace().map(str::to_owned))
    }

    fn name(&mut self, object: Resource<Object>) -> Result<String> {
        Ok(self.handles.get(&object)?.key().name().to_owned())
    }

    fn uid(&mut self, object: Resource<Object>) -> Result<String> {
        Ok(self.handles.get(&object)?.uid().to_owned())
    }

    fn resource_version(&mut self, object: Resource<Object>) -> Result<String> {
        Ok(self.handles.get(&object)?.version().to_owned())
    }

    fn generation(&mut self, object: Resource<Object>) -> Result<Option<u64>> {
        Ok(self.handles.get(&object)?.generation())
    }

    fn condition(&mut self, object: Resource<Object>, name: String) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.condition(&name).map(str::to_owned))
    }

    fn pod_spec_pointer(&mut self, object: Resource<Object>) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.kind().pod_spec_pointer().map(str::to_owned))
    }

    fn label(&mut self, object: Resource<Object>, key: String) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.label(&key).map(Cow::into_owned))
    }

    fn labels(&mut self, object: Resource<Object>) -> Result<Vec<(String, String)>> {
        Ok(self.handles.get(&object)?.labels().map(owned).collect())
    }

    fn annotation(&mut self, object: Resource<Object>, key: String) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.annotation(&key).map(Cow::into_owned))
    }

    fn annotations(&mut self, object: Resource<Object>) -> Result<Vec<(String, String)>> {
        Ok(self.handles.get(&object)?.annotations().map(owned).collect())
    }

    fn matches(&mut self, object: Resource<Object>, selector: String) -> Result<Result<bool, String>> {
        let object = self.handles.get(&object)?;
        Ok(selector
            .parse::<LabelSelector>()
            .map(|selector| selector.matches(object))
            .map_err(|error| error.to_string()))
    }

    fn terminating(&mut self, object: Resource<Object>) -> Result<bool> {
        Ok(self.handles.get(&object)?.is_terminating())
    }

    fn field(&mut self, object: Resource<Object>, pointer: String) -> Result<Result<Option<String>, String>> {
        let object = self.handles.get(&object)?;
        Ok(pointer
            .parse::<Pointer>()
            .map(|pointer| pointer.find_all(object.json()).map(Cow::into_owned))
            .map_err(|error| error.to_string()))
    }

    fn json(&mut self, object: Resource<Object>) -> Result<String> {
        Ok(self.handles.get(&object)?.json().to_owned())
    }

    fn partial(&mut self, object: Resource<Object>) -> Result<bool> {
        Ok(self.handles.get(&object)?.is_partial())
    }

    fn lacks(&mut self, object: Resource<Object>, pointer: String) -> Result<Result<bool, String>> {
        let object = self.handles.get(&object)?;
        Ok(pointer.parse::<Pointer>().map(|pointer| object.lacks(&pointer)).map_err(|error| error.to_string()))
    }

    fn drop(&mut self, object: Resource<Object>) -> Result<()> {
        self.handles.delete(object)?;
        Ok(())
    }
}

fn owned((key, value): (Cow<'_, str>, Cow<'_, str>)) -> (String, String) {
    (key.into_owned(), value.into_owned())
}
