//! `table.sort`
//!
//! Programs come to depend on where equal elements end up, so this is a quicksort that makes PUC
//! Lua's comparisons in PUC Lua's order. Where no program could tell, it is Rust's own sort.

use lagotto::Field;

use super::table::{CHANGES, Sequence};
use super::{Arguments, Fault, Reply};
use crate::event::Event;
use crate::value::Value::{self, Absent, Float, Function, Int, Str, Table};

/// A range longer than this picks its pivot at random, once a partition has been lopsided.
const LONG_RANGE: i64 = 100;

/// A partition is lopsided if one side is this many times the other.
const LOPSIDED: i64 = 128;

pub fn sort(call: &Arguments) -> Reply {
    let list = Sequence::of(call, 1, CHANGES)?;
    let length = list.length()?;
    if length <= 1 {
        return Ok(Absent);
    }
    call.require(1, length < i32::MAX.into(), "array too big")?;
    if call.is_given(2) {
        let order = Function(call.function(2)?);
        Sorter { list, is_less: |a, b| Ok(call.lua.call(order, &[a, b])?.nth(0).is_true()) }
            .sort(1, length, 0)?;
    } else if sort_uniform(list.object, length as usize).is_none() {
        Sorter { list, is_less: |a, b| Ok(call.lua.compare(None, Event::Less, a, b)?) }
            .sort(1, length, 0)?;
    }
    Ok(Absent)
}

/// Sorts an array whose elements are all integers, all strings, or all floats that differ in
/// nothing else if they are equal. It allocates nothing on the heap, so no collection can come.
fn sort_uniform(object: Value, length: usize) -> Option<()> {
    fn sort_by<T: Copy>(
        elements: &[Field<Value>],
        take: impl Fn(Value) -> Option<T>,
        order: impl Fn(&T, &T) -> std::cmp::Ordering,
        give: impl Fn(T) -> Value,
    ) -> Option<()> {
        let mut all = elements.iter().map(|it| take(it.get())).collect::<Option<Vec<T>>>()?;
        all.sort_unstable_by(order);
        elements.iter().zip(all).for_each(|(element, value)| element.set(give(value)));
        Some(())
    }
    let Table(table) = object else { return None };
    let array = table.array();
    let elements = array.elements().get(..length)?;
    let float = |value| match value {
        Float(it) if !it.get().is_nan() && it.get().to_bits() != (-0.0f64).to_bits() => {
            Some(it.get())
        }
        _ => None,
    };
    match elements[0].get() {
        Int(_) => {
            sort_by(elements, |it| if let Int(it) = it { Some(it) } else { None }, i64::cmp, Int)
        }
        Str(_) => sort_by(
            elements,
            |it| if let Str(it) = it { Some(it) } else { None },
            |a, b| a.bytes().cmp(b.bytes()),
            Str,
        ),
        _ => sort_by(elements, float, f64::total_cmp, Value::float),
    }
}

struct Sorter<'l, F> {
    list: Sequence<'l>,
    is_less: F,
}

impl<F: Fn(Value, Value) -> Reply<bool>> Sorter<'_, F> {
    /// Swaps the two if the later is less, and says whether it did.
    fn order(&self, earlier: i64, later: i64) -> Reply<bool> {
        let (a, b) = (self.list.get(earlier)?, self.list.get(later)?);
        let is_reversed = (self.is_less)(b, a)?;
        if is_reversed {
            self.list.set(earlier, b)?;
            self.list.set(later, a)?;
        }
        Ok(is_reversed)
    }

    fn sort(&self, mut low: i64, mut high: i64, mut random: u32) -> Reply<()> {
        while low < high {
            self.order(low, high)?;
            if high - low == 1 {
                break;
            }
            let quarter = (high - low) / 4;
            let is_random = high - low >= LONG_RANGE && random != 0;
            let middle = if is_random {
                low + quarter + i64::from(random) % (2 * quarter)
            } else {
                (low + high) / 2
            };
            if !self.order(low, middle)? {
                self.order(middle, high)?;
            }
            if high - low == 2 {
                break;
            }
            let split = self.partition(low, middle, high)?;
            let shorter = (split - low).min(high - split);
            if split - low < high - split {
                self.sort(low, split - 1, random)?;
                low = split + 1;
            } else {
                self.sort(split + 1, high, random)?;
                high = split - 1;
            }
            if (high - low) / LOPSIDED > shorter {
                random =
                    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), low) as u32;
            }
        }
        Ok(())
    }

    /// Gives the pivot's final position. The two ends are already on their sides of it.
    fn partition(&self, low: i64, middle: i64, high: i64) -> Reply<i64> {
        let (list, pivot, parked) = (self.list, self.list.get(middle)?, high - 1);
        list.set(middle, list.get(parked)?)?;
        list.set(parked, pivot)?;
        let (mut left, mut right) = (low, parked);
        let invalid = || Err(Fault::message("invalid order function for sorting"));
        loop {
            let larger = loop {
                left += 1;
                match list.get(left)? {
                    value if !(self.is_less)(value, pivot)? => break value,
                    _ if left == parked => return invalid(),
                    _ => {}
                }
            };
            let smaller = loop {
                right -= 1;
                match list.get(right)? {
                    value if !(self.is_less)(pivot, value)? => break value,
                    _ if right < left => return invalid(),
                    _ => {}
                }
            };
            if right < left {
                list.set(parked, larger)?;
                list.set(left, pivot)?;
                return Ok(left);
            }
            list.set(left, smaller)?;
            list.set(right, larger)?;
        }
    }
}
