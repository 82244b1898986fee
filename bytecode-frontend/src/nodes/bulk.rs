//! The loops over bytes that the JDK's strings and arrays spend most of their time in.
//!
//! The JDK's callers have checked the arguments, as they must for HotSpot's intrinsics.

use lagotto::boundary;

use super::{Expression, Operand, Operation, operations};
use crate::heap::Object;
use crate::value::{Outcome, Value};

const MIN_LONG_TEXT: usize = 256;

operations! {
    BytesEqual(a: Object, b: Object) { a.length() == b.length() && a.has_same_bytes(b) }
    BytesHash(bytes: Object) { hash(bytes) }
    IndexOf(bytes: Object, wanted: i32, from: i32, end: i32) {
        if wanted as u32 > 0xff || from >= end { -1 } else { index_of(bytes, wanted as u8, from, end) }
    }
    CompareBytes(a: Object, b: Object, own: i32, other: i32) { compare(a, b, own, other) }
    Search(text: Object, count: i32, wanted: Object, length: i32, from: i32) { search(text, count, wanted, length, from) }
    CountPositives(bytes: Object, from: i32, count: i32) { count_positives(bytes, from, count) }
    HasNegatives(bytes: Object, from: i32, count: i32) { count_positives(bytes, from, count) < count }
    Mismatch(a: Object, from: i64, b: Object, to: i64, count: i32, shift: i32) {
        (mismatch(a, from, b, to, (count as i64) << shift) >> shift) as i32
    }
    FusedDouble(a: f64, b: f64, c: f64) { fused_double(a, b, c) }
    FusedFloat(a: f32, b: f32, c: f32) { fused_float(a, b, c) }
    MultiplyHigh(a: i64, b: i64) { multiply_high(a, b) }
}

#[boundary(leaf)]
fn hash(bytes: Object) -> i32 {
    bytes
        .elements::<u8>()
        .iter()
        .fold(0, |hash: i32, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}

#[boundary(leaf)]
fn index_of(bytes: Object, wanted: u8, from: i32, end: i32) -> i32 {
    let range = bytes.elements().get(from as usize..end as usize).unwrap_or_default();
    memchr::memchr(wanted, range).map_or(-1, |it| from + it as i32)
}

/// Compares the first so many Latin-1 characters of two strings.
#[boundary(leaf)]
fn compare(a: Object, b: Object, own: i32, other: i32) -> i32 {
    let common = own.min(other).min(a.length()).min(b.length()).max(0) as usize;
    let (a, b) = (&a.elements::<u8>()[..common], &b.elements::<u8>()[..common]);
    first_difference(a, b).map_or(own.wrapping_sub(other), |at| i32::from(a[at]) - i32::from(b[at]))
}

#[boundary(leaf)]
fn search(text: Object, count: i32, wanted: Object, length: i32, from: i32) -> i32 {
    let range = text.elements::<u8>().get(from as usize..count as usize).unwrap_or_default();
    let wanted = wanted.elements::<u8>().get(..length as usize).unwrap_or_default();
    // A full searcher takes longer to set up than most texts take to read.
    let found = match (wanted.first(), range.len()) {
        (Some(&first), ..MIN_LONG_TEXT) => {
            memchr::memchr_iter(first, range).find(|&at| range[at..].starts_with(wanted))
        }
        _ => memchr::memmem::find(range, wanted),
    };
    found.map_or(-1, |at| from + at as i32)
}

/// For slices of one length.
fn first_difference(a: &[u8], b: &[u8]) -> Option<usize> {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let start = 8 * words.take_while(|(a, b)| a == b).count();
    a[start..].iter().zip(&b[start..]).position(|(a, b)| a != b).map(|at| start + at)
}

#[boundary(leaf)]
fn count_positives(bytes: Object, from: i32, count: i32) -> i32 {
    let range = bytes
        .elements::<u8>()
        .get(from as usize..(from as usize).wrapping_add(count as usize))
        .unwrap_or_default();
    if range.is_ascii() {
        count
    } else {
        range.iter().take_while(|it| it.is_ascii()).count() as i32
    }
}

/// The offset of the first byte that differs, or -1.
#[boundary(leaf)]
fn mismatch(a: Object, from: i64, b: Object, to: i64, bytes: i64) -> i64 {
    // SAFETY: the caller has checked the ranges, as for `Unsafe`.
    let range = |base: Object, offset| unsafe {
        std::slice::from_raw_parts(base.at::<u8>(offset as usize), bytes as usize)
    };
    if bytes <= 0 || range(a, from) == range(b, to) {
        return -1;
    }
    first_difference(range(a, from), range(b, to)).map_or(-1, |it| it as i64)
}

#[boundary(pure)]
fn fused_double(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
}

#[boundary(pure)]
fn fused_float(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

#[boundary(pure)]
fn multiply_high(a: i64, b: i64) -> i64 {
    ((i128::from(a) * i128::from(b)) >> 64) as i64
}

pub(super) fn find(class: &str, name: &str, descriptor: &str) -> Option<Operation> {
    Some(match (class, name, descriptor) {
        ("java/lang/StringLatin1" | "java/lang/StringUTF16", "equals", "([B[B)Z") => {
            BytesEqual::make
        }
        ("java/lang/StringLatin1", "compareTo", "([B[BII)I") => CompareBytes::make,
        ("java/lang/StringLatin1", "indexOf", "([BI[BII)I") => Search::make,
        ("java/lang/StringLatin1", "hashCode", "([B)I") => BytesHash::make,
        ("java/lang/StringLatin1", "indexOfChar", "([BIII)I") => IndexOf::make,
        ("java/lang/StringCoding", "countPositives", "([BII)I") => CountPositives::make,
        ("java/lang/StringCoding", "hasNegatives", "([BII)Z") => HasNegatives::make,
        ("jdk/internal/util/ArraysSupport", "vectorizedMismatch", _) => Mismatch::make,
        ("java/lang/Math", "fma", "(DDD)D") => FusedDouble::make,
        ("java/lang/Math", "fma", "(FFF)F") => FusedFloat::make,
        ("java/lang/Math", "multiplyHigh", _) => MultiplyHigh::make,
        _ => return None,
    })
}
