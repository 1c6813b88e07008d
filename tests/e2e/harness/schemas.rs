//! The JSON Schemas against the files that they describe.

use std::fs;

use kubehook_cluster::{manifests, yaml};
use kubehook_tests::{Workspace, in_repository};
use serde_json::Value;

fn checker(of: &str) -> impl Fn(&str) -> Result<(), String> + use<> {
    let schema = Workspace::default().run(&format!("schema {of}")).expect(0, &[]).stdout.parse().unwrap();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:schema", schema).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |text| {
        schemas.validate(&yaml::documents::<Value>(text).unwrap()[0], index).map_err(|error| format!("{error:#}"))
    }
}

#[test]
fn the_schemas_accept_every_shipped_file() {
    let (check_settings, check_tests, mut checked) = (checker("settings"), checker("test"), 0);
    let [plugins, timelines] = ["plugins", "tests/timelines"].map(in_repository);
    let files = manifests::walk(&plugins).filter(|entry| entry.as_ref().unwrap().depth() == 2);
    for entry in files.chain(manifests::walk(&timelines).filter(|entry| entry.as_ref().unwrap().depth() == 1)) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            let check = if path.to_string_lossy().ends_with(".test.yaml") { &check_tests } else { &check_settings };
            assert_eq!(check(&fs::read_to_string(&path).unwrap()), Ok(()), "{}", path.display());
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
fn the_schemas_refuse_what_the_host_refuses() {
    let (check_settings, check_tests) = (checker("settings"), checker("test"));
    for settings in
        ["alow: {}", "subscriptions: [{knd: Pod}]", "allow: {kubernetes: [{apiVersion: v1, kind: Pod, verbs: [fly]}]}"]
    {
        assert!(check_settings(settings).is_err(), "{settings}");
    }
    for step in [
        "aply",
        "{configure: {alow: {}}}",
        "{expect: {outputs: []}}",
        "{expect: {logs: [{mesage: x}]}}",
        "{apply: {kind: Pod}}",
    ] {
        assert!(check_tests(&format!("tests: [{{name: a, steps: [{step}]}}]")).is_err(), "{step}");
    }
}
