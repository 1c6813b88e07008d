//! The Cargo features that this crate turns on in a program that depends on it.

use std::process::Command;

/// Asks `cargo tree`, which compiles nothing, for the features of `dependency` when this crate is built alone.
fn features_of(dependency: &str, flags: &[&str]) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["tree", "--frozen", "--package", env!("CARGO_PKG_NAME"), "--edges", "normal"])
        .args(["--invert", dependency, "--depth", "0", "--format", "{f}"])
        .args(flags)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().split(',').map(str::to_owned).collect()
}

fn kubernetes_versions(flags: &[&str]) -> usize {
    features_of("k8s-openapi", flags).iter().filter(|feature| feature.starts_with("v1_")).count()
}

#[test]
fn only_the_default_features_pick_a_kubernetes_version() {
    assert_eq!(kubernetes_versions(&[]), 1);
    assert_eq!(kubernetes_versions(&["--no-default-features"]), 0);
}

#[test]
fn tokio_is_built_without_its_test_utilities() {
    let features = features_of("tokio", &[]);
    assert!(features.contains(&"time".to_owned()), "{features:?}");
    assert!(!features.contains(&"test-util".to_owned()), "{features:?}");
}
