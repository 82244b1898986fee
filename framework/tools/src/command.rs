//! The `lagotto` command.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use lagotto::{Engine, Error, Language, Source, Thrown};

use crate::arguments::{Arguments, Command};

/// The whole `main` of a launcher for these languages.
pub fn main(languages: &[&dyn Language]) -> ExitCode {
    let commands: Vec<_> = languages.iter().flat_map(|it| it.commands()).collect();
    let arguments = Arguments::from_environment(&commands);
    let mut options = arguments.options();
    let guest: Box<dyn FnOnce() -> Result<(), Thrown> + Send> = match &arguments.command {
        Command::Run { file, args } => {
            let (language, source) = open(languages, file);
            language.configure(&[], &mut options);
            Box::new(move || language.run(source, args))
        }
        Command::Guest(words) => {
            let named =
                |it: &&dyn Language| it.commands().into_iter().find(|it| words[0] == it.name);
            let Some((language, command)) = languages.iter().find_map(|it| Some((it, named(it)?)))
            else {
                Arguments::refuse(format!("there is no command `{}`", words[0].display()));
            };
            language.configure(words, &mut options);
            Box::new(move || (command.run)(&words[1..]))
        }
    };
    let statistics = arguments.stats.as_ref().map(|path| {
        File::create(path).unwrap_or_else(|error| {
            Arguments::refuse(format!("cannot write {}: {error}", path.display()))
        })
    });

    // Traces are written as they come, and should stand among the lines that they belong with.
    let is_buffered = !io::stdout().is_terminal() && options.traced.is_empty();
    let engine = Engine::new(options);
    if is_buffered {
        engine.set_output(BufWriter::new(io::stdout()));
    }
    if let Some(timeout) = arguments.timeout {
        let engine = engine.clone();
        std::thread::spawn(move || {
            std::thread::sleep(timeout);
            engine.cancel();
        });
    }
    let mut result = engine.enter(guest);
    if let Some(mut file) = statistics {
        let written = writeln!(file, "{:#}", serde_json::json!(engine.statistics()));
        result = result.and(written.map_err(Error::from));
    }
    // The process is about to end, which frees the heap sooner than sweeping it would.
    std::mem::forget(engine);
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Exit(status)) => ExitCode::from(status as u8),
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            // There is nowhere left to report that standard error is closed.
            let _ = writeln!(io::stderr(), "{error}");
            ExitCode::FAILURE
        }
    }
}

fn open<'l>(languages: &[&'l dyn Language], file: &Path) -> (&'l dyn Language, Source) {
    let extension = file.extension().unwrap_or_default();
    let Some(language) = languages
        .iter()
        .find(|it| it.extensions().iter().any(|it| extension.eq_ignore_ascii_case(it)))
    else {
        let known: Vec<String> =
            languages.iter().flat_map(|it| it.extensions()).map(|it| format!(".{it}")).collect();
        Arguments::refuse(format!(
            "cannot tell the language of {}; known are {}",
            file.display(),
            known.join(", ")
        ));
    };
    let source = Source::from_file(file).unwrap_or_else(|error| {
        Arguments::refuse(format!("cannot read {}: {error}", file.display()))
    });
    (*language, source)
}
