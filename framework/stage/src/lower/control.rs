//! Blocks, branches, loops and the ways out of them.

use super::{Lowered, Lowering, Mark, Place, Sink, Stop};
use crate::syntax::{Arm, Expr, Failure, Pattern, Site};
use crate::{Fault, Instruction, Operand, Shape, Ty};

/// Says whether control goes on after `lowered`, and passes errors on.
pub fn goes_on<T>(lowered: Lowered<T>) -> Lowered<bool> {
    match lowered {
        Err(Stop::Diverged) => Ok(false),
        other => other.map(|_| true),
    }
}

impl Lowering<'_> {
    pub(super) fn mark(&mut self) -> Mark {
        self.marks.push((0, false));
        Mark(self.marks.len() - 1)
    }

    /// Puts `mark` here. Code before it has diverged, so only a jump to it lets control go on.
    pub(super) fn arrive(&mut self, mark: Mark) -> Lowered<()> {
        if matches!(self.code.last(), Some(&Instruction::Jump(target)) if target == mark.0)
            && self.marks.iter().all(|&(position, _)| position != self.code.len())
        {
            self.code.pop();
            self.lines.pop();
        }
        self.marks[mark.0].0 = self.code.len();
        if self.marks[mark.0].1 { Ok(()) } else { Err(Stop::Diverged) }
    }

    pub(super) fn jump<T>(&mut self, mark: Mark) -> Lowered<T> {
        self.marks[mark.0].1 = true;
        self.emit(Instruction::Jump(mark.0));
        Err(Stop::Diverged)
    }

    pub(super) fn require(&mut self, condition: Operand, otherwise: Mark) {
        self.marks[otherwise.0].1 = true;
        self.emit(Instruction::Branch { condition, otherwise: otherwise.0 });
    }

    pub(super) fn fail_if(&mut self, condition: Operand, fault: Fault, fail: Failure) {
        let fine = self.mark();
        self.require(condition, fine);
        self.emit(Instruction::Fail { fault, fail });
        self.marks[fine.0].0 = self.code.len();
    }

    pub(super) fn sink(&mut self, ty: Option<Ty>) -> Sink {
        Sink { mark: self.mark(), ty, registers: None, referent: None }
    }

    /// Moves `value` into the sink's registers.
    pub(super) fn fill(&mut self, sink: &mut Sink, value: Place) -> Lowered<()> {
        let ty = *sink.ty.get_or_insert(value.ty());
        let mut value = self.coerce(value, ty)?;
        // Nothing changes a borrowed variable but the borrower, and the copy cannot be assigned.
        if let (Place::Reference(target), false, None) =
            (&value, value.has_words(), &sink.registers)
        {
            sink.referent = Some(target.ty());
        }
        if let Some(referent) = sink.referent {
            let target = self.dereference(value)?;
            value = self.coerce(target, referent)?;
        }
        let (ty, words) = (value.ty(), self.read(value)?);
        let registers = sink.registers.get_or_insert_with(|| self.fresh(ty));
        self.copy(registers, &words);
        Ok(())
    }

    /// Takes one path's value, if it has one, to the sink.
    pub(super) fn pour(&mut self, sink: &mut Sink, value: Lowered) -> Lowered<()> {
        let poured = value
            .and_then(|value| self.fill(sink, value))
            .and_then(|()| self.jump::<()>(sink.mark));
        goes_on(poured).map(drop)
    }

    pub(super) fn drain(&mut self, sink: Sink) -> Lowered {
        self.arrive(sink.mark)?;
        Ok(sink.contents())
    }

    /// Returns `value` from the function or closure being lowered.
    pub(super) fn leave<T>(&mut self, value: Place) -> Lowered<T> {
        if let Some(mut sink) = self.exits.result.take() {
            self.pour(&mut sink, Ok(value))?;
            self.exits.result = Some(sink);
        } else {
            let words = self.words_as(value, self.scope.function.result)?;
            self.emit(Instruction::Return(words.into()));
        }
        Err(Stop::Diverged)
    }

    fn optional(&mut self, value: Option<&'static Expr>) -> Lowered {
        value.map_or(Ok(Place::unit()), |value| self.expression(value))
    }

    pub(super) fn control(&mut self, expr: &'static Expr) -> Lowered {
        match *expr {
            Expr::Block(statements, has_value) => {
                let mut last = Place::unit();
                for (line, statement) in statements {
                    self.line = *line;
                    last = self.expression(statement)?;
                }
                if has_value { self.snapshot(last) } else { Ok(Place::unit()) }
            }
            Expr::Declare(&Pattern::Bind { local, .. }) => {
                self.scope.locals.borrow_mut()[local] = None;
                Ok(Place::unit())
            }
            Expr::Declare(_) => self.error("declare one variable at a time"),
            Expr::Define(pattern, value, None) => {
                let value = self.expression(value)?;
                self.pattern(pattern, value, None).map(|()| Place::unit())
            }
            Expr::Define(pattern, value, Some(otherwise)) => {
                let (value, mismatch, matched) =
                    (self.expression(value)?, self.mark(), self.mark());
                goes_on(
                    self.pattern(pattern, value, Some(mismatch))
                        .and_then(|()| self.jump::<()>(matched)),
                )?;
                goes_on(self.arrive(mismatch).and_then(|()| self.expression(otherwise)))?;
                self.arrive(matched).map(|()| Place::unit())
            }
            Expr::And(..) | Expr::Or(..) | Expr::Let(..) => {
                let constant = |word| move |_: &mut Self| Ok(Place::boolean(Operand::Const(word)));
                self.choose(expr, constant(1), constant(0))
            }
            Expr::If(condition, then, otherwise) => self.choose(
                condition,
                |this| this.expression(then),
                |this| this.optional(otherwise),
            ),
            Expr::Match(subject, arms) => self.match_arms(subject, arms),
            Expr::Labelled(number, body) => self.breakable(number, None, body),
            Expr::Loop(number, trips, body) => {
                let trips = trips.map(|it| self.words(it, Ty::of::<usize>())).transpose()?;
                self.breakable(number, Some(trips.map(|words| words[0])), body)
            }
            Expr::Break(number, value) => {
                let value = self.optional(value)?;
                let index = self.loop_index(number);
                let (_, head, mut sink) = self.exits.loops.remove(index);
                self.pour(&mut sink, Ok(value))?;
                self.exits.loops.insert(index, (number, head, sink));
                Err(Stop::Diverged)
            }
            Expr::Continue(number) => self.jump(self.exits.loops[self.loop_index(number)].1),
            Expr::Return(value) => {
                let value = self.optional(value)?;
                self.leave(value)
            }
            Expr::Try(site, operand) => self.question_mark(site, operand),
            Expr::Unreachable => {
                self.emit(Instruction::Unreachable);
                Err(Stop::Diverged)
            }
            _ => unreachable!("`expression` takes the rest"),
        }
    }

    fn loop_index(&self, number: usize) -> usize {
        self.exits.loops.iter().rposition(|it| it.0 == number).expect("the loop is open")
    }

    fn choose(
        &mut self,
        condition: &'static Expr,
        then: impl FnOnce(&mut Self) -> Lowered,
        otherwise: impl FnOnce(&mut Self) -> Lowered,
    ) -> Lowered {
        let (mut sink, untrue) = (self.sink(None), self.mark());
        let value = self.condition(condition, untrue).and_then(|()| then(self));
        self.pour(&mut sink, value)?;
        let value = self.arrive(untrue).and_then(|()| otherwise(self));
        self.pour(&mut sink, value)?;
        self.drain(sink)
    }

    /// Goes on if `condition` holds, and else jumps to `untrue`.
    pub(super) fn condition(&mut self, condition: &'static Expr, untrue: Mark) -> Lowered<()> {
        match *condition {
            Expr::And(left, right) => {
                self.condition(left, untrue).and_then(|()| self.condition(right, untrue))
            }
            Expr::Or(left, right) => {
                let (second, holds) = (self.mark(), self.mark());
                goes_on(self.condition(left, second).and_then(|()| self.jump::<()>(holds)))?;
                let right = self.arrive(second).and_then(|()| self.condition(right, untrue));
                goes_on(right.and_then(|()| self.jump::<()>(holds)))?;
                self.arrive(holds)
            }
            Expr::Let(pattern, value) => {
                let value = self.expression(value)?;
                self.pattern(pattern, value, Some(untrue))
            }
            _ => {
                let word = self.words(condition, Ty::of::<bool>())?[0];
                self.require(word, untrue);
                Ok(())
            }
        }
    }

    fn match_arms(&mut self, subject: &'static Expr, arms: &'static [Arm]) -> Lowered {
        let (subject, mut sink) = (self.expression(subject)?, self.sink(None));
        for (index, arm) in arms.iter().enumerate() {
            let next = self.mark();
            // A match is exhaustive, so the last arm needs no test.
            let mismatch = (index + 1 < arms.len()).then_some(next);
            let matched = match arm.guard {
                Some(guard) => self.guarded(&arm.pattern, guard, subject.clone(), next),
                None => self.pattern(&arm.pattern, subject.clone(), mismatch),
            };
            let value = matched.and_then(|()| self.expression(&arm.body));
            self.pour(&mut sink, value)?;
            if !goes_on(self.arrive(next))? {
                return self.drain(sink);
            }
        }
        self.emit(Instruction::Unreachable);
        self.drain(sink)
    }

    /// A labelled block, or with `repeats`, a loop and its trips.
    fn breakable(
        &mut self,
        number: usize,
        repeats: Option<Option<Operand>>,
        body: &'static Expr,
    ) -> Lowered {
        let (head, end, sink) = (self.mark(), self.mark(), self.sink(None));
        self.marks[head.0].0 = self.code.len();
        if let Some(trips) = repeats {
            self.emit(Instruction::Loop { end: end.0, trips, keys: Box::default() });
        }
        self.exits.loops.push((number, head, sink));
        let value = self.expression(body);
        let (_, _, mut sink) = self.exits.loops.pop().expect("the loop is open");
        if repeats.is_some() {
            goes_on(value.and_then(|_| self.jump::<()>(head)))?;
        } else {
            self.pour(&mut sink, value)?;
        }
        self.marks[end.0].0 = self.code.len();
        self.drain(sink)
    }

    fn question_mark(&mut self, site: usize, operand: &'static Expr) -> Lowered {
        let Site::Residual(returned, conversion) = self.scope.source().sites[site] else {
            unreachable!("the site is a residual")
        };
        let value = self.value(operand)?;
        let Shape::Enum(shape) = *value.ty().shape() else { unreachable!("`?` is on an enum") };
        let (good, bad) = if shape.variants[0].name == "Ok" { (0, 1) } else { (1, 0) };
        let (good, bad) = (shape.variants[good], shape.variants[bad]);
        let (tag, fine) = (self.tag(&value, shape)?, self.mark());
        let failed = self.binary(lagotto_ir::BinaryOp::Eq, tag, Operand::Const(bad.tag));
        self.require(failed, fine);
        let mut error = Vec::new();
        if !bad.fields.is_empty() {
            let mut payload = self.payload(&value, shape, bad.fields, 0)?;
            if let Some(conversion) = conversion {
                payload = self.invoke(conversion, vec![payload])?;
            }
            error = self.read(payload)?;
        }
        goes_on(self.leave::<()>(Self::assemble(returned, Some(bad.tag), error)))?;
        self.arrive(fine)?;
        self.payload(&value, shape, good.fields, 0)
    }
}

impl Sink {
    pub(super) fn contents(self) -> Place {
        let (ty, words) = self.ty.zip(self.registers).expect("a path has come");
        match self.referent {
            Some(referent) => Place::value(referent, words).borrow(),
            None => Place::value(ty, words),
        }
    }
}
