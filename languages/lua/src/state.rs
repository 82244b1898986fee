//! What one engine's Lua has besides its programs' objects.

use std::cell::{Cell, RefCell, RefMut};
use std::sync::Arc;

use lagotto::{
    Array, Assumed, Assumption, Field, Function, Gc, Opaque, Stable, StackGauge, Stage, Text,
    Thrown, context, staged,
};

use crate::coroutine::Thread;
use crate::event::Event;
use crate::function::{Closure, Upvalues};
use crate::table::{Table, TableSite};
use crate::text::pattern::{self, Caret, Pattern};
use crate::value::Value::{self, Absent, Nil, Str};
use crate::value::{List, Outcome, TYPE_NAMES};

#[derive(Stage)]
pub struct State {
    pub globals: Table,
    pub registry: Table,
    /// `package.loaded`, whatever that is set to.
    pub loaded: Table,
    /// By [`Value::type_index`], for the types whose values share one.
    pub metatables: [Assumed<Option<Table>>; 8],
    pub type_names: [Gc<Text>; 8],
    pub event_keys: [Gc<Text>; 29],
    /// The strings of one byte.
    pub characters: Gc<List>,
    pub empty_string: Gc<Text>,
    pub empty_list: Gc<List>,
    pub no_upvalues: Gc<Upvalues>,
    /// The iterators that a `for` knows.
    pub next: Stable<Gc<Closure>>,
    pub next_index: Stable<Gc<Closure>>,
    /// What every coroutine runs.
    pub starter: Stable<Gc<Function<Value>>>,
    /// Those of `io.read` and `io.write`.
    pub default_files: [Field<Value>; 2],
    pub standard_output: Field<Value>,
    pub gauge: Gc<StackGauge>,
    pub has_had_no_hook: Assumption,
    pub main: Gc<Thread>,
    pub running: Field<Gc<Thread>>,
    /// Of the innermost protected call: nil for `pcall`, and `Absent` if there is none.
    pub handler: Field<Value>,
    pub activity: Activity,
    pub settings: Opaque<RefCell<Settings>>,
    tables: TableSite,
}

/// What the running thread is in the middle of.
#[derive(Clone, Default, Stage)]
pub struct Activity {
    /// How many calls from the library lie on its stack, which it cannot yield across.
    pub barriers: Cell<u32>,
    /// How many message handlers do.
    pub handlers: Cell<u32>,
    /// How many protected calls do.
    pub protected: Cell<u32>,
    /// The events that its hook wants now: none while that runs.
    pub hook_mask: Cell<u8>,
    /// Whether `coroutine.close` is unwinding it, which nothing catches.
    pub is_closing: Cell<bool>,
}

#[derive(Default)]
pub struct Settings {
    pub patterns: pattern::Cache,
    pub random: lagotto::support::random::Xoshiro,
    pub warns: bool,
    pub collector_is_stopped: bool,
    pub collector_is_generational: bool,
    /// The pause and the step multiplier, if they have been set.
    pub collector_parameters: [Option<i64>; 2],
    /// The identity of the `__gc` that is running.
    pub finalizer: Option<u32>,
    pub exit: Option<Exit>,
}

/// A call of `os.exit` that is ending the program.
#[derive(Clone, Copy)]
pub struct Exit {
    /// Whether variables are closed and finalizers run. Files are closed either way.
    pub closes: bool,
}

impl Default for State {
    fn default() -> State {
        State::new().expect("small objects can always be allocated")
    }
}

impl State {
    fn new() -> Result<State, Thrown> {
        lagotto::translate_errors::<Value>(crate::error::translate);
        let (tables, empty_list) = (TableSite::expecting(0), Array::new(0, Nil)?);
        let table = || Table::new(&tables, empty_list, 0);
        let text = |name: &str| Text::intern(name).expect("it is short");
        let (characters, main) = (Array::new(256, Nil)?, Thread::main());
        for (byte, character) in characters.elements().iter().enumerate() {
            character.set(Str(Text::intern([byte as u8])?));
        }
        Ok(State {
            globals: table(),
            registry: table(),
            loaded: table(),
            metatables: Default::default(),
            type_names: TYPE_NAMES.map(text),
            event_keys: Event::ALL.map(|event| text(event.key())),
            characters,
            empty_string: text(""),
            empty_list,
            no_upvalues: Array::from_slice(&[])?,
            next: Stable::default(),
            next_index: Stable::default(),
            starter: Stable::default(),
            default_files: [Nil; 2].map(Field::new),
            standard_output: Field::new(Nil),
            gauge: context(),
            has_had_no_hook: Assumption::default(),
            main,
            running: Field::new(main),
            handler: Field::new(Absent),
            activity: Activity::default(),
            settings: Opaque::default(),
            tables,
        })
    }

    pub fn current() -> Gc<State> {
        context()
    }

    pub fn settings(&self) -> RefMut<'_, Settings> {
        self.settings.0.borrow_mut()
    }

    #[inline]
    pub fn pattern(&self, source: &Text, caret: Caret) -> RefMut<'_, Arc<Pattern>> {
        RefMut::map(self.settings(), |it| Pattern::cached(&mut it.patterns, source, caret))
    }

    pub fn table(&self) -> Table {
        self.table_of(self.empty_list)
    }

    /// A table that takes `array` for its own.
    pub fn table_of(&self, array: Gc<List>) -> Table {
        Table::new(&self.tables, array, 0)
    }

    #[inline]
    pub fn string(&self, bytes: impl AsRef<[u8]>) -> Outcome {
        match *bytes.as_ref() {
            [] => Ok(Str(self.empty_string)),
            [byte] => Ok(self.character(byte)),
            ref longer => Text::new(longer).map(Str),
        }
    }

    /// Runs `inside` where the running coroutine cannot yield.
    #[inline(always)]
    pub fn behind_barrier<R>(&self, inside: impl FnOnce() -> R) -> R {
        let outer = self.activity.barriers.replace(self.activity.barriers.get() + 1);
        let result = inside();
        self.activity.barriers.set(outer);
        result
    }
}

#[staged]
impl State {
    #[inline(always)]
    pub fn character(&self, byte: u8) -> Value {
        self.characters.elements()[byte as usize].get()
    }

    /// False if the metatable of strings surely has none of these events.
    #[inline(always)]
    pub fn strings_handle(&self, events: u32) -> bool {
        let metatable = self.metatables[Str(self.empty_string).type_index()].get();
        metatable.is_some_and(|it| it.has_any(events))
    }

    #[inline(always)]
    pub fn is_hooked(&self) -> bool {
        !self.has_had_no_hook.is_valid() && self.activity.hook_mask.get() != 0
    }
}
