//! Random expressions must compute the same words simplified as they do written out.

use lagotto_ir::BinaryOp::*;
use lagotto_ir::{DivideOp, Graph, Node, Signature, UnaryOp, Value, Width};

const WIDTHS: [Width; 7] =
    [Width::I8, Width::U8, Width::I16, Width::U16, Width::I32, Width::U32, Width::Word];

fn word(random: &mut fastrand::Rng) -> u64 {
    let near = random.i64(-2..=2) as u64;
    match random.u32(..6) {
        0 => (1u64 << random.choice([7, 8, 15, 16, 31, 32, 63]).unwrap()).wrapping_add(near),
        1 => random.u64(..),
        2 => random.u64(..70),
        _ => near,
    }
}

fn evaluate(graph: &Graph, value: Value, inputs: [u64; 2]) -> u64 {
    let of = |value| evaluate(graph, value, inputs);
    match graph[value] {
        Node::Const(word) => word,
        Node::Parameter(_, index) => inputs[index as usize],
        Node::Unary(op, operand) => op.evaluate(of(operand)),
        Node::Binary(op, left, right) => op.evaluate(of(left), of(right)),
        Node::Divide(op, left, right) => op.evaluate(of(left), of(right)).unwrap(),
        Node::Select { condition, then, otherwise } => {
            of(if of(condition) != 0 { then } else { otherwise })
        }
        ref node => panic!("{node:?} is in no expression"),
    }
}

#[test]
fn simplification_keeps_every_result() {
    let arithmetic = [Add, Add, Sub, Sub, Mul, And, And, Or, Xor, Shl, ShrSigned, ShrUnsigned];
    let comparisons = [Eq, Eq, Ne, LtSigned, LeSigned, LtUnsigned, LeUnsigned];
    let others = [AddOverflows, SubOverflows, MulOverflows, MulHighSigned, MulHighUnsigned];
    let ops = [&arithmetic[..], &comparisons, &others].concat();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..60_000 {
        let mut graph = Graph::new(Signature { parameters: 2, results: 0 });
        let inputs = [word(&mut random), word(&mut random)];
        let mut pool = graph[Graph::ENTRY].parameters.clone();
        let divisor = graph.constant(word(&mut random));
        if DivideOp::QuotientSigned.evaluate(inputs[0], evaluate(&graph, divisor, inputs)).is_some()
        {
            let quotient = Node::Divide(DivideOp::QuotientSigned, pool[0], divisor);
            let quotient = graph.append(Graph::ENTRY, quotient);
            pool.extend([divisor, quotient, graph.binary(Mul, quotient, divisor)]);
        }
        for _ in 0..6 {
            let last = pool[pool.len() - 1];
            let [mut a, mut b] = [(); 2].map(|_| match random.bool() {
                true => graph.constant(word(&mut random)),
                false => pool[random.usize(..pool.len())],
            });
            let node = match random.u32(..8) {
                0 => Node::Unary(UnaryOp::Extend(random.choice(WIDTHS).unwrap()), last),
                1 if graph.is_boolean(last) => {
                    Node::Select { condition: last, then: a, otherwise: b }
                }
                choice => {
                    *if choice == 2 || choice == 3 { &mut b } else { &mut a } = last;
                    Node::Binary(ops[random.usize(..ops.len())], a, b)
                }
            };
            let (written, simplified) =
                (graph.intern(node.clone()), graph.simplified(node.clone()));
            let [expected, found] = [written, simplified].map(|it| evaluate(&graph, it, inputs));
            assert_eq!(found, expected, "{node:?} for {inputs:?} in {graph:?}");
            pool.push(simplified);
        }
    }
}

#[test]
fn an_address_plus_an_integer_stays_an_address() {
    let mut graph = Graph::new(Signature { parameters: 0, results: 0 });
    let base = graph.intern(Node::Pointer(0x1000));
    let (inside, distance) = (graph.binary_constant(Add, base, 8), graph.binary(Sub, base, base));
    assert_eq!((&graph[inside], &graph[distance]), (&Node::Pointer(0x1008), &Node::Const(0)));
}
