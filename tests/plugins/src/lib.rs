//! What the plugins that the end-to-end tests run have in common. Each file in `examples/` is one component.

/// A plugin on ConfigMaps that runs `$misdeed` for each one whose name starts with `bad`, and prints
/// `{"handled": NAME}` for every one that it gets through.
#[macro_export]
macro_rules! in_handler {
    ($misdeed:expr) => {
        struct Misbehaves;

        impl kubehook_sdk::Plugin for Misbehaves {
            fn manifest() -> kubehook_sdk::Manifest {
                kubehook_sdk::Manifest::new(env!("CARGO_CRATE_NAME")).watch("v1", "ConfigMap")
            }

            fn new(_: kubehook_sdk::Config) -> kubehook_sdk::Result<Self> {
                Ok(Self)
            }

            fn on_change(
                &mut self,
                _: &kubehook_sdk::Event,
                object: &kubehook_sdk::Object,
            ) -> kubehook_sdk::Result<()> {
                let misdeed: fn() -> kubehook_sdk::Result<()> = $misdeed;
                if object.name().starts_with("bad") {
                    misdeed()?;
                }
                println!(r#"{{"handled":"{}"}}"#, object.name());
                Ok(())
            }
        }

        kubehook_sdk::export!(Misbehaves);
    };
}

/// A plugin that calls one function in `manifest`, and another in `init`.
#[macro_export]
macro_rules! at_start {
    (manifest: $in_manifest:expr, init: $in_init:expr) => {
        struct Misbehaves;

        impl kubehook_sdk::Plugin for Misbehaves {
            fn manifest() -> kubehook_sdk::Manifest {
                $in_manifest();
                kubehook_sdk::Manifest::new(env!("CARGO_CRATE_NAME")).watch("v1", "ConfigMap")
            }

            fn new(_: kubehook_sdk::Config) -> kubehook_sdk::Result<Self> {
                $in_init();
                Ok(Self)
            }
        }

        kubehook_sdk::export!(Misbehaves);
    };
}

/// Does nothing.
pub fn behave() {}

/// Computes for ever.
pub fn spin() {
    while std::hint::black_box(true) {}
}

/// Waits in the host for an hour.
pub fn sleep() {
    std::thread::sleep(std::time::Duration::from_secs(3600));
}
