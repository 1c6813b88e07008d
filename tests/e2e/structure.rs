//! The runtime's modules import one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use kubehook_tests::in_repository;

/// A module's path below its crate's root.
type Module = Vec<String>;

/// The source of each module at or below `folder`, without its tests.
fn read_modules(folder: &Path, parent: &Module, modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.clone();
        module.extend((name != "mod" && name != "lib").then(|| name.to_owned()));
        match name {
            "tests" => {}
            _ if path.is_dir() => read_modules(&path, &module, modules),
            _ => {
                let source = fs::read_to_string(&path).unwrap();
                modules.insert(module, source.split("mod tests {").next().unwrap().to_owned());
            }
        }
    }
}

/// The modules that `module` names in its code. A name that a parent re-exports counts as that parent.
fn imports(module: &Module, modules: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let code = modules[module].lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
    let resolve = |path: &str| {
        let (first, rest) = path.split_once("::")?;
        let mut target = match first {
            "crate" => Vec::new(),
            "super" => module[..module.len() - 1].to_vec(),
            "self" => module.clone(),
            _ if modules.contains_key(&[&module[..], &[first.to_owned()]].concat()) => {
                [&module[..], &[first.to_owned()]].concat()
            }
            _ => return None,
        };
        target.extend(rest.split("::").map(str::to_owned));
        while !modules.contains_key(&target) {
            target.pop();
        }
        Some(target)
    };
    paths.filter_map(resolve).filter(|target| target != module).collect()
}

/// The modules that are in a cycle of imports, or that import one that is.
fn cyclic(modules: &BTreeMap<Module, String>) -> Vec<String> {
    let mut left: BTreeMap<_, _> = modules.keys().map(|module| (module, imports(module, modules))).collect();
    while let Some(leaf) =
        left.keys().copied().find(|module| left[module].iter().all(|other| !left.contains_key(other)))
    {
        left.remove(leaf);
    }
    left.keys().map(|module| module.join("::")).collect()
}

#[test]
fn the_runtime_has_no_cycle_of_imports() {
    let mut modules = BTreeMap::new();
    read_modules(&in_repository("host/runtime/src"), &Vec::new(), &mut modules);
    assert_eq!(cyclic(&modules), [""; 0]);

    let pool = modules.get_mut(&vec!["pool".to_owned(), "call".to_owned()]).unwrap();
    *pool += "use crate::dispatch::Dispatcher;";
    assert!(cyclic(&modules).contains(&"pool::call".to_owned()));
}
