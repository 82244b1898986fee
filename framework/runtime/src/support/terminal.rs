//! What an interactive command needs of its terminal: a line editor, and Ctrl-C.

use std::io::IsTerminal;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::{Thrown, blocking, flush_output, interrupter, read_line, write_output};

/// The status of a process that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// Has Ctrl-C throw [`Error::Interrupted`](crate::Error::Interrupted) in the running engine. A
/// second one ends the process if the first has not been answered. A process has one such handler.
pub fn interrupt_on_ctrl_c() {
    let interrupt = interrupter();
    // If there can be no handler, Ctrl-C ends the process.
    _ = ctrlc::set_handler(move || {
        if !interrupt() {
            std::process::exit(INTERRUPTED);
        }
    });
}

/// Reads lines after a prompt: with editing and a history from a terminal, and otherwise from the
/// guest's standard input.
pub struct LineEditor {
    /// `None` without a terminal. An editor takes over Ctrl-C for as long as it lives, so each line
    /// has its own, and only the history is kept.
    history: Option<Vec<String>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    /// Without its ending.
    Line(Vec<u8>),
    /// Ctrl-C, which drops what has been typed.
    Abandoned,
    End,
}

impl Default for LineEditor {
    fn default() -> LineEditor {
        LineEditor { history: std::io::stdin().is_terminal().then(Vec::new) }
    }
}

impl LineEditor {
    /// One that does not look for a terminal.
    pub fn plain() -> LineEditor {
        LineEditor { history: None }
    }

    pub fn read(&mut self, prompt: &str) -> Result<Input, Thrown> {
        let Some(history) = &self.history else {
            write_output(prompt.as_bytes())?;
            let line = read_line()?;
            let text = line.strip_suffix(b"\n").unwrap_or(&line);
            return Ok(if line.is_empty() { Input::End } else { Input::Line(text.into()) });
        };
        flush_output()?;
        let edit = || {
            let mut editor = DefaultEditor::new()?;
            for entry in history {
                editor.add_history_entry(entry)?;
            }
            editor.readline(prompt)
        };
        Ok(match blocking(edit) {
            Ok(line) => Input::Line(line.into()),
            Err(ReadlineError::Interrupted) => Input::Abandoned,
            Err(_) => Input::End,
        })
    }

    /// Adds to the history.
    pub fn remember(&mut self, entry: &[u8]) {
        if let Some(history) = &mut self.history {
            history.push(String::from_utf8_lossy(entry).into());
        }
    }
}
