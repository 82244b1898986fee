//! The `lagotto` binary: the command line, with the languages that ship with it.

/// Compiling is a fifth faster with it than with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

lagotto_java::export_jvm!();

fn main() -> std::process::ExitCode {
    lagotto_tools::main(&[&lagotto_java::Java, &lagotto_lua::Lua, &lagotto_sl::SimpleLanguage])
}
