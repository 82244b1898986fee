//! Which accesses can touch the same memory, and what each loop writes.

use lagotto_ir::{Alias, Cfg, Graph, Node, Place, Value};
use rustc_hash::FxHashSet;

/// Whether a store to `written` can change what `read` holds.
pub fn may_change(graph: &Graph, written: Place, read: Place) -> bool {
    let start = |place: Place| {
        graph.constant_of(place.base).unwrap_or(0).wrapping_add_signed(place.offset.into())
    };
    let are_constants = [written, read].iter().all(|place| graph.constant_of(place.base).is_some());
    if written.base == read.base || are_constants {
        let distance = start(read).wrapping_sub(start(written)) as i64;
        return -(read.width.bytes() as i64) < distance && distance < written.width.bytes() as i64;
    }
    classes_meet(written.alias, read.alias) && !are_apart(graph, written.base, read.base)
}

pub fn classes_meet(written: Alias, read: Alias) -> bool {
    match (written, read) {
        (Alias::Class(a), Alias::Class(b)) => a == b,
        (Alias::Class(_), Alias::Immutable) | (Alias::Immutable, Alias::Class(_)) => false,
        _ => true,
    }
}

/// Whether one is a new object that the other cannot point into. Both belong to a graph that is
/// being copied, where a value that is made first is also defined first.
pub fn are_apart(graph: &Graph, a: Value, b: Value) -> bool {
    let is_new = |value: Value| graph[value].is_fresh();
    let is_newer = |new, other| {
        is_new(new) && (other < new || is_new(other) || graph.constant_of(other).is_some())
    };
    a != b && (is_newer(a, b) || is_newer(b, a))
}

/// Whether the node can change any mutable memory, or must not have accesses moved across it.
pub fn is_fence(node: &Node) -> bool {
    match node {
        Node::Store { place, .. } => place.alias == Alias::Volatile,
        _ => node.has_effect(),
    }
}

/// The writes of a loop and of the loops inside it, but for those to objects that it makes.
#[derive(Clone, Default)]
pub struct Writes {
    pub has_fence: bool,
    classes: FxHashSet<Alias>,
    /// The places stored to by the loop's own blocks.
    pub places: Vec<Place>,
}

impl Writes {
    /// By the index of the loop.
    pub fn of_loops(graph: &Graph, cfg: &Cfg) -> Vec<Writes> {
        let mut all = vec![Writes::default(); cfg.loops().len()];
        let mut made = FxHashSet::default();
        for &block in cfg.order() {
            let Some(index) = cfg.loop_of(block) else { continue };
            for &value in &graph[block].body {
                all[index].has_fence |= is_fence(&graph[value]);
                match graph[value] {
                    ref node if node.is_fresh() => _ = made.insert((index, value)),
                    Node::Store { place, .. } if !made.contains(&(index, place.base)) => {
                        all[index].classes.insert(place.alias);
                        all[index].places.push(place);
                    }
                    _ => {}
                }
            }
        }
        for (index, inner) in cfg.loops().iter().enumerate().rev() {
            if let Some(parent) = inner.parent {
                let [outer, inner] = all.get_disjoint_mut([parent, index]).expect("two loops");
                outer.has_fence |= inner.has_fence;
                outer.classes.extend(&inner.classes);
            }
        }
        all
    }

    /// Whether the loop can change memory of this class in an object that was made before it.
    pub fn may_change(&self, alias: Alias) -> bool {
        let has = |alias| self.classes.contains(&alias);
        match alias {
            Alias::Immutable => has(Alias::Immutable),
            Alias::Class(_) => self.has_fence || has(alias) || has(Alias::Any),
            Alias::Any => self.has_fence || !self.classes.is_empty(),
            Alias::Volatile => true,
        }
    }
}
