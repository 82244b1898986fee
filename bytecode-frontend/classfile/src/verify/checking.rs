//! Verification by type checking (JVMS 4.10.1): one pass, in which every path into a declared frame
//! must fit it.

use super::context::Context;
use super::frame::State;
use super::method::{FALLS_OFF, Method, Targets};
use super::stack_map::StackMap;
use super::types::Type;
use super::{reject, require};
use crate::Result;

pub fn check(method: &mut Method) -> Result<()> {
    let map = StackMap::parse(method)?;
    method.check_instructions()?;
    let mut frames = map.iter().peekable();
    let mut falls_through = true;
    for (index, (offset, instruction)) in method.instructions.iter().enumerate() {
        method.context.offset = *offset;
        if let Some((_, declared)) = frames.next_if(|it| it.0 == *offset) {
            if falls_through
                && let Some(misfit) = misfit(method.context, method.frame.state(), declared)?
            {
                return reject(format!("Instruction type does not match stack map: {misfit}"));
            }
            method.resume(declared)?;
        } else {
            require(falls_through, "Expecting a stack map frame")?;
        }
        method.advance(index, &mut &map)?;
        falls_through = instruction.continues();
    }
    require(!falls_through, FALLS_OFF)
}

impl Targets for &StackMap {
    fn reach(&mut self, context: &mut Context, state: State, target: u16) -> Result<()> {
        let Some(declared) = self.at(target) else {
            return reject(format!("Expecting a stackmap frame at branch target {target}"));
        };
        misfit(context, state, declared)?.map_or(Ok(()), |misfit| {
            reject(format!("Inconsistent stackmap frames at branch target {target}: {misfit}"))
        })
    }
}

/// What keeps a frame from fitting a declared one, if anything does.
fn misfit(context: &mut Context, found: State, declared: State) -> Result<Option<String>> {
    context.budget.spend(declared.size())?;
    if found.stack.len() != declared.stack.len() {
        let (expected, found) = (declared.stack.len(), found.stack.len());
        return Ok(Some(format!("expected {expected} slots on the stack but found {found}")));
    }
    let classes = &mut context.classes;
    let parts =
        [("local", found.locals, declared.locals), ("stack slot", found.stack, declared.stack)];
    for (part, found, declared) in parts {
        for (index, &expected) in declared.iter().enumerate() {
            let found = found.get(index).copied().unwrap_or(Type::Top);
            if !classes.is_assignable(found, expected)? {
                let (expected, found) = (classes.describe(expected), classes.describe(found));
                return Ok(Some(format!(
                    "expected {expected} but found {found} as {part} {index}"
                )));
            }
        }
    }
    let forgets_this = found.is_this_uninitialized && !declared.is_this_uninitialized;
    Ok(forgets_this.then(|| "this is still uninitialized".into()))
}
