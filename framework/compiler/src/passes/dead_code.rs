//! Removes the pinned nodes and parameters that nothing observable depends on.
//!
//! Marking starts from effects, exits and branches, and passes from a parameter to its arguments
//! only once the parameter is live, so a dead cycle of them goes too. Each value and state is
//! marked once, and the graph is copied only if something is dead.

use lagotto_ir::{Cfg, Graph, Node, State, Terminator, Value};

use super::pipeline::{Context, Pass};
use super::rewrite::{Substitutes, arguments_for, remove_parameters, tidy};

pub(super) const PASS: Pass = Pass { name: "dead-code", run };

fn run(graph: &mut Graph, _: &mut Context) -> bool {
    let cfg = Cfg::new(graph);
    let is_live = live_values(graph, &cfg);
    let mut changed = remove_parameters(graph, &cfg, |parameter| !is_live[parameter.index()]);
    for &block in cfg.order() {
        let body = &mut graph[block].body;
        let before = body.len();
        body.retain(|value| is_live[value.index()]);
        changed |= body.len() < before;
    }
    if changed {
        tidy(graph, Substitutes::default());
    }
    changed
}

pub(super) fn live_list(graph: &Graph, cfg: &Cfg) -> Vec<Value> {
    let is_live = live_values(graph, cfg);
    (0..is_live.len()).filter(|&index| is_live[index]).map(Value::new).collect()
}

/// About how many uses each value has: states count even if they are dead.
pub(super) fn use_counts(graph: &Graph, cfg: &Cfg, live: &[Value]) -> Vec<u32> {
    let mut uses = vec![0; graph.value_count()];
    let mut count = |value: Value| uses[value.index()] += 1;
    live.iter().for_each(|&value| graph[value].for_each_input(&mut count));
    (0..graph.state_count()).flat_map(|at| graph[State::new(at)].held()).for_each(&mut count);
    cfg.order().iter().flat_map(|&block| graph[block].end.inputs()).copied().for_each(count);
    uses
}

fn live_values(graph: &Graph, cfg: &Cfg) -> Vec<bool> {
    let (mut values, mut states): (Vec<Value>, Vec<State>) = Default::default();
    for &block in cfg.order() {
        let is_needed = |node: &Node| node.has_effect() || node.state().is_some();
        values.extend(graph[block].body.iter().filter(|&&value| is_needed(&graph[value])));
        match graph[block].end {
            Terminator::Jump(..) => {}
            Terminator::Deoptimize { state, .. } => states.push(state),
            ref end => values.extend(end.inputs()),
        }
    }
    let mut is_live = vec![false; graph.value_count()];
    let mut is_seen = vec![false; graph.state_count()];
    loop {
        if let Some(value) = values.pop() {
            if !std::mem::replace(&mut is_live[value.index()], true) {
                graph[value].for_each_input(|input| values.push(input));
                states.extend(graph[value].state());
                if let Node::Parameter(..) = graph[value] {
                    values.extend(arguments_for(graph, cfg, value));
                }
            }
        } else if let Some(state) = states.pop() {
            if !std::mem::replace(&mut is_seen[state.index()], true) {
                values.extend(graph[state].held());
                states.extend(&graph[state].parts);
            }
        } else {
            return is_live;
        }
    }
}
