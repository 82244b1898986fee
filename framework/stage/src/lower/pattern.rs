//! Patterns, as tests and bindings.

use lagotto_ir::BinaryOp;

use super::control::goes_on;
use super::{Lowered, Lowering, Mark, Place, constant_words};
use crate::syntax::{Expr, Pattern};
use crate::{Operand, Shape};

/// How a pattern is being matched.
#[derive(Clone, Copy)]
struct Mode {
    /// Where to go if it does not match; `None` if it is sure to.
    mismatch: Option<Mark>,
    /// Whether it has looked through a reference, so that variables bind references.
    borrows: bool,
}

fn variables(pattern: &Pattern, found: &mut Vec<(usize, bool)>) {
    match *pattern {
        Pattern::Bind { local, mutable, inner, .. } => {
            found.push((local, mutable));
            inner.into_iter().for_each(|it| variables(it, found));
        }
        Pattern::Deref(inner) | Pattern::Or([inner, ..]) => variables(inner, found),
        Pattern::Positional(_, items) => items.iter().for_each(|it| variables(it, found)),
        Pattern::Named(_, fields) => fields.iter().for_each(|(_, it)| variables(it, found)),
        _ => {}
    }
}

impl Lowering<'_> {
    pub(super) fn pattern(
        &mut self,
        pattern: &'static Pattern,
        place: Place,
        mismatch: Option<Mark>,
    ) -> Lowered<()> {
        self.matching(pattern, place, Mode { mismatch, borrows: false })
    }

    /// An arm's pattern and its guard, which is tried for each alternative that binds variables.
    pub(super) fn guarded(
        &mut self,
        pattern: &'static Pattern,
        guard: &'static Expr,
        place: Place,
        mismatch: Mark,
    ) -> Lowered<()> {
        let (mut bound, mode) = (Vec::new(), Mode { mismatch: Some(mismatch), borrows: false });
        variables(pattern, &mut bound);
        match pattern {
            Pattern::Or(alternatives) if !bound.is_empty() => {
                self.alternatives(alternatives, Some(guard), place, mode)
            }
            _ => self.matching(pattern, place, mode).and_then(|()| self.condition(guard, mismatch)),
        }
    }

    fn matching(
        &mut self,
        pattern: &'static Pattern,
        mut place: Place,
        mut mode: Mode,
    ) -> Lowered<()> {
        match *pattern {
            Pattern::Any | Pattern::Rest => return Ok(()),
            Pattern::Bind { inner: Some(Pattern::Rest), .. } => {
                return self.error("a subslice cannot be bound");
            }
            Pattern::Bind { local, by_reference, mutable, inner } => {
                inner.map_or(Ok(()), |inner| self.matching(inner, place.clone(), mode))?;
                let value = if by_reference || mode.borrows { place.borrow() } else { place };
                let bound = if mutable && !matches!(value, Place::Closure(..)) {
                    self.variable(value)?
                } else {
                    self.snapshot(value)?
                };
                self.scope.locals.borrow_mut()[local] = Some(bound);
                return Ok(());
            }
            Pattern::Deref(inner) => {
                let target = self.dereference(place)?;
                return self.matching(inner, target, Mode { borrows: false, ..mode });
            }
            Pattern::Or(alternatives) => {
                return self.alternatives(alternatives, None, place, mode);
            }
            _ => {}
        }
        while place.ty().referent().is_some() {
            (place, mode.borrows) = (self.dereference(place)?, true);
        }
        match *pattern {
            Pattern::Positional(name, items) => {
                let rest =
                    items.iter().position(|it| matches!(it, Pattern::Rest)).unwrap_or(items.len());
                let count = self.enter(&place, name, mode)?;
                if items.is_empty() && count > 0 {
                    return self.error(format!("`{name}` is a constant; spell it in capitals"));
                }
                for (position, item) in
                    items.iter().enumerate().filter(|&(position, _)| position != rest)
                {
                    let index =
                        if position < rest { position } else { count + position - items.len() };
                    let part = self.member(&place, name, index)?;
                    self.matching(item, part, mode)?;
                }
            }
            Pattern::Named(name, items) => {
                self.enter(&place, name, mode)?;
                let (_, fields) = self.variant(place.ty(), name)?;
                for (field, item) in items {
                    let part =
                        self.member(&place, name, self.field_index(place.ty(), fields, field)?)?;
                    self.matching(item, part, mode)?;
                }
            }
            Pattern::Constant(constant) if let Some(mismatch) = mode.mismatch => {
                let constant = constant();
                if constant.ty != place.ty() {
                    return self.error(format!(
                        "staged code cannot match on a constant `{}`",
                        constant.ty
                    ));
                }
                // The other variants may hold what cannot be compared.
                if let Shape::Enum(shape) = constant.ty.shape()
                    && let Some(variant) =
                        shape.variants.iter().find(|it| it.tag == constant.words[0])
                    && variant.fields.is_empty()
                {
                    return self.enter(&place, variant.name, mode).map(drop);
                }
                let equal =
                    self.equal(place, Place::value(constant.ty, constant_words(&constant)))?;
                self.require(equal, mismatch);
            }
            Pattern::Range(low, high, inclusive) if let Some(mismatch) = mode.mismatch => {
                let (below, at_most) = match place.ty().shape() {
                    Shape::Int { signed: true, .. } => (BinaryOp::LtSigned, BinaryOp::LeSigned),
                    Shape::Int { .. } | Shape::Bool => (BinaryOp::LtUnsigned, BinaryOp::LeUnsigned),
                    _ => return self.error("a range pattern must be over integers"),
                };
                let (word, is_single) = (self.read(place)?[0], low == high && inclusive);
                let (low, high) = (low.map(Operand::Const), high.map(Operand::Const));
                let lower =
                    low.map(|low| (if is_single { BinaryOp::Eq } else { at_most }, low, word));
                let upper = high.map(|high| (if inclusive { at_most } else { below }, word, high));
                for (op, left, right) in lower.into_iter().chain(upper.filter(|_| !is_single)) {
                    let holds = self.binary(op, left, right);
                    self.require(holds, mismatch);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Tests that `place` holds the variant `name`, and says how many members it then has.
    fn enter(&mut self, place: &Place, name: &str, mode: Mode) -> Lowered<usize> {
        let ty = place.ty();
        match *ty.shape() {
            Shape::Array(_, length) => Ok(length),
            Shape::Label => Ok(1),
            Shape::Slice(_) => {
                self.error("staged code cannot match on a slice; use `len` and indices")
            }
            shape => {
                let (tag, fields) = self.variant(ty, name)?;
                if let (Shape::Enum(shape), Some(tag), Some(mismatch)) = (shape, tag, mode.mismatch)
                {
                    let actual = self.tag(place, shape)?;
                    let is_it = self.binary(BinaryOp::Eq, actual, Operand::Const(tag));
                    self.require(is_it, mismatch);
                }
                Ok(fields.len())
            }
        }
    }

    fn member(&mut self, place: &Place, name: &str, index: usize) -> Lowered {
        match *place.ty().shape() {
            Shape::Enum(shape) => {
                self.payload(place, shape, self.variant(place.ty(), name)?.1, index)
            }
            Shape::Label => self.field(place.clone(), "0"),
            _ => Ok(self.part(place, index)),
        }
    }

    fn alternatives(
        &mut self,
        alternatives: &'static [Pattern],
        guard: Option<&'static Expr>,
        place: Place,
        mode: Mode,
    ) -> Lowered<()> {
        let (mut bound, matched) = (Vec::new(), self.mark());
        variables(&alternatives[0], &mut bound);
        let mut sinks: Vec<_> = bound.iter().map(|_| self.sink(None)).collect();
        for (index, alternative) in alternatives.iter().enumerate() {
            let next = self.mark();
            let mismatch = if index + 1 < alternatives.len() { Some(next) } else { mode.mismatch };
            self.matching(alternative, place.clone(), Mode { mismatch, ..mode })?;
            if let Some((guard, mismatch)) = guard.zip(mismatch) {
                self.condition(guard, mismatch)?;
            }
            for (&(local, _), sink) in bound.iter().zip(&mut sinks) {
                let value = self.scope.locals.borrow()[local].clone();
                self.fill(sink, value.expect("each alternative binds it"))?;
            }
            goes_on(self.jump::<()>(matched))?;
            if !goes_on(self.arrive(next))? {
                break;
            }
        }
        self.arrive(matched)?;
        for ((local, mutable), sink) in bound.into_iter().zip(sinks) {
            let value = if mutable { self.variable(sink.contents())? } else { sink.contents() };
            self.scope.locals.borrow_mut()[local] = Some(value);
        }
        Ok(())
    }
}
