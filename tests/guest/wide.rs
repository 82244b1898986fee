//! References in values too wide for the buffers that deoptimization keeps on the stack.

use lagotto::{
    Assumed, Engine, Field, Frame, Gc, Layout, Local, Options, Root, Stage, Thrown, Unit, boundary,
    collect_garbage, deoptimize, staged,
};

use crate::language::Value;
use crate::support::{compiles_at_once, configurations};

const WIDTH: usize = 40;

/// The calls before this one run undisturbed, so that the function is compiled.
const FIRST_DISTURBED: i64 = 20;

type Wide = [Gc<Field<i64>>; WIDTH];

#[derive(Clone, Copy, Debug, Stage)]
enum Leave {
    /// The references are the results of the call that the compiled frame is in.
    DuringTheCall,
    /// They are in the state, and then the result of an inner activation.
    AtAGuard,
}

#[derive(Stage)]
struct SumOfCells {
    number: Local<Value>,
    leave: Leave,
    version: Gc<Assumed<i64>>,
}

#[staged]
impl Root<Value> for SumOfCells {
    fn execute(&self, frame: Frame) -> Result<Value, Thrown> {
        let Value::Int(number) = frame.get(self.number) else { return Ok(Value::Nil) };
        if self.version.get() < 0 {
            return Ok(Value::Nil);
        }
        Ok(Value::Int(sum(self.cells(number))))
    }
}

#[staged]
impl SumOfCells {
    fn cells(&self, number: i64) -> Wide {
        let cells = self.allocate(number);
        if matches!(self.leave, Leave::AtAGuard) && number >= FIRST_DISTURBED {
            deoptimize();
        }
        reuse_free_memory();
        cells
    }
}

#[boundary]
impl SumOfCells {
    fn allocate(&self, number: i64) -> Wide {
        if matches!(self.leave, Leave::DuringTheCall) && number >= FIRST_DISTURBED {
            self.version.set(number);
        }
        std::array::from_fn(|_| Gc::new(Field::new(number)))
    }
}

#[boundary]
fn reuse_free_memory() {
    collect_garbage();
    for _ in 0..WIDTH {
        std::hint::black_box(Gc::new(Field::new(-1_i64)));
    }
}

#[boundary]
fn sum(cells: Wide) -> i64 {
    reuse_free_memory();
    cells.iter().map(|it| it.get()).sum()
}

#[track_caller]
fn check_leaving(leave: Leave) {
    for (name, options) in configurations() {
        let compiles = compiles_at_once(&options);
        let engine = Engine::new(Options { verify: true, ..options });
        let run = engine.enter(|| {
            let (layout, version) = (Layout::new(1), Gc::new(Assumed::new(0)));
            let root = SumOfCells { number: layout.parameter(0), leave, version };
            let function = Unit::build(|arena| arena.function("sum", layout, root))?;
            for number in 0..FIRST_DISTURBED + 4 {
                let sum = function.call(&[Value::Int(number)])?.to_string();
                assert_eq!(sum, (number * WIDTH as i64).to_string(), "{name}");
            }
            Ok(())
        });
        run.unwrap();
        let statistics = engine.statistics();
        assert_eq!(statistics.bailout_reasons, [""; 0], "{name}");
        assert!(!compiles || statistics.deopts > 0, "{name}: no compiled frame was left");
    }
}

#[test]
fn wide_results_survive_invalidation_during_their_call() {
    check_leaving(Leave::DuringTheCall);
}

#[test]
fn wide_results_survive_a_failed_guard() {
    check_leaving(Leave::AtAGuard);
}
