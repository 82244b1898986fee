//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use lagotto::{Options, TRACES, Tunables, disableable};

const ENVIRONMENT: &str = "LAGOTTO_OPTIONS";

/// Runs guest programs, and compiles what is hot.
#[derive(Parser)]
#[command(name = "lagotto", version, args_override_self = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    #[arg(long, value_enum, default_value = "mixed")]
    mode: Mode,

    /// Switch off techniques or passes
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = PossibleValuesParser::new(disableable()))]
    disable: Vec<String>,

    /// Report on standard error
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',', value_parser = PossibleValuesParser::new(TRACES))]
    trace: Vec<String>,

    /// Write statistics as JSON at exit
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,

    /// Name compiled functions for Linux's perf
    #[arg(long)]
    perf_map: bool,
    /// Make rare events common; results must not change
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',', value_enum)]
    stress: Vec<Stress>,

    /// The seed of --stress
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// End the guest with an error past this much heap, such as 512M or 2G
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_heap: Option<usize>,

    /// End the guest with an error after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,

    /// Compile on the calling thread, so that counts repeat
    #[arg(long)]
    synchronous: bool,

    /// Stop at a tier: 0 interprets, 1 compiles quickly, 2 optimizes fully
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=2))]
    max_tier: Option<u8>,

    /// Calls and loop trips after which a function is compiled
    #[arg(long, value_name = "N")]
    compile_threshold: Option<u32>,

    /// Compile only functions whose names match; * stands for any text, and | parts choices
    #[arg(long, value_name = "PATTERN")]
    compile_only: Option<String>,

    /// Never compile functions whose names match
    #[arg(long, value_name = "PATTERN")]
    compile_exclude: Option<String>,

    /// Never inline functions whose names match
    #[arg(long, value_name = "PATTERN")]
    never_inline: Option<String>,
    /// Set a tunable; a wrong name lists them
    #[arg(long, value_name = "NAME=VALUE", value_parser = tunable)]
    set: Vec<(String, u32)>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program, in the language that its extension names
    Run {
        file: PathBuf,
        /// Passed to the program
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// A language's own command, and its arguments
    #[command(external_subcommand)]
    Guest(Vec<OsString>),
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// Never compile
    Interpret,
    /// Compile what is hot, in the background
    Mixed,
    /// Compile after one call, on the calling thread
    Compile,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stress {
    /// Fail guards at random
    Deopt,
    /// Collect far more often
    Gc,
}

fn size(text: &str) -> Result<usize, parse_size::Error> {
    parse_size::Config::new().with_binary().parse_size(text).map(|bytes| bytes as usize)
}

fn seconds(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn tunable(text: &str) -> Result<(String, u32), String> {
    let mut defaults = Tunables::default();
    let all = defaults.all();
    match text.split_once('=') {
        Some((name, value)) if all.iter().any(|it| it.0 == name) => {
            Ok((name.into(), value.parse().map_err(|error| format!("{error}"))?))
        }
        _ => Err(all.iter().fold("the tunables are".into(), |list, (name, meaning, value)| {
            format!("{list}\n  {name}={value}: {meaning}")
        })),
    }
}

impl Arguments {
    /// Exits with status 2 on a usage error.
    pub fn from_environment(commands: &[lagotto::Command]) -> Arguments {
        let preset = std::env::var_os(ENVIRONMENT).unwrap_or_default();
        let Some(preset) = shlex::split(&preset.to_string_lossy()) else {
            Arguments::refuse(format!("{ENVIRONMENT} has a quotation that does not end"));
        };
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let after_name = words.len().min(1);
        words.splice(after_name..after_name, preset.into_iter().map(OsString::from));
        let mut help: String = commands
            .iter()
            .map(|it| format!("lagotto [OPTIONS] {} ...  {}\n\n", it.name, it.summary))
            .collect();
        help += "Options are also read from LAGOTTO_OPTIONS; the command line wins.";
        let matches = Arguments::command().after_help(help).get_matches_from(words);
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    pub fn refuse(problem: String) -> ! {
        Arguments::command().error(ErrorKind::InvalidValue, problem).exit()
    }

    pub fn options(&self) -> Options {
        let mut tunables = Tunables::default();
        for (name, _, value) in tunables.all() {
            *value = self.set.iter().rfind(|it| it.0 == name).map_or(*value, |it| it.1);
        }
        tunables.compile_threshold = self.compile_threshold.unwrap_or(tunables.compile_threshold);
        Options {
            mode: match self.mode {
                Mode::Interpret => lagotto::Mode::Interpret,
                Mode::Mixed => lagotto::Mode::Mixed,
                Mode::Compile => lagotto::Mode::Compile,
            },
            synchronous: self.synchronous,
            max_tier: self.max_tier,
            compile_only: self.compile_only.clone(),
            compile_exclude: self.compile_exclude.clone(),
            never_inline: self.never_inline.clone(),
            disabled: self.disable.clone(),
            traced: self.trace.clone(),
            perf_map: self.perf_map,
            stress_deopt: self.stress.contains(&Stress::Deopt),
            stress_gc: self.stress.contains(&Stress::Gc),
            seed: self.seed,
            max_heap: self.max_heap,
            verify: cfg!(debug_assertions),
            tunables,
            ..Options::default()
        }
    }
}
