//! Checking that a component is a plugin, and binding its imports.

use kubehook_sandbox::{Compiled, Guest, Sandbox};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{ComponentExportIndex, HasSelf, Linker};

use crate::bindings::{Plugin, PluginPre};
use crate::host_state::HostState;

const HANDLERS: &str = "kubehook:plugin/handlers@";
/// wasmtime matches this name with every version of the series.
const HOOKS: &str = "kubehook:plugin/hooks@0.1.0";
const MUTATION: &str = "kubehook:plugin/mutation@0.1.1";
const SERIES: &str = "0.1.";

/// Why a component cannot run as a plugin.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LinkError {
    /// The component does not export the handlers.
    #[error(
        "it is a WASM component, but not a plugin: it does not export {HANDLERS}{SERIES}x\n\
         build it as a library with a kubehook SDK, or from the world `plugin` in kubehook's WIT"
    )]
    NotAPlugin,
    /// The component exports the handlers of an incompatible version of the WIT.
    #[error(
        "it was built for kubehook:plugin@{0}, and this host runs {SERIES}x\n\
         rebuild it with this host's SDK or WIT, or use a host of that version"
    )]
    OtherVersion(String),
    /// An import is unknown, or an import or export has the wrong type.
    #[error(
        "it does not fit this host: {0}\n\
         a plugin may import WASI 0.2 and kubehook:plugin; rebuild it with this host's SDK or WIT, or use a newer host"
    )]
    Mismatch(String),
}

/// A linker with every interface that a plugin can import.
pub struct PluginLinker {
    sandbox: Sandbox,
    linker: Linker<Guest<HostState>>,
}

/// A plugin's code, ready to instantiate any number of times.
#[derive(Clone)]
pub struct LinkedComponent {
    pub(crate) sandbox: Sandbox,
    pub(crate) linked: PluginPre<Guest<HostState>>,
    pub(crate) hooks: Option<ComponentExportIndex>,
    pub(crate) on_mutate: Option<ComponentExportIndex>,
    compiled: Compiled,
}

impl LinkedComponent {
    /// Whether the component exports the handlers for timers, finalizers and live configuration.
    pub fn has_hooks(&self) -> bool {
        self.hooks.is_some()
    }

    /// Whether the component exports `on-mutate`.
    pub fn can_mutate(&self) -> bool {
        self.on_mutate.is_some()
    }

    /// The names of the interfaces that the component imports.
    pub fn imported_interfaces(&self) -> Vec<String> {
        let component = self.compiled.component();
        component.component_type().imports(component.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    /// The names of the interfaces that the component exports.
    pub fn exported_interfaces(&self) -> Vec<String> {
        let component = self.compiled.component();
        component.component_type().exports(component.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    /// Whether the component imports this function of a kubehook interface, and so might call it.
    pub fn imports(&self, interface: &str, function: &str) -> bool {
        let component = self.compiled.component();
        let engine = component.engine();
        let prefix = format!("kubehook:plugin/{interface}@");
        component.component_type().imports(engine).any(|(name, import)| {
            name.starts_with(&prefix)
                && matches!(import.ty, ComponentItem::ComponentInstance(instance) if instance.get_export(engine, function).is_some())
        })
    }
}

impl PluginLinker {
    /// A linker for components that `sandbox` compiles.
    pub fn new(sandbox: &Sandbox) -> wasmtime::Result<Self> {
        let mut linker = sandbox.linker()?;
        Plugin::add_to_linker::<_, HasSelf<HostState>>(&mut linker, |guest| &mut guest.host)?;
        Ok(Self { sandbox: sandbox.clone(), linker })
    }

    /// Binds a component's imports, and finds its handlers.
    pub fn link(&self, compiled: Compiled) -> Result<LinkedComponent, LinkError> {
        let component = compiled.component();
        let shape = component.component_type();
        let version = shape.exports(component.engine()).find_map(|(name, _)| name.strip_prefix(HANDLERS));
        let version = version.ok_or(LinkError::NotAPlugin)?;
        if !version.starts_with(SERIES) {
            return Err(LinkError::OtherVersion(version.to_owned()));
        }
        let linked = self.linker.instantiate_pre(component).and_then(PluginPre::new);
        let linked = linked.map_err(|error| LinkError::Mismatch(format!("{error:#}")))?;
        let mutation = component.get_export_index(None, MUTATION);
        Ok(LinkedComponent {
            on_mutate: mutation.and_then(|interface| component.get_export_index(Some(&interface), "on-mutate")),
            sandbox: self.sandbox.clone(),
            linked,
            hooks: component.get_export_index(None, HOOKS),
            compiled,
        })
    }
}
