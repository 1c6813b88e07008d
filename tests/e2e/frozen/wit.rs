//! Today's WIT contains WIT 0.1.0.

use std::collections::BTreeSet;
use std::fs;

use kubehook_tests::in_repository;
use wit_bindgen_core::wit_parser::{Function, Handle, Resolve, Type, TypeDefKind, WorldItem};

use super::frozen;

/// Everything that a built plugin can depend on, one line each.
///
/// An added import only adds lines. An added record field, variant case or export changes a line, as it must:
/// each of those would break a plugin that was built before it.
fn surface(text: &str) -> BTreeSet<String> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("plugin.wit", text).unwrap();
    let package = &resolve.packages[package];
    let version = package.name.version.as_ref().unwrap();
    let mut lines = BTreeSet::from([format!(
        "package {}:{}@{}.{}",
        package.name.namespace, package.name.name, version.major, version.minor
    )]);

    for (name, id) in &package.interfaces {
        let interface = &resolve.interfaces[*id];
        lines.extend(
            interface.types.iter().map(|(own, id)| format!("{name}.{own} = {}", shape(&resolve, &Type::Id(*id)))),
        );
        lines.extend(interface.functions.values().map(|function| format!("{name}.{}", signature(&resolve, function))));
    }
    for (name, id) in &package.worlds {
        let interface_of = |item: &WorldItem| match item {
            WorldItem::Interface { id, .. } => &resolve.interfaces[*id],
            _ => panic!("the world {name} has an item that is no interface"),
        };
        let world = &resolve.worlds[*id];
        lines.extend(world.imports.values().map(|item| format!("{name} imports {:?}", interface_of(item).name)));
        let exports = world.exports.values().map(interface_of);
        let exports: Vec<_> =
            exports.map(|interface| (&interface.name, Vec::from_iter(interface.functions.keys()))).collect();
        lines.insert(format!("{name} exports {exports:?}"));
    }
    lines
}

fn signature(resolve: &Resolve, function: &Function) -> String {
    let parameters = function.params.iter().map(|parameter| (&parameter.name, shape(resolve, &parameter.ty)));
    format!("{}({:?}) -> {}", function.name, Vec::from_iter(parameters), optional(resolve, function.result))
}

fn optional(resolve: &Resolve, of: Option<Type>) -> String {
    of.map_or_else(|| "_".to_owned(), |of| shape(resolve, &of))
}

/// A type, spelled out down to its primitives and resources.
fn shape(resolve: &Resolve, of: &Type) -> String {
    let Type::Id(id) = of else { return format!("{of:?}") };
    let definition = &resolve.types[*id];
    let inner = |of: &Type| shape(resolve, of);
    let parts: Vec<String> = match &definition.kind {
        TypeDefKind::Type(alias) => return inner(alias),
        TypeDefKind::Resource => vec![definition.name.clone().unwrap()],
        TypeDefKind::Handle(Handle::Own(id) | Handle::Borrow(id)) => vec![inner(&Type::Id(*id))],
        TypeDefKind::Record(record) => {
            record.fields.iter().map(|field| format!("{}: {}", field.name, inner(&field.ty))).collect()
        }
        TypeDefKind::Variant(variant) => {
            variant.cases.iter().map(|case| format!("{}: {}", case.name, optional(resolve, case.ty))).collect()
        }
        TypeDefKind::Enum(cases) => cases.cases.iter().map(|case| case.name.clone()).collect(),
        TypeDefKind::Tuple(tuple) => tuple.types.iter().map(inner).collect(),
        TypeDefKind::Result(result) => vec![optional(resolve, result.ok), optional(resolve, result.err)],
        TypeDefKind::Option(element) | TypeDefKind::List(element) => vec![inner(element)],
        other => panic!("this test cannot compare a {} yet", other.as_str()),
    };
    format!("{}<{}>", definition.kind.as_str(), parts.join(", "))
}

fn frozen_wit() -> String {
    fs::read_to_string(frozen("plugin.wit")).unwrap()
}

fn lost_in(text: &str) -> Vec<String> {
    surface(&frozen_wit()).difference(&surface(text)).cloned().collect()
}

#[test]
fn todays_wit_contains_the_frozen_one() {
    assert_eq!(lost_in(&fs::read_to_string(in_repository("wit/plugin.wit")).unwrap()), [""; 0]);
}

#[test]
fn the_comparison_accepts_a_new_import_and_notices_each_breaking_change() {
    let edited = |old: &str, new: &str| {
        assert!(frozen_wit().contains(old), "{old}");
        frozen_wit().replacen(old, new, 1)
    };
    assert_eq!(lost_in(&edited("merged: func() -> bool;", "merged: func() -> bool; id: func() -> string;")), [""; 0]);
    assert_eq!(lost_in(&edited("plugin@0.1.0", "plugin@0.1.1")), [""; 0]);
    for (old, new) in [
        ("plugin@0.1.0", "plugin@0.2.0"),
        ("merged: func() -> bool;", ""),
        ("attempt: func() -> u32", "attempt: func() -> u64"),
        ("record problem {", "record problem { code: u16,"),
        ("on-synced: func()", "on-stop: func(); on-synced: func()"),
        ("import metrics;", ""),
    ] {
        assert_ne!(lost_in(&edited(old, new)), [""; 0], "{old} => {new}");
    }
}
