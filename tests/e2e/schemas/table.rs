//! The committed table of built-in types is the one that the API server's OpenAPI gives.

use std::fs::{self, File};
use std::process::Command;

use kubehook_tests::{Cluster, Workspace, in_repository, tool};
use serde_json::Value;

/// `make schemas` sets this variable, to write the table.
const UPDATE: &str = "KUBEHOOK_UPDATE_SCHEMAS";

#[test]
fn the_table_of_built_in_types_is_current() {
    let api = Cluster::shared().api();
    let mut versions: Vec<_> =
        kubehook_cluster::Resource::all_built_in().map(|resource| resource.kind.api_version().to_owned()).collect();
    versions.dedup();
    let document =
        |version: &String| api.get(&format!("/openapi/v3/{}/{version}", if version == "v1" { "api" } else { "apis" }));
    let workspace = Workspace::default();
    workspace.save("openapi.json", versions.iter().map(document).collect::<Value>().to_string());

    let mut generator = Command::new(tool("python3"));
    generator.arg(in_repository("scripts/schemas.py")).stdin(File::open(workspace.path("openapi.json")).unwrap());
    let output = generator.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = in_repository("host/cluster/src/schema/built_in.txt");
    if std::env::var_os(UPDATE).is_some() {
        fs::write(&table, &output.stdout).unwrap();
    }
    assert!(fs::read(&table).unwrap() == output.stdout, "{} is out of date; run `make schemas`", table.display());
}
