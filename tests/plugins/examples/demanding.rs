//! Needs one of each sort of grant, and does nothing.

use kubehook_sdk::prelude::*;

struct Demanding;

impl Plugin for Demanding {
    fn manifest() -> Manifest {
        Manifest::new("demanding")
            .watch("apps/v1", "Deployment")
            .needs(Permission::new("apps/v1", "Deployment", [Verb::Patch]).status())
            .needs(Permission::new("v1", "Secret", [Verb::Get]).namespaces(["ops"]).names(["tls-*"]))
            .needs(Permission::new("*", "*", [Verb::Delete]))
            .needs_http("http://127.0.0.1:8080")
            .needs_writable_folder("out")
    }

    fn new(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

kubehook_sdk::export!(Demanding);
