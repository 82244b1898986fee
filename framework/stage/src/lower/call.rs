//! Calls: left as instructions, or expanded here when an argument has no words.

use std::rc::Rc;

use lagotto_ir::UnaryOp;

use super::{Exits, Lowered, Lowering, Place, Scope, Stop, registers};
use crate::syntax::{Expr, Pattern, Site};
use crate::{Body, Callee, Instruction, Intrinsic, Operand, Shape, Ty};

/// Only a function that passes a closure or a local's reference to itself gets this deep.
const MAX_EXPANSION_DEPTH: u32 = 32;

impl Lowering<'_> {
    fn site_callee(&self, site: usize) -> Callee {
        match self.scope.source().sites[site] {
            Site::Callee(callee) => callee,
            _ => unreachable!("the site is a callee"),
        }
    }

    pub(super) fn call(&mut self, site: usize, arguments: &'static [Expr], line: u32) -> Lowered {
        let (callee, mut values) = (self.site_callee(site), Vec::new());
        for (argument, parameter) in arguments.iter().zip(&self.library.function(callee).parameters)
        {
            let place = self.expression(argument)?;
            values.push(match *parameter {
                Some(ty) => self.coerce(place, ty)?,
                None => place,
            });
        }
        self.line = line;
        self.invoke(callee, values)
    }

    pub(super) fn outside(&mut self, site: usize, captures: &'static [Expr], line: u32) -> Lowered {
        let mut words = Vec::new();
        self.line = line;
        for capture in captures {
            let place = self.expression(capture)?;
            words.extend(self.read(place)?);
        }
        self.emit_call(self.site_callee(site), words)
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
        let expands = self.library.expands(callee).map_err(Stop::Error)?;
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
