//! Guest calls and frames, as staged code uses them.

use lagotto::*;

use crate::harness::{Case, Outcome, SMALL, Word, check, see};

/// More than any calling convention has registers for.
const ARGUMENTS: usize = 20;
/// More than a call site tells apart.
const CALLEES: usize = 6;

type Callee = Gc<Function<Word>>;

/// Weighs its parameters by position.
#[derive(Stage)]
struct Weigh(i64, Vec<Local<Word>>);

#[staged]
impl Root<Word> for Weigh {
    fn execute(&self, frame: Frame) -> Result<Word, Thrown> {
        let mut sum = 0;
        for &parameter in &self.1 {
            sum = sum * self.0 + frame.get(parameter).0;
        }
        see(sum);
        Ok(Word(sum))
    }
}

/// Calls the callee that its first parameter picks, with arguments that count from its second.
#[derive(Stage)]
struct Dispatch {
    callees: Vec<Callee>,
    site: CallSite<Word>,
    parameters: [Local<Word>; 2],
}

#[staged]
impl Root<Word> for Dispatch {
    fn execute(&self, frame: Frame) -> Result<Word, Thrown> {
        let (Word(a), Word(b)) = (frame.get(self.parameters[0]), frame.get(self.parameters[1]));
        for index in 0..ARGUMENTS {
            self.site.pass(frame, index, Word(b + index as i64));
        }
        let Word(sum) = self.site.call(frame, self.callees[a as usize % self.callees.len()])?;
        Ok(Word(sum + frame.get(self.parameters[0]).0))
    }
}

#[derive(Stage)]
struct Enter(Callee);

#[staged]
impl Case for Enter {
    fn run(&self, a: i64, b: i64) -> Outcome {
        Ok(see(outside!(self.0.call(&[Word(a), Word(b)]))?.0))
    }
}

fn program<'a>(arena: Arena<'a>, callees: usize) -> &'a dyn Case {
    let callee = |weight| {
        let layout = Layout::new(ARGUMENTS);
        let parameters = (0..ARGUMENTS).map(|index| layout.parameter(index)).collect();
        arena.function("weigh", layout, Weigh(weight as i64, parameters)).unwrap()
    };
    let mut layout = Layout::new(2);
    let dispatch = Dispatch {
        callees: (0..callees).map(callee).collect(),
        site: CallSite::new(layout.arguments(ARGUMENTS)),
        parameters: [layout.parameter(0), layout.parameter(1)],
    };
    arena.node(Enter(arena.function("dispatch", layout, dispatch).unwrap()))
}

#[test]
fn direct_cached_and_indirect_calls() {
    for callees in [1, 2, CALLEES] {
        check(&|arena| program(arena, callees), SMALL, &|a, b| {
            let weight = (a as usize % callees) as i64;
            let sum = (b..).take(ARGUMENTS).fold(0, |sum, it| sum * weight + it);
            see(sum);
            Ok(see(sum + a))
        });
    }
}
