//! Verification by type inference (JVMS 4.10.2): frames flow along every path, and merge where
//! paths join, until none changes. Merging only widens types, so that comes about.

use std::collections::{BTreeMap, BTreeSet};

use super::budget::STEPS_PER_INSTRUCTION;
use super::context::Context;
use super::frame::{Frame, State};
use super::method::{FALLS_OFF, Method, Targets};
use super::subroutines::{self, Subroutine};
use super::types::Type;
use super::{reject, require};
use crate::{Instruction, Result};

pub fn infer(method: &mut Method) -> Result<()> {
    method.check_instructions()?;
    let mut flow = Flow::new(method);
    flow.reach(method.context, method.frame.state(), 0)?;
    // Which classes merging loads depends on its order. HotSpot too sweeps the code from the front.
    let mut start = 0;
    while let Some(&next) = flow.pending.range(start..).next().or(flow.pending.first()) {
        flow.pending.remove(&next);
        flow.run_block(method, next)?;
        start = next + 1;
    }
    Ok(())
}

/// Its keys and indices are offsets.
struct Flow {
    starts_block: Vec<bool>,
    /// At the start of each block that has been reached.
    frames: BTreeMap<u16, Frame>,
    /// The blocks whose frames have changed since they were last run.
    pending: BTreeSet<u16>,
    subroutines: BTreeMap<u16, Subroutine>,
}

impl Flow {
    fn new(method: &Method) -> Flow {
        let mut starts_block = vec![false; method.code.bytes.len()];
        let jumps = method.instructions.iter().flat_map(|(offset, instruction)| {
            // A return needs the frame from before the call, which a block of its own keeps.
            instruction
                .targets()
                .chain(matches!(instruction, Instruction::Jsr(_)).then_some(*offset))
        });
        for offset in jumps.chain(method.code.handlers.iter().map(|it| it.target)) {
            starts_block[usize::from(offset)] = true;
        }
        Flow {
            starts_block,
            frames: BTreeMap::new(),
            pending: BTreeSet::new(),
            subroutines: BTreeMap::new(),
        }
    }

    fn run_block(&mut self, method: &mut Method, start: u16) -> Result<()> {
        method.resume(self.frames[&start].state())?;
        let mut index = method.index_at(start.into()).expect("the constraints cover all targets");
        loop {
            method.context.budget.spend(STEPS_PER_INSTRUCTION)?;
            method.advance(index, self)?;
            match method.instructions[index] {
                (offset, Instruction::Jsr(entry)) => return self.call(method, offset, entry),
                (_, Instruction::Ret(local)) => return self.leave(method, local),
                (_, ref instruction) if !instruction.continues() => return Ok(()),
                _ => index += 1,
            }
            let Some(&(next, _)) = method.instructions.get(index) else { return reject(FALLS_OFF) };
            if self.starts_block[usize::from(next)] {
                return self.reach(method.context, method.frame.state(), next);
            }
        }
    }

    fn call(&mut self, method: &mut Method, caller: u16, entry: u16) -> Result<()> {
        self.subroutines.entry(entry).or_default().callers.insert(caller);
        self.return_to(method, caller, entry)
    }

    fn leave(&mut self, method: &mut Method, local: u16) -> Result<()> {
        let (entry, offset) = (method.return_address(local)?, method.context.offset);
        let subroutine = self.subroutines.entry(entry).or_default();
        match subroutine.exit.replace((offset, method.frame.clone())) {
            Some((known, _)) => require(known == offset, "Multiple returns to single jsr")?,
            None => method.context.budget.keep(method.frame.state().size())?,
        }
        subroutine.callers.clone().into_iter().try_for_each(|it| self.return_to(method, it, entry))
    }

    /// Goes on after a `jsr`, if its subroutine is known to return.
    fn return_to(&mut self, method: &mut Method, caller: u16, entry: u16) -> Result<()> {
        let Some((_, exit)) = &self.subroutines[&entry].exit else { return Ok(()) };
        let before = self.frames[&caller].state();
        method.context.budget.spend(before.size() + exit.state().size())?;
        let frame = subroutines::frame_after(entry, before, exit.state())?;
        match method.index_at(caller.into()).and_then(|it| method.instructions.get(it + 1)) {
            Some(&(next, _)) => self.reach(method.context, frame.state(), next),
            None => reject(FALLS_OFF),
        }
    }
}

impl Targets for Flow {
    fn reach(&mut self, context: &mut Context, state: State, target: u16) -> Result<()> {
        let changed = match self.frames.get_mut(&target) {
            Some(known) => merge(context, known, state)?,
            None => {
                context.budget.keep(state.size())?;
                self.frames.insert(target, state.to_frame());
                true
            }
        };
        self.pending.extend(changed.then_some(target));
        Ok(())
    }
}

/// Widens a frame to cover another too, and says whether that changed it.
fn merge(context: &mut Context, known: &mut Frame, other: State) -> Result<bool> {
    context.budget.spend(STEPS_PER_INSTRUCTION + known.state().size() + other.size())?;
    context.budget.spend(known.calls.len() * other.calls.len())?;
    require(known.stack.len() == other.stack.len(), "Inconsistent stack height")?;
    let mut changed = other.is_this_uninitialized && !known.is_this_uninitialized;
    known.is_this_uninitialized |= other.is_this_uninitialized;
    for (index, slot) in known.locals.iter_mut().enumerate() {
        let merged = context.classes.merge(*slot, other.local(index))?;
        changed |= std::mem::replace(slot, merged) != merged;
    }
    for (slot, &other) in known.stack.iter_mut().zip(other.stack) {
        let merged = context.classes.merge(*slot, other)?;
        require(merged != Type::Top || *slot == other, "Mismatched stack types")?;
        changed |= std::mem::replace(slot, merged) != merged;
    }
    Ok(subroutines::merge_calls(&mut known.calls, other.calls) || changed)
}
