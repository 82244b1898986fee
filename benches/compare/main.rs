//! Runs guest programs on Lagotto and on a peer, checks that they agree, and compares their costs.
//!
//! A program prints `iter NANOSECONDS` after each round. Its other lines are its results.

mod measure;
mod report;

use clap::Parser;
use measure::{Costs, Run};
use report::Comparison;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

/// Compares Lagotto with another implementation, on programs that time their own rounds.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench compare --")]
struct Options {
    /// Engine options for lagotto
    #[arg(long, value_name = "ENGINE OPTIONS", allow_hyphen_values = true, value_parser = split)]
    ours: Option<Words>,
    /// The peer's command, with {} for the program; no shell is involved
    #[arg(long, value_name = "COMMAND {}", value_parser = split_peer)]
    peer: Option<Words>,
    /// Give the peer the file of the same name with this extension
    #[arg(long, value_name = "EXTENSION", requires = "peer")]
    peer_extension: Option<String>,
    /// What to take from folders; of files with the same name, the earliest in this list
    #[arg(long, value_delimiter = ',', default_value = "sl,lua,java,jar,class")]
    extension: Vec<String>,
    /// How many times each side runs each program; figures are medians
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Passed by `cargo bench`, but not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
    /// Programs, or folders of them [default: benches/programs]
    #[arg(value_name = "FILES_OR_FOLDERS")]
    paths: Vec<PathBuf>,
}

#[derive(Clone)]
struct Words(Vec<String>);

fn main() -> ExitCode {
    let options = Options::parse();
    if !options.bench && options.paths.is_empty() {
        eprintln!("nothing to test: run `cargo bench --bench compare`");
        return ExitCode::SUCCESS;
    }
    let programs = match find_programs(&options) {
        Ok(programs) => programs,
        Err(message) => {
            eprintln!("error: {message}");
            return ExitCode::from(2);
        }
    };
    let (mut comparisons, mut failures) = (Vec::new(), Vec::new());
    for program in &programs {
        eprintln!("running {}", program.display());
        match compare(&options, program) {
            Ok(comparison) => comparisons.push(comparison),
            Err(message) => {
                eprintln!("error: {}: {message}", program.display());
                failures.push((program.display().to_string(), message));
            }
        }
    }
    let render = if options.json { report::json } else { report::table };
    println!("{}", render(&comparisons, &failures));
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn split(command: &str) -> Result<Words, &'static str> {
    shlex::split(command).map(Words).ok_or("a quote or an escape is unfinished")
}

fn split_peer(command: &str) -> Result<Words, &'static str> {
    let words = split(command)?;
    let names_program = words.0.iter().any(|word| word.contains("{}"));
    names_program.then_some(words).ok_or("the command needs {} where the program goes")
}

fn find_programs(options: &Options) -> Result<Vec<PathBuf>, String> {
    let default = [Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs")];
    let mut programs = Vec::new();
    for path in if options.paths.is_empty() { &default[..] } else { &options.paths } {
        let found = programs_at(path, &options.extension);
        programs.extend(found.map_err(|error| format!("{}: {error}", path.display()))?);
    }
    Ok(programs)
}

fn programs_at(path: &Path, extensions: &[String]) -> io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let files = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let files = files.collect::<io::Result<Vec<_>>>()?;
    let (mut programs, mut names) = (Vec::new(), HashSet::new());
    for extension in extensions {
        let matching = files.iter().filter(|file| file.extension() == Some(extension.as_ref()));
        programs.extend(matching.filter(|file| names.insert(file.file_stem())).cloned());
    }
    if programs.is_empty() {
        return Err(io::Error::other(format!("no file ends in .{}", extensions.join(" or ."))));
    }
    programs.sort();
    Ok(programs)
}

fn compare(options: &Options, program: &Path) -> Result<Comparison, String> {
    let mut sides = vec![("lagotto", our_command(options, program), Vec::new())];
    sides.extend(peer_command(options, program).map(|command| ("the peer", command, Vec::new())));
    let mut reference = expected_results(program)?.map(|lines| ("the .expected file", lines));
    // The sides take turns, so that a change in the machine's load affects both.
    for _ in 0..options.runs {
        for (side, command, runs) in &mut sides {
            let Run { results, costs } = measure::run(command)?;
            let (source, expected) = reference.get_or_insert_with(|| (*side, results.clone()));
            if let Some((found, wanted)) = first_difference(&results, expected) {
                return Err(format!("{side} printed {found} where {source} has {wanted}"));
            }
            runs.push(costs);
        }
    }
    let costs = |side: usize| sides.get(side).map(|(_, _, runs)| Costs::median(runs));
    let name = program.file_name().unwrap_or_default().display().to_string();
    Ok(Comparison { name, ours: costs(0).unwrap_or_default(), peer: costs(1) })
}

fn our_command(options: &Options, program: &Path) -> Vec<OsString> {
    let mut command = vec![env!("CARGO_BIN_EXE_lagotto").into()];
    command.extend(options.ours.iter().flat_map(|words| &words.0).map(OsString::from));
    command.extend(["run".into(), program.into()]);
    command
}

fn peer_command(options: &Options, program: &Path) -> Option<Vec<OsString>> {
    let twin = options.peer_extension.as_ref().map(|extension| program.with_extension(extension));
    let file = twin.as_deref().unwrap_or(program).to_string_lossy();
    Some(options.peer.as_ref()?.0.iter().map(|word| word.replace("{}", &file).into()).collect())
}

fn expected_results(program: &Path) -> Result<Option<Vec<String>>, String> {
    let path = program.with_extension("expected");
    match fs::read(&path) {
        Ok(bytes) => Ok(Some(measure::split_output(&bytes).1)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

fn first_difference(a: &[String], b: &[String]) -> Option<(String, String)> {
    let index = (0..a.len().max(b.len())).find(|&i| a.get(i) != b.get(i))?;
    let show = |lines: &[String]| lines.get(index).map_or("nothing".into(), |l| format!("`{l}`"));
    Some((show(a), show(b)))
}
