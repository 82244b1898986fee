//! The `lagotto` binary: the command line, with the languages that ship with it.

fn main() -> std::process::ExitCode {
    lagotto_tools::main(&[&lagotto_sl::SimpleLanguage])
}
