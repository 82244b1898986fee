//! Numbers of any size.

use lagotto::{Integer, Narrow, staged};

use crate::value::Value::{self, Big, Int};

#[staged]
impl Narrow<Value> for Integer {
    fn narrow(value: Value) -> Option<Integer> {
        match value {
            Int(number) => Some(Integer::Small(number)),
            Big(number) => Some(Integer::Big(number)),
            _ => None,
        }
    }
}

#[staged]
impl Value {
    pub fn number(number: Integer) -> Value {
        match number {
            Integer::Small(number) => Int(number),
            Integer::Big(number) => Big(number),
        }
    }
}
