//! Calls: left as instructions, or expanded here when an argument has no words.

use std::rc::Rc;
use std::sync::Arc;

use lagotto_ir::UnaryOp;

use super::{Exits, Lowered, Lowering, Place, Scope, Stop, registers};
use crate::loan::{self, Argument, Loans};
use crate::syntax::{Expr, Pattern, Site};
use crate::{Body, Callee, Function, Instruction, Intrinsic, Operand, Shape, Ty};

/// Only a function that passes a closure or a local's reference to itself gets this deep.
const MAX_EXPANSION_DEPTH: u32 = 32;

fn is_cell(ty: Ty) -> bool {
    matches!(ty.shape(), Shape::Struct([field]) if field.name.is_empty())
}

/// Lifetimes are not described, so any reference may, except a string where there are no bytes.
fn may_point_into(pointer: Ty, value: Ty) -> bool {
    if pointer == Ty::of::<&str>() {
        return value.holds(&|it| matches!(it.shape(), Shape::Array(..)));
    }
    pointer.referent().is_some() || matches!(pointer.shape(), Shape::Pointer { nullable: true, .. })
}

impl Lowering<'_> {
    fn site_callee(&self, site: usize) -> Callee {
        match self.scope.source().sites[site] {
            Site::Callee(callee) => callee,
            _ => unreachable!("the site is a callee"),
        }
    }

    pub(super) fn call(
        &mut self,
        site: usize,
        arguments: &'static [Expr],
        line: u32,
        is_method: bool,
    ) -> Lowered {
        let (callee, mut values) = (self.site_callee(site), Vec::new());
        for (argument, parameter) in arguments.iter().zip(&self.library.function(callee).parameters)
        {
            let place = self.expression(argument)?;
            values.push(match *parameter {
                Some(ty) if is_method && values.is_empty() => self.adjust(place, ty)?,
                Some(ty) => self.coerce(place, ty)?,
                None => place,
            });
        }
        self.line = line;
        self.invoke(callee, values)
    }

    pub(super) fn outside(&mut self, site: usize, captures: &'static [Expr], line: u32) -> Lowered {
        let (callee, mut arguments) = (self.site_callee(site), Vec::new());
        let mut list = self.library.function(callee).parameters[0].expect("it is a list");
        self.line = line;
        for capture in captures {
            let [(_, ty), (_, rest)] = list.parts()[..] else { unreachable!("it is a pair") };
            let place = self.expression(capture)?;
            arguments.push((self.coerce(place, ty)?, ty));
            list = rest;
        }
        self.call_boundary(callee, arguments)
    }

    pub(super) fn unsize(&mut self, site: usize, reference: &'static Expr) -> Lowered {
        let cast = self.library.function(self.site_callee(site));
        let words = self.words(reference, cast.parameters[0].expect("it is a reference"))?;
        let object = self.inspect(cast.native.expect("it takes no closure"), words, 2, true);
        Ok(Place::value(cast.result, object))
    }

    /// Each argument comes with the type of its parameter.
    fn call_boundary(&mut self, callee: Callee, arguments: Vec<(Place, Ty)>) -> Lowered {
        let (mut words, mut passed, mut lent) = (Vec::new(), Vec::new(), Vec::new());
        for (argument, parameter) in arguments {
            let (Place::Reference(target), false) = (&argument, argument.has_words()) else {
                words.extend(self.read(argument)?);
                passed.push(Argument::Words(parameter.words()));
                continue;
            };
            let (ty, is_mutable) = (target.ty(), parameter.is_mutable_reference());
            words.extend(self.read(Place::clone(target))?);
            passed.push(Argument::Lent { ty, is_mutable });
            if let (Shape::Array(_, length), 2) = (*ty.shape(), parameter.words()) {
                words.push(Operand::Const(length as u64));
                passed.push(Argument::Words(1));
            }
            lent.push((Place::clone(target), is_mutable));
        }
        if lent.is_empty() {
            return self.emit_call(callee, words);
        }
        self.call_with_loans(callee, words, passed, lent)
    }

    /// See [`crate::loan`]. `lent` has the borrowed places, and whether each may change.
    fn call_with_loans(
        &mut self,
        callee: Callee,
        mut words: Vec<Operand>,
        arguments: Vec<Argument>,
        mut lent: Vec<(Place, bool)>,
    ) -> Lowered {
        let boundary = self.library.function(callee);
        let (result, &Body::Boundary(effects)) = (boundary.result, &boundary.body) else {
            unreachable!("it is a boundary")
        };
        for (index, (place, _)) in lent.iter().enumerate() {
            let (ty, others) = (place.ty(), lent.iter().enumerate().filter(|it| it.0 != index));
            let mut outputs =
                others.filter(|(_, it)| it.1).map(|(_, it)| it.0.ty()).chain([result]);
            if ty.holds(&is_cell) {
                return self
                    .error(format!("`{boundary}` cannot borrow the cell in a local `{ty}`"));
            }
            if outputs.any(|it| it.holds(&|pointer| may_point_into(pointer, ty))) {
                return self.error(format!(
                    "`{boundary}` may give a reference into a local `{ty}`; let it take the value"
                ));
            }
        }
        self.refuse_mutable_result(&boundary)?;
        let native = boundary.native.expect("it takes no closure");
        let loans = Arc::new(Loans { native, arguments, results: result.words() });
        words.insert(0, Operand::Const(Arc::as_ptr(&loans) as u64));
        self.library.loans.push(loans);

        lent.retain(|&(_, is_mutable)| is_mutable);
        let changed: usize = lent.iter().map(|(place, _)| place.ty().words()).sum();
        let Some(all) = loan::room_for(result.words() + changed) else {
            return self.error(format!("what `{boundary}` borrows mutably is too large"));
        };
        let to = self.allocate_for(result);
        self.allocate(all.words() - result.words());
        let function = Arc::new(Function {
            parameters: Vec::new(),
            result: all,
            native: Some(loan::call),
            body: Body::Boundary(effects),
            ..*boundary
        });
        self.emit(Instruction::Call {
            to,
            callee,
            function,
            arguments: words.into(),
            expands: false,
        });
        let mut next = to + result.words();
        for (place, _) in lent {
            let ty = place.ty();
            self.assign(place, Place::value(ty, registers(next, ty.words())))?;
            next += ty.words();
        }
        Ok(Place::value(result, registers(to, result.words())))
    }

    /// A read through a reference is taken to give the same value every time.
    fn refuse_mutable_result(&self, function: &Function) -> Lowered<()> {
        if function.result.holds(&Ty::is_mutable_reference) {
            return self.error(format!("`{function}` returns a `&mut`; use a `Cell` or a `Field`"));
        }
        Ok(())
    }

    pub(super) fn invoke(&mut self, callee: Callee, mut arguments: Vec<Place>) -> Lowered {
        let function = self.library.function(callee);
        match function.body {
            Body::Staged(ref source) if !arguments.iter().all(Place::has_words) => {
                let scope = Scope::new(function.clone());
                return self.expand(
                    scope,
                    source.parameters,
                    arguments,
                    source.body,
                    Some(function.result),
                );
            }
            Body::Boundary(_) if !function.parameters.contains(&None) => {
                let parameters = function.parameters.iter().copied().flatten();
                return self.call_boundary(callee, arguments.into_iter().zip(parameters).collect());
            }
            Body::Intrinsic(Intrinsic::Length) => {
                let (_, _, length) = self.elements(arguments.remove(0))?;
                return Ok(Place::value(function.result, vec![length]));
            }
            Body::Intrinsic(Intrinsic::Cast) => {
                return self.cast(arguments.remove(0), function.result);
            }
            _ => {}
        }
        let mut words = Vec::new();
        for argument in arguments {
            words.extend(self.read(argument)?);
        }
        let word = match (&function.body, function.result.shape()) {
            (Body::Intrinsic(Intrinsic::Reinterpret), _) => {
                return Ok(Place::value(function.result, words));
            }
            (Body::Intrinsic(Intrinsic::Evaluate), _) => {
                let mut word = 0;
                // SAFETY: the function takes nothing and gives one word.
                unsafe { function.native.expect("it takes no closure")(&mut word) };
                Operand::Const(word)
            }
            (Body::Intrinsic(Intrinsic::MergePoint), _) => return self.merge_point(words),
            (&Body::Intrinsic(Intrinsic::Unary(op)), _) => self.unary(op, words[0]),
            (&Body::Intrinsic(Intrinsic::Binary(op)), _) => self.binary(op, words[0], words[1]),
            (&Body::Intrinsic(Intrinsic::Float(op)), &Shape::Float(precision)) => {
                self.unary(UnaryOp::Float(op, precision), words[0])
            }
            _ => return self.emit_call(callee, words),
        };
        Ok(Place::value(function.result, vec![word]))
    }

    fn emit_call(&mut self, callee: Callee, arguments: Vec<Operand>) -> Lowered {
        let function = self.library.function(callee);
        self.refuse_mutable_result(&function)?;
        let expands = self.library.expands(callee).map_err(Stop::Error)?;
        if !expands && matches!(function.body, Body::Staged(_)) {
            let template = self.library.template(callee).map_err(Stop::Error)?;
            if let Some(results) = self.splice(&template, &arguments) {
                return Ok(Place::value(function.result, results));
            }
        }
        let (ty, to) = (function.result, self.allocate_for(function.result));
        self.emit(Instruction::Call { to, callee, function, arguments: arguments.into(), expands });
        Ok(Place::value(ty, registers(to, ty.words())))
    }

    /// Gives the loop that has just begun its keys: the variables that `copies` were read from.
    fn merge_point(&mut self, mut copies: Vec<Operand>) -> Lowered {
        for instruction in self.code.iter_mut().rev() {
            match instruction {
                &mut Instruction::Move { to, from } => {
                    copies
                        .iter_mut()
                        .filter(|it| **it == Operand::Register(to))
                        .for_each(|it| *it = from);
                }
                Instruction::Loop { keys, .. } => {
                    *keys = copies.into();
                    return Ok(Place::unit());
                }
                _ => break,
            }
        }
        self.error("`merge_point` must be the first statement of a `loop`, and be given variables")
    }

    pub(super) fn call_closure(&mut self, local: usize, arguments: &'static [Expr]) -> Lowered {
        let Some(Place::Closure(parameters, body, scope)) =
            self.scope.locals.borrow()[local].clone()
        else {
            return self
                .error("only a closure written in staged code can be called through a variable");
        };
        let arguments = arguments.iter().map(|it| self.value(it)).collect::<Lowered<_>>()?;
        self.expand(scope, parameters, arguments, body, None)
    }

    fn expand(
        &mut self,
        scope: Rc<Scope>,
        parameters: &'static [Pattern],
        arguments: Vec<Place>,
        body: &'static Expr,
        result: Option<Ty>,
    ) -> Lowered {
        if self.expansion.0 == MAX_EXPANSION_DEPTH {
            return self
                .error("a recursive function cannot take a closure or a reference to a variable");
        }
        let exits = Exits { loops: Vec::new(), result: Some(self.sink(result)) };
        let (line, expansion) = (self.line, self.expansion);
        self.expansion = (expansion.0 + 1, if expansion.0 == 0 { line } else { expansion.1 });
        let outer =
            (std::mem::replace(&mut self.scope, scope), std::mem::replace(&mut self.exits, exits));
        let value = self.body(parameters, arguments, body);
        let mut sink = self.exits.result.take().expect("an expansion has a result");
        // With one way out, the value need not be in registers, and so may refer to a variable.
        let value = match value {
            Ok(value) if sink.registers.is_none() => {
                self.coerce(value.clone(), result.unwrap_or(value.ty()))
            }
            value => self.pour(&mut sink, value).and_then(|()| self.drain(sink)),
        };
        ((self.scope, self.exits), self.line, self.expansion) = (outer, line, expansion);
        value
    }

    pub(super) fn body(
        &mut self,
        parameters: &'static [Pattern],
        arguments: Vec<Place>,
        body: &'static Expr,
    ) -> Lowered {
        for (parameter, argument) in parameters.iter().zip(arguments) {
            self.pattern(parameter, argument, None)?;
        }
        self.expression(body)
    }
}
