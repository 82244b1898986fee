//! Places: where a value is, before anything has read it.

use std::ops::Range;
use std::rc::Rc;

use lagotto_ir::BinaryOp;

use super::{Lowered, Lowering, Scope, registers};
use crate::syntax::{Expr, Failure, Pattern};
use crate::types::{Enum, Field, Storage};
use crate::{Fault, Instruction, Operand, Shape, Ty};

#[derive(Clone)]
pub enum Place {
    /// In registers. The words of a variable may be assigned; all others never change.
    Words {
        ty: Ty,
        words: Vec<Operand>,
        is_variable: bool,
    },
    /// The one of `choices` that `index` picks: an element of an array in registers.
    Choice {
        ty: Ty,
        choices: Vec<Place>,
        index: Operand,
    },
    /// In immutable memory. A slice or a trait object has the second word of its pointer.
    Memory {
        ty: Ty,
        base: Operand,
        offset: usize,
        metadata: Option<Operand>,
    },
    /// A reference to a place, whose address has not been needed.
    Reference(Rc<Place>),
    /// A struct or a tuple that holds a reference to a variable.
    Parts(Ty, Vec<Place>),
    Closure(&'static [Pattern], &'static Expr, Rc<Scope>),
}

impl Place {
    pub fn value(ty: Ty, words: Vec<Operand>) -> Place {
        Place::Words { ty, words, is_variable: false }
    }

    pub fn unit() -> Place {
        Place::value(Ty::of::<()>(), Vec::new())
    }

    pub fn boolean(word: Operand) -> Place {
        Place::value(Ty::of::<bool>(), vec![word])
    }

    pub fn memory(ty: Ty, pointer: &[Operand]) -> Place {
        Place::Memory { ty, base: pointer[0], offset: 0, metadata: pointer.get(1).copied() }
    }

    pub fn borrow(self) -> Place {
        Place::Reference(Rc::new(self))
    }

    pub fn ty(&self) -> Ty {
        match self {
            Place::Words { ty, .. } | Place::Choice { ty, .. } | Place::Memory { ty, .. } => *ty,
            Place::Parts(ty, _) => *ty,
            Place::Reference(target) => target.ty().reference(),
            Place::Closure(..) => Ty::of::<crate::Opaque<()>>(),
        }
    }

    /// Whether it can be put in registers.
    pub fn has_words(&self) -> bool {
        match self {
            Place::Reference(target) => matches!(**target, Place::Memory { .. }),
            place => !matches!(place, Place::Closure(..) | Place::Parts(..)),
        }
    }

