//! `lagotto lua`, which takes what `lua` takes.

use std::ffi::OsString;
use std::io::IsTerminal;

use lagotto::support::terminal::interrupt_on_ctrl_c;
use lagotto::write_output;

use crate::library::load_script;
use crate::program::{Done, Program, failure};
use crate::prompt;

const USAGE: &str = "usage: lagotto [engine options] lua [options] [script [args]]
Available options are:
  -e stat   execute string 'stat'
  -i        enter interactive mode after executing 'script'
  -l mod    require library 'mod' into global 'mod'
  -l g=mod  require library 'mod' into global 'g'
  -v        show version information
  -E        ignore environment variables
  -W        turn warnings on
  --        stop handling options
  -         stop handling options and execute stdin";

const VERSION: &str = concat!("Lua 5.4 (Lagotto ", env!("CARGO_PKG_VERSION"), ")\n");

#[derive(Default)]
struct Options<'w> {
    /// The letter of each, in their order, with its argument or an empty one.
    given: Vec<(u8, &'w [u8])>,
    /// The position of the script among the words.
    script: Option<usize>,
}

fn parse<'w>(words: &[&'w [u8]]) -> Result<Options<'w>, String> {
    let (mut options, mut rest) = (Options::default(), words.iter().copied().enumerate());
    while options.script.is_none()
        && let Some((position, word)) = rest.next()
    {
        match *word {
            [b'-', b'-'] => options.script = rest.next().map(|it| it.0),
            [b'-', letter @ (b'i' | b'v' | b'E' | b'W')] => options.given.push((letter, b"")),
            [b'-', letter @ (b'e' | b'l')] => match rest.next() {
                Some((_, next)) if !next.starts_with(b"-") => options.given.push((letter, next)),
                _ => return Err(format!("'{}' needs argument", word.escape_ascii())),
            },
            [b'-', letter @ (b'e' | b'l'), ..] => options.given.push((letter, &word[2..])),
            [b'-', _, ..] => return Err(format!("unrecognized option '{}'", word.escape_ascii())),
            _ => options.script = Some(position),
        }
    }
    Ok(options)
}

pub fn run(arguments: &[OsString]) -> Done {
    let words: Vec<&[u8]> = arguments.iter().map(|it| it.as_encoded_bytes()).collect();
    let options = parse(&words).map_err(|why| failure(format!("{why}\n{USAGE}").as_bytes()))?;
    let has = |letter| options.given.iter().any(|it| it.0 == letter);
    let (is_interactive, reads_environment) = (has(b'i'), !has(b'E'));
    interrupt_on_ctrl_c();
    Program::run(reads_environment, |program| {
        // The launcher's own words come first, so that a script can start another Lua.
        let all: Vec<OsString> = std::env::args_os().collect();
        let launcher = all.len() - words.len();
        let script = options.script.map_or(launcher - 1, |position| launcher + position);
        program.set_arguments(all.iter().map(|it| it.as_encoded_bytes()), script)?;
        if is_interactive || has(b'v') {
            write_output(VERSION.as_bytes())?;
        }
        if reads_environment {
            initialize(program)?;
        }
        options.given.iter().try_for_each(|&(letter, word)| perform(program, letter, word))?;
        if let Some(position) = options.script {
            let is_input = words[position] == b"-" && !words[..position].ends_with(&[b"--"]);
            let name = (!is_input).then_some(words[position]);
            program.run_script(load_script(&program.lua, name))?;
        }
        match is_interactive {
            true => prompt::converse(program),
            false if options.script.is_some() || has(b'e') || has(b'v') => Ok(()),
            false if std::io::stdin().is_terminal() => {
                write_output(VERSION.as_bytes()).and_then(|()| prompt::converse(program))
            }
            false => program.run_chunk(load_script(&program.lua, None)).map(drop),
        }
    })
}

fn execute(program: Program, source: &[u8], name: &str) -> Done {
    program.run_chunk(program.lua.load_source(source, name, b"bt")).map(drop)
}

fn initialize(program: Program) -> Done {
    let mut variables = ["LUA_INIT_5_4", "LUA_INIT"].into_iter();
    let found = variables.find_map(|name| Some((name, std::env::var_os(name)?)));
    let Some((name, code)) = found else { return Ok(()) };
    match code.as_encoded_bytes() {
        [b'@', file @ ..] => program.run_chunk(load_script(&program.lua, Some(file))).map(drop),
        source => execute(program, source, &format!("={name}")),
    }
}

fn perform(program: Program, letter: u8, word: &[u8]) -> Done {
    let lua = program.lua;
    match letter {
        b'e' => execute(program, word, "=(command line)")?,
        b'W' => lua.settings().warns = true,
        b'l' => {
            let before = |mark| memchr::memchr(mark, word).map(|at| &word[..at]);
            let module = before(b'=').map_or(word, |global| &word[global.len() + 1..]);
            let global = before(b'=').or(before(b'-')).unwrap_or(word);
            let module = program.call(lua.globals.field("require")?, lua.string(module)?)?.nth(0);
            lua.globals.set(lua.string(global)?, module)?;
        }
        _ => {}
    }
    Ok(())
}
