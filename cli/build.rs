//! The limits on a template's nesting count on the 8 MiB of stack that Linux and macOS give. Windows gives 1 MiB.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("windows-msvc")) {
        println!("cargo::rustc-link-arg-bins=/STACK:8388608");
    }
}
