//! `wasi:http`, with one fix: wasmtime's `handle` takes a `request-options` and never frees it, so an
//! instance would run out of handles.

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::LinkOptions;
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;
use wasmtime_wasi_http::p2::bindings::http::types::{self, OutgoingRequest, RequestOptions};
use wasmtime_wasi_http::{WasiHttp, WasiHttpView};

/// An import of any 0.2 version resolves to this name.
const OUTGOING_HANDLER: &str = "wasi:http/outgoing-handler@0.2.0";

type Arguments = (Resource<OutgoingRequest>, Option<Resource<RequestOptions>>);

pub fn add_to_linker<T: WasiHttpView + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, WasiHttp>(linker, &LinkOptions::default().into(), T::http)?;
    let handle = |mut store: StoreContextMut<'_, T>, (request, options): Arguments| {
        let mut http = store.data_mut().http();
        let sent = http.handle(request, options.as_ref().map(|options| Resource::new_borrow(options.rep())));
        options.map(|options| http.table.delete(options)).transpose()?;
        Ok((match sent {
            Ok(response) => Ok(response),
            Err(error) => Err(error.downcast()?),
        },))
    };
    linker.instance(OUTGOING_HANDLER)?.func_wrap("handle", handle)
}
