//! Runs one command and measures it.

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

/// The name and unit of each figure in [`Costs`].
pub const FIGURES: [(&str, &str); 4] =
    [("peak", "ms"), ("first", "ms"), ("process", "ms"), ("memory", "MiB")];

/// How many lines of a failed command's standard error are shown.
const ERROR_LINES: usize = 10;

/// The median of the last third of the rounds, the first round, the whole process's time and its
/// peak resident memory. A program that prints no rounds lacks the first two.
#[derive(Clone, Copy, Default)]
pub struct Costs(pub [Option<f64>; FIGURES.len()]);

pub struct Run {
    pub results: Vec<String>,
    pub costs: Costs,
}

impl Costs {
    pub fn median(runs: &[Costs]) -> Costs {
        Costs::combine(runs, median)
    }

    /// Summarizes each figure over those of `all` that have it.
    pub fn combine(all: &[Costs], summarize: fn(Vec<f64>) -> f64) -> Costs {
        Costs(std::array::from_fn(|figure| {
            let values: Vec<f64> = all.iter().filter_map(|costs| costs.0[figure]).collect();
            (!values.is_empty()).then(|| summarize(values))
        }))
    }
}

pub fn run(command: &[OsString]) -> Result<Run, String> {
    try_run(command).map_err(|error| format!("`{}`: {error}", command.join(" ".as_ref()).display()))
}

/// Separates the rounds' times, in milliseconds, from the results.
pub fn split_output(output: &[u8]) -> (Vec<f64>, Vec<String>) {
    let (mut rounds, mut results) = (Vec::new(), Vec::new());
    for line in String::from_utf8_lossy(output).lines() {
        match line.strip_prefix("iter ").and_then(|time| time.trim().parse::<f64>().ok()) {
            Some(nanoseconds) => rounds.push(nanoseconds / 1e6),
            None => results.push(line.to_owned()),
        }
    }
    (rounds, results)
}

fn try_run(command: &[OsString]) -> io::Result<Run> {
    // Files, unlike pipes, never block the child or wake this process while it is being timed.
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut process = Command::new(&command[0]);
    process.args(&command[1..]).stdin(Stdio::null());
    process.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let (status, memory) = wait(process.spawn()?)?;
    let elapsed = start.elapsed().as_secs_f64() * 1e3;

    let mut output = Vec::new();
    let shown = if status.success() { &mut stdout } else { &mut stderr };
    shown.rewind()?;
    shown.read_to_end(&mut output)?;
    if !status.success() {
        let text = String::from_utf8_lossy(&output);
        let lines = text.lines().take(ERROR_LINES);
        return Err(io::Error::other(lines.fold(status.to_string(), |all, l| all + "\n  " + l)));
    }
    let (rounds, results) = split_output(&output);
    let first = rounds.first().copied();
    let peak = first.map(|_| median(rounds[rounds.len() * 2 / 3..].to_vec()));
    Ok(Run { results, costs: Costs([peak, first, Some(elapsed), Some(memory)]) })
}

/// Gives the child's status and its peak resident memory in MiB. The kernel's count starts from
/// the size of this process, so it is never below a few MiB.
fn wait(child: Child) -> io::Result<(ExitStatus, f64)> {
    const UNITS_PER_MIB: f64 = if cfg!(target_os = "macos") { 1_048_576.0 } else { 1024.0 };
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss as f64 / UNITS_PER_MIB))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
