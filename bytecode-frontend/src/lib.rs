//! Java bytecode on Lagotto.
//!
//! Each method becomes trees when it is first called, and the framework compiles those that grow
//! hot. Classes and native libraries come from an installed JDK.

mod builder;
mod class;
mod heap;
mod jdk;
mod jni;
mod launch;
mod natives;
mod nodes;
mod spin;
mod stack;
mod threads;
mod throw;
mod value;
mod vm;

use std::ffi::OsString;

use lagotto::{Command, Language, Options, Source, Thrown};

#[doc(hidden)]
pub use crate::jni::exports;
use crate::launch::Settings;

/// A program that runs it must also invoke [`export_jvm!`].
pub struct Java;

impl Language for Java {
    fn name(&self) -> &'static str {
        "Java"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["class", "jar", "java"]
    }

    fn configure(&self, words: &[OsString], options: &mut Options) {
        // The command reports a mistake in them.
        let settings = words
            .split_first()
            .filter(|it| it.0 == "java")
            .and_then(|it| Settings::parse(it.1).ok());
        settings.unwrap_or_default().configure(options);
    }

    fn run(&self, program: Source, arguments: &[String]) -> Result<(), Thrown> {
        launch::run(Settings::for_file(&program, arguments))
    }

    fn commands(&self) -> Vec<Command> {
        vec![
            Command {
                name: "java",
                summary: "Run Java, with the options of `java`",
                run: |it| launch::run(Settings::parse(it)),
            },
            Command {
                name: "disasm",
                summary: "List the bytecode of class files",
                run: disassemble,
            },
        ]
    }
}

fn disassemble(paths: &[OsString]) -> Result<(), Thrown> {
    if paths.is_empty() {
        lagotto::throw!("usage: lagotto disasm FILE.class ...");
    }
    for path in paths {
        let list = || -> Result<String, Box<dyn std::error::Error>> {
            Ok(lagotto_classfile::ClassFile::parse(std::fs::read(path)?.into())?.listing()?)
        };
        match list() {
            Ok(listing) => lagotto::write_output(listing.as_bytes())?,
            Err(error) => lagotto::throw!("{}: {error}", path.display()),
        }
    }
    Ok(())
}
