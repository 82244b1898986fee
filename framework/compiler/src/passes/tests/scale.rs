//! Large graphs, on a stack so small that recursion on their depth would overflow it.

use std::fmt::Write;

use lagotto_ir::{BinaryOp, Graph, Node, StateData, Value};

use super::{Options, optimized};

const STACK_BYTES: usize = 256 << 10;

fn optimize_on_small_stack(graph: Graph) -> Graph {
    let options = || Options { is_enabled: &|_| true, may_speculate: true };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || optimized(graph, options(), |_, _| {})).unwrap().join().unwrap()
}

/// Statements that each allocate, branch, check and store, all inside one loop.
fn long_function(statements: usize) -> Graph {
    let mut text = String::from("start(object, n):\njump top(0)\ntop(x0):\npoll s[x0]\n");
    for at in 0..statements {
        let next = at + 1;
        let statement = format!(
            "box{at} = allocate h0 16 {{0: @0, 8: x{at}}}
             odd{at} = lt_signed x{at}, n
             branch odd{at}, then{at}, else{at}
             then{at}:
             field{at} = load object+8 class1
             store box{at}+8 class1, field{at}
             jump merge{at}
             else{at}:
             jump merge{at}
             merge{at}:
             value{at} = load box{at}+8 class1
             overflows{at} = add_overflows value{at}, n
             guard !overflows{at} s{at}[box{at}, x{at}]
             x{next} = add value{at}, n
             store object+8 class1, x{next}"
        );
        writeln!(text, "{statement}").unwrap();
    }
    format!("{text}jump top(x{statements})").parse().unwrap()
}

#[test]
fn a_long_function_loses_all_its_allocations() {
    let graph = optimize_on_small_stack(long_function(1000));
    assert!(!graph.to_string().contains("allocate"));
}

#[test]
fn deep_states_and_expressions_need_no_stack() {
    const DEPTH: usize = 5000;
    let mut graph: Graph = "
        start(object, n):
          box = allocate h0 8 {0: n}
          jump top(0)
        top(i):
          poll s0[i, box]
          more = lt_signed i, n
          branch more, body 99%, done
        body:
          known = eq object, @0
          guard known s0
          field = load object+0 class0
          next = add i, field
          jump top(next)
        done:
          return i"
        .parse()
        .unwrap();
    let values = || (0..graph.value_count()).map(Value::new);
    let poll = values().find(|&value| matches!(graph[value], Node::Poll { .. })).unwrap();
    let mut state = graph[poll].state().unwrap();
    let (counter, mut value) = (graph[state].values[0], graph[Graph::ENTRY].parameters[1]);
    for point in 0..DEPTH as u32 {
        value = graph.binary(BinaryOp::Mul, value, counter);
        let parts = [state].into_iter().collect();
        state =
            graph.add_state(StateData { point, values: [value].into(), parts, objects: vec![] });
    }
    graph.set_state(poll, state);
    assert!(optimize_on_small_stack(graph).state_count() < 4 * DEPTH);
}
