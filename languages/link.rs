//! The build script of the `lagotto` binary.

fn main() {
    // Templates are static data full of pointers. Relocating them would take a third of the time
    // and of the memory of a short run.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // The JDK's libraries then take the program for the VM that they need.
    println!("cargo::rustc-link-arg-bins=-Wl,-soname,libjvm.so");
    for symbols in ["JVM_*", "JNI_*", "jio_*"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={symbols}");
    }
    println!("cargo::rerun-if-changed=languages/link.rs");
}
