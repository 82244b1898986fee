//! `jsr` and `ret` (JVMS 4.10.2.5).
//!
//! A subroutine is verified once, with the merged frames of all its callers. Each caller gets its
//! own types back for the local variables that the subroutine did not touch.

use std::collections::BTreeSet;
use std::ops::Range;

use super::frame::{Frame, State};
use super::method::Method;
use super::types::Type;
use super::{reject, require};
use crate::Result;

#[derive(Default)]
pub struct Subroutine {
    /// The offset of each `jsr` to it that has been reached.
    pub callers: BTreeSet<u16>,
    /// The offset of its one `ret`, and the frame there.
    pub exit: Option<(u16, Frame)>,
}

/// A subroutine that is running.
#[derive(Clone)]
pub struct Call {
    entry: u16,
    /// For each local variable, whether it may have been read or written since the call.
    touched: Vec<bool>,
}

impl Call {
    pub fn touch(&mut self, locals: Range<usize>) {
        self.touched.resize(self.touched.len().max(locals.end), false);
        self.touched[locals].fill(true);
    }

    fn has_touched(&self, local: usize) -> bool {
        self.touched.get(local) == Some(&true)
    }

    /// What it may cost to copy, compare or extend in a frame with so many local variables.
    pub fn size(&self, locals: usize) -> usize {
        size_of::<Call>() / size_of::<Type>() + self.touched.len().max(locals)
    }
}

impl Method<'_, '_> {
    pub fn enter_subroutine(&mut self, entry: u16) -> Result<()> {
        let is_running = self.frame.calls.iter().any(|it| it.entry == entry);
        require(!is_running, "Recursive call to jsr entry")?;
        forget_uninitialized(&mut self.frame);
        self.frame.calls.push(Call { entry, touched: Vec::new() });
        self.push(Type::ReturnAddress(entry))
    }

    /// The entry of the subroutine whose return address a local variable holds.
    pub fn return_address(&mut self, local: u16) -> Result<u16> {
        self.frame.touch(local.into(), 1);
        match self.frame.state().local(local.into()) {
            Type::ReturnAddress(entry) => Ok(entry),
            other => self.context.mismatch("Bad local variable type", other, "a return address"),
        }
    }
}

/// Otherwise one copy of an object could be initialized while another was out of sight.
fn forget_uninitialized(frame: &mut Frame) {
    frame.replace(|it| matches!(it, Type::Uninitialized(_)), Type::Top);
}

/// The frame after a `jsr`, from those before it and at the subroutine's `ret`.
pub fn frame_after(entry: u16, before: State, exit: State) -> Result<Frame> {
    let Some(depth) = exit.calls.iter().position(|it| it.entry == entry) else {
        return reject("Illegal return from subroutine");
    };
    let call = &exit.calls[depth];
    let local = |index: usize| match before.local(index) {
        _ if call.has_touched(index) => exit.local(index),
        // The subroutine may have seen no long or double here, and used its second slot.
        value if value.is_wide() && call.has_touched(index + 1) => Type::Top,
        Type::UninitializedThis if !exit.is_this_uninitialized => Type::Top,
        value => value,
    };
    let locals: Vec<_> = (0..before.locals.len().max(exit.locals.len())).map(local).collect();
    let mut frame = State { locals: &locals, calls: &exit.calls[..depth], ..exit }.to_frame();
    forget_uninitialized(&mut frame);
    Ok(frame)
}

/// Keeps the calls that both paths are in, with what either touched. Says whether any changed.
pub fn merge_calls(known: &mut Vec<Call>, mut others: &[Call]) -> bool {
    let mut changed = false;
    known.retain_mut(|call| {
        let Some(position) = others.iter().position(|it| it.entry == call.entry) else {
            changed = true;
            return false;
        };
        let other = &others[position].touched;
        call.touched.resize(call.touched.len().max(other.len()), false);
        for (touched, &also) in call.touched.iter_mut().zip(other) {
            changed |= also && !*touched;
            *touched |= also;
        }
        others = &others[position + 1..];
        true
    });
    changed
}
