//! Keeps the compiled functions of a large module, so that its next build compiles only those that differ.
//!
//! Nearly all of a Python or JavaScript plugin is its interpreter. Cranelift finds a function by the SHA-256 of its code
//! and of the compiler's settings, so an entry from another module is either the same function or is not used.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;

use parking_lot::Mutex;
use wasmtime::CacheStore;

use super::cache::CodeCache;

/// A smaller module has no interpreter, and few of its functions stay the same from build to build.
const MIN_MODULE_BYTES: usize = 8 << 20;
/// Modules share an entry if they are in the same step of size, which keeps the languages apart.
const SIZE_STEP: usize = 4 << 20;
/// The entry is written again when more than one in this many functions were compiled.
const REWRITE_ONE_IN: usize = 10;

#[derive(Debug, Default)]
pub struct FunctionCache {
    /// The functions that the last build left. Each moves to `used` when it is asked for.
    stored: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
    used: Mutex<Used>,
}

#[derive(Debug, Default)]
struct Used {
    functions: HashMap<Vec<u8>, Vec<u8>>,
    compiled: usize,
}

impl FunctionCache {
    /// The key of a module's functions in the compile cache, if they are worth keeping.
    pub fn key(module: &[u8], fingerprint: &str) -> Option<String> {
        (module.len() >= MIN_MODULE_BYTES).then(|| format!("functions-{}-{fingerprint}", module.len() / SIZE_STEP))
    }

    pub fn load(cache: &CodeCache, key: &str) -> Self {
        let bytes = cache.get(key).unwrap_or_default();
        let functions: Vec<(&[u8], &[u8])> = postcard::from_bytes(&bytes).unwrap_or_default();
        let stored = functions.into_iter().map(|(key, code)| (key.to_vec(), code.to_vec())).collect();
        Self { stored: Mutex::new(stored), used: Mutex::default() }
    }

    /// Replaces the entry with the functions of this module, unless it has most of them.
    pub fn save(&self, cache: &CodeCache, key: &str) -> io::Result<()> {
        let Used { functions, compiled } = std::mem::take(&mut *self.used.lock());
        if compiled * REWRITE_ONE_IN <= functions.len() {
            return Ok(());
        }
        let bytes = postcard::to_stdvec(&functions).map_err(io::Error::other)?;
        drop(functions);
        cache.put(key, &bytes)
    }
}

impl CacheStore for FunctionCache {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let mut used = self.used.lock();
        used.functions.extend(self.stored.lock().remove_entry(key));
        used.functions.get(key).cloned().map(Cow::Owned)
    }

    fn insert(&self, key: &[u8], mut code: Vec<u8>) -> bool {
        code.shrink_to_fit();
        let mut used = self.used.lock();
        used.compiled += 1;
        used.functions.insert(key.to_vec(), code);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tempfile::TempDir;
    use wasmtime::Engine;

    use super::*;
    use crate::engine;

    /// A component with 20 fixed functions, and one that returns `last`.
    fn component(last: i32) -> Vec<u8> {
        let function = |value| format!("(func (export \"f{value}\") (result i32) i32.const {value})");
        let functions: String = (0..20).chain([last]).map(function).collect();
        wat::parse_str(format!("(component (core module {functions}))")).unwrap()
    }

    /// The native code, and how many functions were compiled for it.
    fn compile(cache: &CodeCache, component: &[u8]) -> (Vec<u8>, usize) {
        let functions = Arc::new(FunctionCache::load(cache, "key"));
        let mut config = engine::config();
        config.enable_incremental_compilation(functions.clone()).unwrap();
        // Cranelift's key includes exception tables that a thread's earlier functions left, so threads vary the count.
        config.parallel_compilation(false);
        let code = Engine::new(&config).unwrap().precompile_component(component).unwrap();
        let compiled = functions.used.lock().compiled;
        functions.save(cache, "key").unwrap();
        (code, compiled)
    }

    #[test]
    fn a_second_build_compiles_only_what_differs_and_gets_the_same_code() {
        let folder = TempDir::new().unwrap();
        let cache = CodeCache::open(&folder.path().join("cache")).unwrap();
        assert!(compile(&cache, &component(100)).1 > 20);
        let (code, compiled) = compile(&cache, &component(101));
        assert!((1..=2).contains(&compiled), "{compiled}");
        assert!(code == engine::new().unwrap().precompile_component(&component(101)).unwrap());
    }
}
