//! What runs where: frequencies, the schedule, and what stays off the hot path.

use lagotto_ir::BinaryOp::*;
use lagotto_ir::*;

use crate::support::*;

#[test]
fn nodes_leave_loops_but_never_move_to_a_hotter_block() {
    let (mut b, x) = Builder::new(2, 1);
    let (header, i) = b.begin_loop(&x[..1]);
    let (invariant, rare) = (b.op(Mul, x[0], x[1]), b.op(Xor, x[0], x[1]));
    let more = b.op(LtSigned, i[0], invariant);
    let done = b.branch(more, 0.9);
    let is_odd = b.op_with(And, i[0], 1);
    let latch = b.branch(is_odd, 0.5);
    let (doomed, state) = (b.block, b.state(&[rare]));
    b.end(Terminator::Deoptimize { state, reason: REASON });
    b.block = latch;
    let next = b.op_with(Add, i[0], 2);
    b.jump(header, &[next]);
    b.block = done;
    let last = b.op_with(Sub, i[0], 1);
    b.give(&[last]);

    let cfg = Cfg::new(&b);
    let (frequencies, schedule) = (Frequencies::new(&b, &cfg), Schedule::new(&b, &cfg));
    assert!((frequencies.of(header) - 10.0).abs() < 0.01);
    assert!((frequencies.of(done) - 1.0).abs() < 0.01);
    let cold: Vec<_> = cfg.order().iter().filter(|&&block| frequencies.is_cold(block)).collect();
    assert_eq!(cold, [&doomed]);
    let blocks = [Graph::ENTRY, header, doomed, latch, done];
    assert_eq!(blocks.map(|b| schedule.nodes(b)), [[invariant], [more], [rare], [next], [last]]);
}

#[test]
fn deep_graphs_compile_on_a_small_stack() {
    let (mut b, x) = Builder::new(1, 1);
    let (mut value, mut state) = (x[0], b.state(&x));
    for _ in 0..20_000 {
        value = b.op_with(Add, value, 1);
        state = b.add_state(StateData { parts: [state][..].into(), ..StateData::default() });
    }
    b.guard(x[0], true, state);
    b.give(&[value]);
    run(|machine| assert_eq!(machine.call(&machine.compile(&b), &[1]), [20_001]));
}

#[test]
fn a_value_that_only_a_state_uses_is_not_computed() {
    run(|machine| {
        let (mut b, x) = Builder::new(2, 0);
        let product = b.op(Mul, x[1], x[1]);
        let state = b.state(&[product]);
        b.guard(x[0], true, state);
        b.give(&[]);
        let function = machine.compile(&b);
        assert!(!function.disassembly().contains("imul"));
        machine.call(&function, &[0, 6]);
        let left = Event::Left(machine::Exit::Failed(REASON), snapshot(&[36]), vec![]);
        assert_eq!(machine.take_events(), [left]);
    });
}

/// Adds each element times a factor to a start value, with a bounds check and a poll.
fn scaled_sum() -> Builder {
    let float = |op| Float(op, Precision::Double);
    let (mut b, x) = Builder::new(4, 1);
    let (array, length, factor, zero) = (x[0], x[1], x[2], b.constant(0));
    let (header, v) = b.begin_loop(&[zero, x[3]]);
    let (i, sum) = (v[0], v[1]);
    let state = b.state(&[array, length, factor, i, sum]);
    let more = b.op(LtSigned, i, length);
    let done = b.branch(more, 0.99);
    b.pin(Node::Poll { state, site: 0 });
    let overflows = b.op_with(AddOverflows, i, 1);
    b.guard(overflows, false, state);
    let offset = b.op_with(Shl, i, 3);
    let base = b.op(Add, array, offset);
    let element =
        b.pin(Node::Load(Place { base, offset: 0, width: Width::Word, alias: Alias::Any }));
    let scaled = b.op(float(FloatBinaryOp::Mul), factor, element);
    let next = [b.op_with(Add, i, 1), b.op(float(FloatBinaryOp::Add), sum, scaled)];
    b.jump(header, &next);
    b.block = done;
    b.give(&[sum]);
    b
}

#[test]
fn a_float_loop_moves_between_register_files_only_at_its_edges() {
    run(|machine| {
        let (function, array) = (machine.compile(&scaled_sum()), [1.0, 2.0, 4.0f64]);
        let arguments = [array.as_ptr() as u64, 3, 0.5f64.to_bits(), 10f64.to_bits()];
        assert_eq!(machine.call(&function, &arguments), [13.5f64.to_bits()]);
        let listing = function.disassembly();
        let crosses = |line: &&str| line.contains("movq") && line.contains("xmm");
        // The factor and the start value go in, and the sum comes out.
        assert_eq!(listing.lines().filter(crosses).count(), 3, "{listing}");
    });
}
