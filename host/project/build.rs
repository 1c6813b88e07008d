//! `include_dir!` does not tell cargo of files that are added or removed.

fn main() {
    println!("cargo::rerun-if-changed=sdk");
    println!("cargo::rerun-if-changed=template");
}
