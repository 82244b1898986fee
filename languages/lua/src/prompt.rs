//! The interactive prompt.

use std::io::Write;

use lagotto::support::terminal::{Input, LineEditor};
use lagotto::{Error, Thrown, flush_output, write_output};

use crate::chunk::Loaded;
use crate::program::Program;
use crate::state::State;
use crate::value::Value::Nil;

pub fn converse(program: Program) -> Result<(), Thrown> {
    let (lua, mut editor) = (program.lua, LineEditor::default());
    while let Some(loaded) = read_chunk(&lua, &mut editor)? {
        let shown = program.run_chunk(loaded).and_then(|results| match results.count() {
            0 => Ok(Nil),
            _ => program.call(lua.globals.field("print")?, results),
        });
        match shown.map_err(Thrown::catch) {
            Ok(_) => {}
            Err(Error::Guest { message, .. }) => {
                flush_output()?;
                // There is nowhere left to report that standard error is closed.
                _ = writeln!(std::io::stderr(), "{}", message.trim_start_matches("lua: "));
            }
            Err(fatal) => return Err(Thrown::new(fatal)),
        }
    }
    write_output(b"\n")
}

/// An expression, or as many lines as make a statement. `None` at the end of the input.
fn read_chunk(lua: &State, editor: &mut LineEditor) -> Result<Option<Loaded>, Thrown> {
    let load = |source: &[u8]| lua.load_source(source, "=stdin", b"t");
    let mut source = Vec::new();
    loop {
        match editor.read(&prompt(lua, source.is_empty())?)? {
            Input::Line(line) if source.is_empty() => source = line,
            Input::Line(line) => source.extend([b"\n", &line[..]].concat()),
            Input::Abandoned => source.clear(),
            Input::End => return Ok((!source.is_empty()).then(|| load(&source))),
        }
        let as_value = load(&[b"return ", source.strip_prefix(b"=").unwrap_or(&source)].concat())?;
        let loaded = if as_value.is_ok() { as_value } else { load(&source)? };
        if !loaded.as_ref().is_err_and(|message| message.ends_with(b"near <eof>")) {
            editor.remember(&source);
            return Ok(Some(Ok(loaded)));
        }
    }
}

fn prompt(lua: &State, is_first: bool) -> Result<String, Thrown> {
    let (name, default) = if is_first { ("_PROMPT", "> ") } else { ("_PROMPT2", ">> ") };
    Ok(match lua.globals.field(name)? {
        Nil => default.into(),
        custom => lua.to_text(custom).map_or(default.into(), |it| it.to_string()),
    })
}
