//! Local simplification of floating nodes, applied as each is made.

use crate::{Graph, Node, Value};

impl Graph {
    /// The value of a floating node, in its simplest and canonical form.
    pub fn simplified(&mut self, node: Node) -> Value {
        match node {
            Node::Unary(op, operand) => match self.constant_of(operand) {
                Some(word) => self.constant(op.evaluate(word)),
                None => self.intern(node),
            },
            Node::Binary(op, left, right) => {
                match (self.constant_of(left), self.constant_of(right)) {
                    (Some(a), Some(b)) => self.constant(op.evaluate(a, b)),
                    (Some(_), None) if op.commutes() => self.binary(op, right, left),
                    _ => self.intern(node),
                }
            }
            _ => self.intern(node),
        }
    }
}
