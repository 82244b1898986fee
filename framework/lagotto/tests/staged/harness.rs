//! Runs a case in every way, and compares what it [`see`]s with what plain Rust does.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};

use lagotto::*;
use lagotto_stage::{Body, Instruction, Library, callee};

pub type Outcome = Result<(), Thrown>;
pub type Inputs<'i> = &'i [(i64, i64)];
pub type Build<'b> = &'b (dyn for<'a> Fn(Arena<'a>) -> &'a (dyn Case + 'a) + Sync);

pub const SMALL: Inputs =
    &[(1, 2), (0, 0), (3, 1), (2, 2), (-1, 5), (7, -3), (0, 9), (4, 0), (9, 9), (2, 1), (-6, -2)];

/// About how many times a run leaves compiled code; more would delay the next compilation.
const EXITS: usize = 7;

#[staged]
pub trait Case {
    fn run(&self, a: i64, b: i64) -> Outcome;
}

/// Makes a `&dyn Case` of a body, which is staged.
macro_rules! staged_case {
    (|$a:pat_param, $b:pat_param| $body:block) => {{
        #[derive(lagotto::Stage)]
        struct It;

        #[lagotto::staged]
        impl $crate::harness::Case for It {
            fn run(&self, $a: i64, $b: i64) -> $crate::harness::Outcome {
                $crate::harness::see(());
                $body;
                Ok(())
            }
        }
        &It
    }};
}

/// A test that a body does the same staged as it does plain, or as a second, plain body does.
macro_rules! case {
    ($name:ident, $inputs:expr, |$a:pat_param, $b:pat_param| $body:block) => {
        case!($name, $inputs, |$a, $b| $body, $body);
    };
    ($name:ident, $inputs:expr, |$a:pat_param, $b:pat_param| $body:block, $plain:block) => {
        #[test]
        fn $name() {
            $crate::harness::check(&|_| staged_case!(|$a, $b| $body), $inputs, &|$a, $b| {
                $crate::harness::see(());
                $plain;
                Ok(())
            });
        }
    };
}

thread_local! {
    /// `None` outside a run.
    static LOG: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
    /// Compiled code is left after every so many entries of the log.
    static EXIT_PERIOD: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Logs a value, and may deoptimize, so that the template interpreter finishes the caller.
#[staged]
pub fn see<T: Debug>(value: T) {
    if note(value) {
        deoptimize();
    }
}

#[boundary(leaf)]
fn note<T: Debug>(value: T) -> bool {
    log(&value).is_some_and(|length| length % EXIT_PERIOD.get() == 0)
}

fn log(value: &dyn Debug) -> Option<usize> {
    LOG.with_borrow_mut(|log| {
        log.as_mut()?.push(format!("{value:?}"));
        log.as_ref().map(Vec::len)
    })
}

#[derive(Clone, Copy, Stage)]
pub struct Word(pub i64);

impl GuestValue for Word {
    const MISSING: Word = Word(0);
}

#[derive(Stage)]
struct Top<'a>(&'a dyn Case, Local<Word>, Local<Word>);

#[staged]
impl Root<Word> for Top<'_> {
    fn execute(&self, frame: Frame) -> Result<Word, Thrown> {
        run_case(self.0, frame.get(self.1).0, frame.get(self.2).0).map(|()| Word(0))
    }
}

#[staged]
fn run_case(case: &dyn Case, a: i64, b: i64) -> Outcome {
    case.run(a, b)
}

/// What `inside` sees, and the message and place of the panic that ends it.
fn logged(options: Options, inside: &(dyn Fn() + Sync)) -> (Vec<String>, Statistics) {
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map(|it| (it.file(), it.line()));
            log(&(panic.payload_as_str(), place)).map_or_else(|| usual(panic), drop);
        }));
    });
    let engine = Engine::new(Options { verify: true, ..options });
    LOG.set(Some(Vec::new()));
    let _ = panic::catch_unwind(AssertUnwindSafe(|| engine.enter(|| Ok(inside()))));
    (LOG.take().unwrap(), engine.statistics())
}

