//! The `lagotto` binary: the command line, with the languages that ship with it.

/// Compiling is a fifth faster with it than with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

lagotto_java::export_jvm!();

fn main() -> std::process::ExitCode {
    // Huge pages would double the allocator's memory in a short run, but it turns them off for the
    // whole process, and a large guest heap is much slower without them.
    _ = rustix::thread::disable_transparent_huge_pages(false);
    lagotto_tools::main(&[&lagotto_java::Java, &lagotto_lua::Lua, &lagotto_sl::SimpleLanguage])
}
