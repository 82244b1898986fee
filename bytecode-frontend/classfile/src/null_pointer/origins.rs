//! Finds which instruction pushed each operand.
//!
//! It sweeps the code from the front, and stops as soon as some path has reached the failed
//! instruction. What paths that come later would add is lost, as it is in HotSpot's messages.

use crate::Instruction::{self, *};
use crate::{Code, Kind, Pool, descriptor};

/// How many instructions may be visited and slots copied before the search gives up.
const MAX_STEPS: usize = 1 << 22;

/// The state before each instruction that has been reached. Instructions go by their indices.
pub struct Origins(Vec<Option<State>>);

#[derive(Clone, Default)]
struct State {
    /// The origin of each slot, unless paths disagree.
    stack: Vec<Option<u16>>,
    /// A bit for each of the first local variables that has been stored to.
    written: u64,
}

impl Origins {
    pub fn trace(
        pool: &Pool,
        code: &Code,
        instructions: &[(u16, Instruction)],
        failed: usize,
    ) -> Self {
        let index_at = |offset| instructions.binary_search_by_key(&offset, |it| it.0).ok();
        let mut states = vec![None; instructions.len()];
        states[0] = Some(State::default());
        for handler in code.handlers.iter().filter_map(|it| index_at(it.target)) {
            states[handler].get_or_insert_with(|| State { stack: vec![None], written: 0 });
        }
        let (mut steps, mut reached_more) = (0, true);
        while std::mem::take(&mut reached_more) {
            for (index, (_, instruction)) in instructions.iter().enumerate() {
                let state = states[index].clone();
                if let Some(mut state) = state.and_then(|it| it.after(pool, index, instruction)) {
                    let continues = instruction.continues() && !matches!(instruction, Jsr(_));
                    let next = (continues && index + 1 < states.len()).then_some(index + 1);
                    steps += state.stack.len();
                    for target in next.into_iter().chain(targets(instruction).filter_map(index_at))
                    {
                        steps += 1 + state.stack.len();
                        match &states[target] {
                            _ if steps > MAX_STEPS => break,
                            // The loss carries over to the remaining targets, as in HotSpot.
                            Some(known) => state.merge(known),
                            None => reached_more = true,
                        }
                        states[target] = Some(state.clone());
                    }
                } else {
                    steps += 1 + states[index].as_ref().map_or(0, |it| it.stack.len());
                }
                if steps > MAX_STEPS || index + 1 == failed && states[failed].is_some() {
                    return Origins(states);
                }
            }
        }
        Origins(states)
    }

    /// The origin of the operand that lies `depth` slots down when `user` runs.
    pub fn of(&self, user: usize, depth: usize) -> Option<usize> {
        self.0[user].as_ref()?.stack.iter().nth_back(depth)?.map(usize::from)
    }

    pub fn may_be_written(&self, user: usize, local: u16) -> bool {
        let bit = 1_u64.checked_shl(local.into());
        self.0[user].as_ref().zip(bit).is_none_or(|(state, bit)| state.written & bit != 0)
    }
}

/// With the default of a switch first.
fn targets(instruction: &Instruction) -> impl Iterator<Item = u16> {
    let default = if let Switch(_, default) = *instruction { Some(default) } else { None };
    let others = instruction.targets().count() - usize::from(default.is_some());
    default.into_iter().chain(instruction.targets().take(others))
}

impl State {
    /// `None` only for code that would not verify.
    fn after(mut self, pool: &Pool, index: usize, instruction: &Instruction) -> Option<State> {
        let (popped, pushed) = stack_effect(pool, instruction)?;
        let rest = self.stack.len().checked_sub(popped)?;
        if let Shuffle(shuffle) = instruction {
            shuffle.apply(&mut self.stack);
        } else {
            self.stack.truncate(rest);
            self.stack.resize(rest + pushed, Some(index as u16));
        }
        if let Store(_, local) = *instruction {
            self.written |= 1_u64.unbounded_shl(local.into());
        }
        Some(self)
    }

    fn merge(&mut self, other: &State) {
        self.written |= other.written;
        for (slot, other) in self.stack.iter_mut().zip(&other.stack) {
            slot.take_if(|it| Some(*it) != *other);
        }
    }
}

/// How many slots an instruction takes, and how many new ones it leaves.
fn stack_effect(pool: &Pool, instruction: &Instruction) -> Option<(usize, usize)> {
    let field = |index| pool.member(index).map(|it| Kind::of(it.descriptor).slots());
    Some(match *instruction {
        // A cast leaves its operand's origin as it is.
        Nop | Increment(..) | Goto(_) | Ret(_) | CheckCast(_) => (0, 0),
        PushNull | PushInt(_) | PushFloat(_) | PushConstant(_) | New(_) | Jsr(_) => (0, 1),
        PushLong(_) | PushDouble(_) | PushWideConstant(_) => (0, 2),
        Load(kind, _) => (0, kind.slots()),
        Store(kind, _) | Return(kind) => (kind.slots(), 0),
        LoadElement(kind) => (2, kind.slots()),
        StoreElement(kind) => (2 + kind.slots(), 0),
        Shuffle(shuffle) => {
            let (top, under) = shuffle.operands();
            (top + under, 0)
        }
        Binary(operation, kind) => {
            (kind.slots() + operation.right_operand(kind).slots(), kind.slots())
        }
        Negate(kind) => (kind.slots(), kind.slots()),
        Convert(from, to) => (from.slots(), to.slots()),
        Compare(kind, _) => (2 * kind.slots(), 1),
        If(..) | Switch(..) | Throw | MonitorEnter | MonitorExit => (1, 0),
        IfCompare(..) => (2, 0),
        GetStatic(index) => (0, field(index)?),
        PutStatic(index) => (field(index)?, 0),
        GetField(index) => (1, field(index)?),
        PutField(index) => (1 + field(index)?, 0),
        Invoke(invocation, index) => {
            let (_, signature) = pool.name_and_type(index)?;
            let popped =
                usize::from(invocation.has_receiver()) + descriptor::parameter_slots(signature);
            (popped, Kind::of(descriptor::result(signature)).slots())
        }
        NewPrimitiveArray(_) | NewArray(_) | ArrayLength | InstanceOf(_) => (1, 1),
        NewMultiArray(_, dimensions) => (dimensions.into(), 1),
    })
}
