//! Loads, stores, allocation and the write barrier, against the real collector.

use std::ops::Range;

use lagotto_heap::{Config, Kind, Ref, Tracer};
use lagotto_ir::BinaryOp::*;
use lagotto_ir::*;

use crate::operations::WIDTHS;
use crate::support::*;

/// A pair's payload is a reference or null, and a number.
static PAIR: Kind = Kind { name: || "pair", trace: Some(trace_pair), drop: None, pinned: false };
static BYTES: Kind = Kind { name: || "bytes", trace: None, drop: None, pinned: false };

fn trace_pair(pair: Ref, _: Range<usize>, tracer: &mut Tracer) {
    // SAFETY: this is a pair's layout.
    if let Some(next) = unsafe { &mut *pair.as_ptr().cast::<Option<Ref>>() } {
        tracer.visit(next);
    }
}

fn pair(b: &mut Builder, next: Value, number: Value) -> Value {
    let fields = vec![(0, Width::Word, next), (8, Width::Word, number)];
    b.pin(Node::Allocate(Box::new(Object {
        header: PAIR.header(),
        bytes: 16,
        fields,
        ..Object::default()
    })))
}

fn numbers(mut pair: u64) -> Vec<u64> {
    std::iter::from_fn(|| {
        // SAFETY: the list is alive, and nothing collects meanwhile.
        let &[next, number] = unsafe { (pair as *const [u64; 2]).as_ref() }?;
        pair = next;
        Some(number)
    })
    .collect()
}

fn stress() -> Config {
    Config { stress: true, ..Config::default() }
}

#[test]
fn accesses_touch_exactly_their_width() {
    run(|machine| {
        const WORD: u64 = 0x8182_8384_8586_8788;
        for (width, alias) in WIDTHS.iter().flat_map(|&w| [(w, Alias::Any), (w, Alias::Volatile)]) {
            for is_constant in [false, true] {
                let (mut b, x) = Builder::new(3, 1);
                let scaled = b.op_with(Shl, x[1], 3);
                let place = Place { base: b.op(Add, x[0], scaled), offset: -8, width, alias };
                let value = if is_constant { b.constant(WORD) } else { x[2] };
                b.pin(Node::Store { place, value, barrier: false });
                let loaded = b.pin(Node::Load(place));
                b.give(&[loaded]);
                let mut memory = [0u64; 3];
                let found =
                    machine.call(&machine.compile(&b), &[memory.as_mut_ptr() as u64, 2, WORD]);
                assert_eq!(found, [width.extend(WORD)], "{width:?} {alias:?}");
                assert_eq!(memory, [0, WORD & u64::MAX >> (64 - 8 * width.bytes()), 0]);
            }
        }
    });
}

#[test]
fn an_object_has_its_header_its_fields_and_zeros() {
    run_with(stress(), |machine| {
        for bytes in [27, 40, 2000] {
            let (mut b, x) = Builder::new(1, 1);
            let fields = [(1, Width::U8, x[0]), (2, Width::I16, b.constant(-2i64 as u64))];
            let fields = [&fields[..], &[(16, Width::U32, x[0]), (20, Width::I32, x[0])]].concat();
            let object = Object { header: BYTES.header(), bytes, fields, ..Object::default() };
            let object = b.pin(Node::Allocate(Box::new(object)));
            b.give(&[object]);
            let function = machine.compile(&b);
            let mut expected = vec![0u8; bytes as usize];
            expected[1..4].copy_from_slice(&[4, 0xfe, 0xff]);
            expected[16..24].copy_from_slice(&[4, 3, 2, 1, 4, 3, 2, 1]);
            for _ in 0..200 {
                let object = machine.call(&function, &[0x0102_0304])[0] as *mut u8;
                // SAFETY: the object was just made with this size. Dirtying it tests later ones.
                unsafe {
                    assert_eq!(*object.cast::<u64>().sub(1), BYTES.header());
                    assert_eq!(std::slice::from_raw_parts(object, expected.len()), expected);
                    object.write_bytes(0xff, expected.len());
                }
            }
        }
    });
}

/// Appends pairs to a list that only registers refer to, while a float sum stays live.
fn list_builder() -> Builder {
    let (mut b, x) = Builder::new(1, 2);
    let zero = b.constant(0);
    let head = pair(&mut b, zero, zero);
    let (header, v) = b.begin_loop(&[head, zero, zero]);
    let (tail, i, sum) = (v[0], v[1], v[2]);
    let more = b.op(LtSigned, i, x[0]);
    let done = b.branch(more, 0.99);
    let next = b.op_with(Add, i, 1);
    let value = pair(&mut b, zero, next);
    let place = Place { base: tail, offset: 0, width: Width::Word, alias: Alias::Any };
    b.pin(Node::Store { place, value, barrier: true });
    pair(&mut b, zero, zero);
    let larger = b.op_with(Float(FloatBinaryOp::Add, Precision::Double), sum, 0.5f64.to_bits());
    b.jump(header, &[value, next, larger]);
    b.block = done;
    b.give(&[head, sum]);
    b
}

#[test]
fn registers_and_old_objects_keep_young_ones_alive() {
    for (config, length) in [(stress(), 2000), (Config::default(), 1_000_000)] {
        run_with(config, |machine| {
            let results = machine.call(&machine.compile(&list_builder()), &[length]);
            assert!(numbers(results[0]).into_iter().eq(0..=length));
            assert_eq!(f64::from_bits(results[1]), length as f64 / 2.0);
            assert!(machine.mutator.heap().statistics().collections > 1);
        });
    }
}

#[test]
fn a_reference_that_only_a_state_holds_survives_collection() {
    run_with(stress(), |machine| {
        let (mut b, x) = Builder::new(1, 0);
        let zero = b.constant(0);
        let object = pair(&mut b, zero, x[0]);
        let state = b.state(&[object]);
        b.inspect(zero, state);
        b.end(Terminator::Deoptimize { state, reason: REASON });
        machine.on_event(|machine| machine.mutator.collect(true));
        machine.call(&machine.compile(&b), &[77]);
        let Some(Event::Left(_, state, _)) = machine.take_events().pop() else { panic!("no exit") };
        let machine::Word::Known(object) = state.parts[0].1[0] else { panic!("no reference") };
        assert_eq!(numbers(object), [77]);
    });
}
