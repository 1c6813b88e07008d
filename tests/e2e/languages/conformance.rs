//! One suite for every SDK, and what is particular to each.

use kubehook_tests::{Workspace, in_repository};

use super::{for_each, passing};

for_each!(the_tour_passes_the_suite: rust, python, js, go, c);
fn the_tour_passes_the_suite(language: &str) {
    let (workspace, tour) = (Workspace::default(), in_repository("examples/tour"));
    let mut command = workspace.command("test --module");
    command.arg(tour.join(language).join("dist/tour.wasm")).arg(tour.join("tour.test.yaml"));
    assert_eq!(passing(&mut command), 45);
}

// Each but C has a dependency from its language's registry too.
for_each!(its_quirks_are_handled: python, js, go, c);
fn its_quirks_are_handled(language: &str) {
    let workspace = Workspace::default();
    assert!(passing(workspace.command("test").arg(in_repository("tests/languages").join(language))) > 10);
}
