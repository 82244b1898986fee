//! The build script of the `lagotto` binary.

fn main() {
    // Templates are static data full of pointers. Relocating them would take a third of the time
    // and of the memory of a short run.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    println!("cargo::rerun-if-changed=languages/link.rs");
}