    /// A part that has these of the whole's words, and lies at this offset in its memory.
    fn narrow(&self, ty: Ty, range: Range<usize>, distance: usize) -> Place {
        match self {
            Place::Words { words, is_variable, .. } => {
                Place::Words { ty, words: words[range].to_vec(), is_variable: *is_variable }
            }
            Place::Choice { choices, index, .. } => {
                let choices =
                    choices.iter().map(|it| it.narrow(ty, range.clone(), distance)).collect();
                Place::Choice { ty, choices, index: *index }
            }
            &Place::Memory { base, offset, .. } => {
                Place::Memory { ty, base, offset: offset + distance, metadata: None }
            }
            _ => unreachable!("it is neither in registers nor in memory"),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn read(&mut self, place: Place) -> Lowered<Vec<Operand>> {
        Ok(match place {
            Place::Words { words, is_variable: false, .. } => words,
            Place::Words { ty, words, .. } => {
                let copy = self.fresh(ty);
                self.copy(&copy, &words);
                copy
            }
            Place::Choice { ty, choices, index } => {
                let mut chosen = vec![Operand::Const(0); ty.words()];
                for (number, choice) in choices.into_iter().enumerate() {
                    let is_it = self.binary(BinaryOp::Eq, index, Operand::Const(number as u64));
                    for (so_far, word) in chosen.iter_mut().zip(self.read(choice)?) {
                        *so_far = self.select(is_it, word, *so_far);
                    }
                }
                chosen
            }
            Place::Memory { ty, base, offset, .. } => {
                let to = self.allocate_for(ty);
                self.emit(Instruction::Read { to, ty, base, offset });
                registers(to, ty.words())
            }
            Place::Parts(_, parts) => {
                parts.into_iter().map(|it| self.read(it)).collect::<Lowered<Vec<_>>>()?.concat()
            }
            Place::Reference(target) => return self.address(&target),
            Place::Closure(..) => {
                return self.error("a closure can only be passed to a staged function, or called");
            }
        })
    }

    fn address(&mut self, place: &Place) -> Lowered<Vec<Operand>> {
        let Place::Memory { mut base, offset, metadata, .. } = *place else {
            return self.error(format!(
                "a reference to a local `{}` cannot be stored, put in an enum or passed to a trait object; use the value",
                place.ty()
            ));
        };
        if offset != 0 {
            base = self.binary(BinaryOp::Add, base, Operand::Const(offset as u64));
        }
        Ok([base].into_iter().chain(metadata).collect())
    }

    pub(super) fn snapshot(&mut self, place: Place) -> Lowered {
        match place {
            Place::Reference(_) | Place::Parts(..) | Place::Closure(..) => Ok(place),
            _ => Ok(Place::value(place.ty(), self.read(place)?)),
        }
    }

    /// A new variable that starts as `value`.
    pub(super) fn variable(&mut self, value: Place) -> Lowered {
        let (ty, from) = (value.ty(), self.read(value)?);
        let words = self.fresh(ty);
        self.copy(&words, &from);
        Ok(Place::Words { ty, words, is_variable: true })
    }

    pub(super) fn assign(&mut self, target: Place, value: Place) -> Lowered<()> {
        let new = self.words_as(value, target.ty())?;
        match target {
            Place::Words { words, is_variable: true, .. } => self.copy(&words, &new),
            Place::Choice { ty, choices, index } => {
                for (number, choice) in choices.into_iter().enumerate() {
                    let is_it = self.binary(BinaryOp::Eq, index, Operand::Const(number as u64));
                    let old = self.read(choice.clone())?;
                    let words = new
                        .iter()
                        .zip(old)
                        .map(|(&new, old)| self.select(is_it, new, old))
                        .collect();
                    self.assign(choice, Place::value(ty, words))?;
                }
            }
            _ => return self.error("only variables can be assigned; use a `Cell` or a `Field`"),
        }
        Ok(())
    }

    pub(super) fn dereference(&mut self, place: Place) -> Lowered {
        let ty = place.ty();
        match (place, *ty.shape()) {
            (Place::Reference(target), _) => Ok(Rc::unwrap_or_clone(target)),
            (place, Shape::Pointer { target, .. }) => {
                Ok(Place::memory(Ty::new(target), &self.read(place)?))
            }
            (place, Shape::Owner { target, resolve }) => {
                let (target, address) = (Ty::new(target), self.address(&place)?);
                Ok(Place::memory(
                    target,
                    &self.inspect(resolve, address, target.reference().words(), true),
                ))
            }
            (place, _) => match ty.referent() {
                Some(target) => Ok(Place::memory(target, &self.read(place)?)),
                None => self.error(format!("staged code cannot see through `{ty}`")),
            },
        }
    }

    pub(super) fn inspect(
        &mut self,
        function: unsafe fn(*mut u64),
        arguments: Vec<Operand>,
        results: usize,
        finds_address: bool,
    ) -> Vec<Operand> {
        let to = self.allocate(results);
        self.emit(Instruction::Inspect {
            to,
            results,
            finds_address,
            function,
            arguments: arguments.into(),
        });
        registers(to, results)
    }

    /// The value of `place` where a `wanted` is expected.
    pub(super) fn coerce(&mut self, place: Place, wanted: Ty) -> Lowered {
        // Here rustc makes an object of what it is given, even of a `Box` that holds one.
        if place.ty() != wanted && wanted.referent().is_some_and(Ty::is_object) {
            return self.error(format!("write `as {wanted}` to make that of a `{}`", place.ty()));
        }
        self.adjust(place, wanted)
    }

    /// The value of `place` as a `wanted`, by the dereferences and the borrow that rustc added.
    pub(super) fn adjust(&mut self, mut place: Place, wanted: Ty) -> Lowered {
        let (given, referent) = (place.ty(), wanted.referent());
        loop {
            let ty = place.ty();
            if ty == wanted {
                return self.snapshot(place);
            }
            if Some(ty) == referent {
                return Ok(place.borrow());
            }
            match (*ty.shape(), *referent.unwrap_or(wanted).shape()) {
                // An array in registers stands for its own slice.
                (Shape::Array(..), Shape::Slice(_)) if !matches!(place, Place::Memory { .. }) => {
                    return Ok(place.borrow());
                }
                (Shape::Array(_, length), Shape::Slice(_)) => {
                    let pointer = vec![self.address(&place)?[0], Operand::Const(length as u64)];
                    return Ok(Place::value(wanted, pointer));
                }
                (_, Shape::Pointer { target, nullable: true }) if Ty::new(target) == ty => {
                    return Ok(Place::value(wanted, self.address(&place)?));
                }
                (Shape::Pointer { .. } | Shape::Owner { .. }, _) => {}
                _ if ty.referent().is_some() => {}
                _ => {
                    return self
                        .error(format!("staged code cannot turn `{given}` into `{wanted}`"));
                }
            }
            place = self.dereference(place)?;
        }
    }

    pub(super) fn words_as(&mut self, place: Place, wanted: Ty) -> Lowered<Vec<Operand>> {
        let value = self.coerce(place, wanted)?;
        self.read(value)
    }

    /// A field of a struct or an element of an array.
    pub(super) fn part(&mut self, whole: &Place, index: usize) -> Place {
        if let Place::Parts(_, parts) = whole {
            return parts[index].clone();
        }
        let parts = whole.ty().parts();
        let start = parts[..index].iter().map(|(_, it)| it.words()).sum();
        let (offset, ty) = parts[index];
        whole.narrow(ty, start..start + ty.words(), offset)
    }

    pub(super) fn field(&mut self, mut base: Place, name: &str) -> Lowered {
        loop {
            match *base.ty().shape() {
                Shape::Label => return Ok(base.narrow(Ty::of::<u32>(), 0..1, 0)),
                Shape::Struct(fields)
                    if let Some(index) = fields.iter().position(|it| it.name == name) =>
                {
                    return Ok(self.part(&base, index));
                }
                _ => base = self.dereference(base)?,
            }
        }
    }

    /// The array or slice that `base` leads to, the type of its elements, and its length.
    pub(super) fn elements(&mut self, mut base: Place) -> Lowered<(Place, Ty, Operand)> {
        loop {
            match (*base.ty().shape(), &base) {
                (Shape::Array(element, length), _) => {
                    return Ok((base, Ty::new(element), Operand::Const(length as u64)));
                }
                (Shape::Slice(element), &Place::Memory { metadata: Some(length), .. }) => {
                    return Ok((base, Ty::new(element), length));
                }
                _ => base = self.dereference(base)?,
            }
        }
    }

    pub(super) fn index(&mut self, base: Place, index: Operand, fail: Failure) -> Lowered {
        let (base, element, length) = self.elements(base)?;
        let outside = self.binary(BinaryOp::LeUnsigned, length, index);
        self.fail_if(outside, Fault::Bounds { index, length }, fail);
        if let Place::Memory { base, offset, .. } = base {
            let distance = self.binary(
                BinaryOp::Mul,
                index,
                Operand::Const(element.size().unwrap_or(0) as u64),
            );
            let base = self.binary(BinaryOp::Add, base, distance);
            return Ok(Place::Memory { ty: element, base, offset, metadata: None });
        }
        let choices = (0..base.ty().parts().len()).map(|number| self.part(&base, number)).collect();
        Ok(Place::Choice { ty: element, choices, index })
    }

    pub(super) fn tag(&mut self, place: &Place, shape: Enum) -> Lowered<Operand> {
        Ok(match place {
            Place::Words { words, .. } => words[0],
            Place::Memory { ty, .. } if ty.pieces().is_none() => {
                let address = self.address(place)?[0];
                self.inspect(shape.locate, vec![address, Operand::Const(u64::MAX)], 1, false)[0]
            }
            _ => self.read(place.clone())?[0],
        })
    }

    /// A field of the variant that `place` is known to hold.
    pub(super) fn payload(
        &mut self,
        place: &Place,
        shape: Enum,
        fields: &[Field],
        index: usize,
    ) -> Lowered {
        let ty = Ty::new(fields[index].ty);
        let start = 1 + fields[..index].iter().map(|it| Ty::new(it.ty).words()).sum::<usize>();
        if matches!(place, Place::Memory { ty, .. } if ty.pieces().is_none()) {
            let arguments = vec![self.address(place)?[0], Operand::Const(index as u64)];
            return Ok(Place::memory(ty, &self.inspect(shape.locate, arguments, 1, true)));
        }
        let offset = if matches!(shape.storage, Storage::Option) { 0 } else { 8 * start };
        Ok(place.narrow(ty, start..start + ty.words(), offset))
    }
}
