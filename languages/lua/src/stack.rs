//! The stack as a program sees it.
//!
//! Tail calls are made as ordinary ones, and variables are closed before their frames unwind. The
//! frames that would be gone by now are left out here.

use std::io::Write;
use std::ops::ControlFlow::{self, Break, Continue};

use lagotto::{Gc, StackFrame, walk_stack};

use crate::function::Closure;
use crate::place::{CLOSURE, PLACE, Place, Role};
use crate::state::State;
use crate::value::Value::{self, Function, Nil, Str, Table};

/// How many of the innermost and of the outermost levels a traceback shows.
const FIRST_LEVELS: usize = 10;
const LAST_LEVELS: usize = 11;

/// A traceback looks no deeper, or that of an endless recursion would take many seconds.
const MOST_LEVELS: usize = 250_000;

/// How far a function has come. One of the library has no place.
type Where = Option<Gc<Place>>;

/// One running function.
#[derive(Clone, Copy)]
pub struct Level {
    pub closure: Gc<Closure>,
    pub place: Where,
    /// Where it was called, unless that was a tail call or in the library.
    pub caller: Where,
    pub is_tail_call: bool,
}

enum Seen<'f, 'w> {
    /// With the number of its level.
    Frame(usize, &'f StackFrame<'w>, Where),
    /// The last frame was called by a tail call.
    TailCall,
}

fn walk<R>(mut visit: impl FnMut(Seen) -> ControlFlow<R>) -> Option<R> {
    let (mut callee_is_lua, mut is_unwinding, mut depth) = (false, false, 0);
    walk_stack(|frame| {
        let count = frame.count::<Value>();
        let progress = if count > PLACE { frame.variable(PLACE) } else { Nil };
        let place = if let Value::Place(place) = progress { Some(place) } else { None };
        let role = place.map(|place| place.role);
        is_unwinding = role == Some(Role::Unwinding)
            || is_unwinding && !matches!(frame.name(), "pcall" | "xpcall");
        if count == 0 || is_unwinding {
            Continue(())
        } else if callee_is_lua && role == Some(Role::TailCall) {
            visit(Seen::TailCall)
        } else {
            (callee_is_lua, depth) = (count > PLACE, depth + 1);
            visit(Seen::Frame(depth - 1, &frame, place))
        }
    })
}

/// Looks at one level. Zero is the running function.
pub fn with_frame<R>(level: usize, mut look: impl FnMut(&StackFrame, Where) -> R) -> Option<R> {
    walk(|seen| match seen {
        Seen::Frame(number, frame, place) if number == level => Break(look(frame, place)),
        _ => Continue(()),
    })
}

pub fn place(level: usize) -> Where {
    with_frame(level, |_, place| place)?
}

/// Visits the levels whose numbers are `wanted`.
fn levels<R>(
    wanted: impl Fn(usize) -> bool,
    mut visit: impl FnMut(usize, Level) -> ControlFlow<R>,
) -> Option<R> {
    // A level waits here until its caller is seen.
    let mut inner = None::<(usize, Level)>;
    let found = walk(|seen| {
        let Seen::Frame(number, frame, place) = seen else {
            inner.iter_mut().for_each(|it| it.1.is_tail_call = true);
            return Continue(());
        };
        if let Some((number, inner)) = inner.take() {
            visit(number, Level { caller: place.filter(|_| !inner.is_tail_call), ..inner })?;
        }
        if let Some(Function(closure)) = wanted(number).then(|| frame.variable(CLOSURE)) {
            inner = Some((number, Level { closure, place, caller: None, is_tail_call: false }));
        }
        Continue(())
    });
    found.or_else(|| inner.and_then(|(number, level)| visit(number, level).break_value()))
}

pub fn level(level: usize) -> Option<Level> {
    levels(|number| number == level, |_, level| Break(level))
}

impl Level {
    /// What kind of name its caller knows it by, and that name.
    pub fn name(&self) -> Option<(&'static str, String)> {
        let finalizer = State::current().settings().finalizer;
        match finalizer == Some(self.closure.identity()) {
            true => Some(("metamethod", "__gc".into())),
            false => self.caller?.callee_name(),
        }
    }
}

impl State {
    /// The name of a function of a loaded module, such as `string.rep`.
    pub fn global_name(&self, closure: Gc<Closure>) -> Option<String> {
        let entries = |table: crate::table::Table| {
            let next = move |key, guess| table.next(key, guess).filter(|it| !it.key.is_nil());
            std::iter::successors(next(Nil, 0), move |it| next(it.key, it.next))
        };
        let is_it = |value| matches!(value, Function(other) if other == closure);
        entries(self.loaded).find_map(|module| {
            let (Str(prefix), Table(table)) = (module.key, module.value) else { return None };
            let mut keys = entries(table).filter(|it| is_it(it.value)).map(|it| it.key);
            let name = keys.find_map(|key| if let Str(name) = key { Some(name) } else { None })?;
            let module = if prefix.bytes() == b"_G" { "" } else { &format!("{}.", *prefix) };
            Some(format!("{module}{}", *name))
        })
    }

    /// Appends a line for each level from `first` on.
    pub fn write_traceback(&self, out: &mut Vec<u8>, first: usize) {
        let mut depth = 0;
        let is_endless = walk(|seen| {
            depth += usize::from(matches!(seen, Seen::Frame(..)));
            if depth < MOST_LEVELS { Continue(()) } else { Break(()) }
        });
        let skipped = first.saturating_add(FIRST_LEVELS)..depth.saturating_sub(LAST_LEVELS);
        let is_wanted = |number| number >= first && !skipped.contains(&number);
        levels(is_wanted, |number, level| {
            if number == skipped.end && !skipped.is_empty() {
                _ = write!(out, "\n\t...\t(skipping {} levels)", skipped.len());
            }
            self.write_level(out, level);
            if number + 1 < depth { Continue(()) } else { Break(()) }
        });
        is_endless.inspect(|()| out.extend(b"\n\t...\t(skipping the rest)"));
    }

    fn write_level(&self, out: &mut Vec<u8>, level: Level) {
        let prototype = level.closure.prototype;
        let chunk = prototype.map_or(b"[C]".into(), |it| it.chunk.short_name.bytes().to_vec());
        out.extend([b"\n\t", &chunk[..], b":"].concat());
        if let Some(line) = level.place.and_then(|place| place.line()) {
            _ = write!(out, "{line}:");
        }
        _ = match (self.global_name(level.closure), level.name(), prototype) {
            (Some(name), ..) => write!(out, " in function '{name}'"),
            (_, Some((kind, name)), _) => write!(out, " in {kind} '{name}'"),
            (.., Some(prototype)) if prototype.first_line == 0 => write!(out, " in main chunk"),
            (.., Some(prototype)) => {
                out.extend([b" in function <", &chunk[..]].concat());
                write!(out, ":{}>", prototype.first_line)
            }
            _ => write!(out, " in ?"),
        };
        if level.is_tail_call {
            out.extend(b"\n\t(...tail calls...)");
        }
    }
}