fn for_each(inputs: Inputs, run: &dyn Fn(i64, i64) -> Outcome) {
    for &(a, b) in inputs {
        match run(a, b).map_err(Thrown::catch) {
            Err(Error::Guest { message, position }) => log(&(message, position)),
            other => log(&(a, b, other)),
        };
    }
}

/// Calls the case as a guest function.
pub fn run(build: Build, inputs: Inputs, options: Options) -> (Vec<String>, Statistics) {
    logged(options, &|| {
        let function = Unit::build(|arena| {
            let layout = Layout::new(2);
            let top = Top(build(arena), layout.parameter(0), layout.parameter(1));
            arena.function("case", layout, top).unwrap()
        });
        for_each(inputs, &|a, b| function.call(&[Word(a), Word(b)]).map(drop));
    })
}

/// Runs all of the case's own template, as a deoptimization at its start would.
fn run_template(build: Build, inputs: Inputs) -> Vec<String> {
    let inside = |arena: Arena| {
        let (mut library, mut object) = (Library::default(), [0; 2]);
        let caller = library.template(callee!(run_case(_, _, _))).unwrap();
        let resolve = caller.code.iter().find_map(|it| match it {
            Instruction::Call { function, .. } if let Body::Virtual(it) = function.body => Some(it),
            _ => None,
        });
        // SAFETY: the words are those of a `&dyn Case`.
        let method = unsafe {
            Stage::write(&build(arena), object.as_mut_ptr());
            resolve.unwrap()(object.as_ptr())
        };
        let template = library.template(method).unwrap();
        for_each(inputs, &|a, b| {
            let mut registers = vec![object[0], a as u64, b as u64];
            registers.resize(template.splits.len(), 0);
            // SAFETY: the registers begin with the arguments, and nothing is collected in a build.
            unsafe { Stage::read(template.resume(0, &mut registers).as_ptr()) }
        });
    };
    logged(in_mode(Mode::Interpret), &|| Unit::build(inside)).0
}

pub fn in_mode(mode: Mode) -> Options {
    Options { mode, ..Options::default() }
}

#[track_caller]
pub fn compare(way: &str, log: &[String], expected: &[String]) {
    let same = log.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let from = |log: &[String]| log[same..].iter().take(60).cloned().collect::<Vec<_>>();
    assert_eq!(from(log), from(expected), "{way}, from entry {same}");
}

/// Gives the statistics of the undisturbed compiled run.
#[track_caller]
pub fn check(
    build: Build,
    inputs: Inputs,
    plain: &(dyn Fn(i64, i64) -> Outcome + Sync),
) -> Statistics {
    let (expected, _) = logged(in_mode(Mode::Interpret), &|| for_each(inputs, plain));
    compare("native", &run(build, inputs, in_mode(Mode::Interpret)).0, &expected);
    check_compiled(build, inputs, &expected)
}

#[track_caller]
pub fn check_compiled(build: Build, inputs: Inputs, expected: &[String]) -> Statistics {
    // The first call is interpreted, so no case may end with it.
    assert!(expected.contains(&format!("{:?}", (inputs[0].0, inputs[0].1, Ok::<(), ()>(())))));
    let compiled = |way: &str, options| {
        let (log, statistics) = run(build, inputs, options);
        assert_eq!(statistics.bailout_reasons, [""; 0], "{way}");
        compare(way, &log, expected);
        assert!(statistics.compiled_entries > 0, "{way}");
        statistics
    };
    let statistics = compiled("compiled", in_mode(Mode::Compile));
    compare("template", &run_template(build, inputs), expected);
    compiled("stress", Options { stress_deopt: true, ..in_mode(Mode::Compile) });
    for period in [expected.len() / EXITS + 1, 1] {
        EXIT_PERIOD.set(period);
        let deopts = compiled("deoptimized", in_mode(Mode::Compile)).deopts;
        EXIT_PERIOD.set(usize::MAX);
        if deopts > 0 {
            return statistics;
        }
    }
    panic!("compiled code was never left");
}
