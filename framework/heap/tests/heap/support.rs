//! A few kinds of object, behind safe functions. They rely on the tests to keep what they pass alive.

use std::hint::black_box;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use lagotto_heap::{Config, Heap, Kind, Mutator, Ref, Roots, Tracer};

pub const MB: usize = 1 << 20;

/// The payload of a node is its id, its length, and that many slots.
const NODE_PREFIX: usize = 16;

pub static NODE: Kind =
    Kind { name: || "node", trace: Some(trace_node), drop: None, pinned: false };
pub static PINNED_NODE: Kind = Kind { pinned: true, ..NODE };
pub static BYTES: Kind = Kind { name: || "bytes", trace: None, drop: None, pinned: false };
static TOKEN: Kind = Kind { name: || "token", trace: None, drop: Some(drop_token), pinned: false };
static PINNED_TOKEN: Kind = Kind { pinned: true, ..TOKEN };

fn trace_node(node: Ref, bytes: Range<usize>, tracer: &mut Tracer) {
    let first = bytes.start.saturating_sub(NODE_PREFIX) / 8;
    let end = bytes.end.saturating_sub(NODE_PREFIX).div_ceil(8).min(length(node));
    for index in first..end {
        // SAFETY: the index is in bounds.
        if let Some(target) = unsafe { &mut *slot(node, index) } {
            tracer.visit(target);
        }
    }
}

fn drop_token(token: Ref) {
    // SAFETY: `Deaths::watch` wrote this payload.
    unsafe { token.as_ptr().cast::<Deaths>().read() }.0.fetch_add(1, SeqCst);
}

pub fn stress(seed: u64) -> Config {
    Config { stress: true, seed, ..Config::default() }
}

pub fn limited(max_bytes: usize) -> Config {
    Config { max_bytes: Some(max_bytes), ..Config::default() }
}

pub fn run<R>(config: Config, f: impl FnOnce(&Mutator) -> R) -> R {
    let mutator = Mutator::new(Heap::new(config));
    mutator.run(|| f(&mutator))
}

/// Runs `f` on another segment, so that it leaves no stale references on this one.
#[inline(never)]
pub fn aside<R>(mutator: &Mutator, f: impl FnOnce() -> R) -> R {
    mutator.grow_stack(f).unwrap()
}

/// A node that only a root list refers to.
pub fn rooted(mutator: &Mutator, f: impl FnOnce() -> Ref) -> Roots {
    let roots = Roots::new(mutator.heap());
    aside(mutator, || roots.push(f().address()));
    roots
}

pub fn first(roots: &Roots) -> Ref {
    at(roots.words()[0])
}

pub fn at(address: usize) -> Ref {
    Ref::new(NonNull::new(address as *mut u8).unwrap())
}

pub fn node(mutator: &Mutator, id: usize, length: usize) -> Ref {
    node_of_kind(mutator, &NODE, id, length)
}

pub fn node_of_kind(mutator: &Mutator, kind: &'static Kind, id: usize, length: usize) -> Ref {
    let node = mutator.allocate_zeroed(kind.header(), NODE_PREFIX + length * 8);
    // SAFETY: the payload has room for the prefix.
    unsafe { node.as_ptr().cast::<[usize; 2]>().write([id, length]) };
    node
}

pub fn id(node: Ref) -> usize {
    // SAFETY: the node is alive.
    unsafe { node.as_ptr().cast::<usize>().read() }
}

pub fn length(node: Ref) -> usize {
    // SAFETY: the node is alive.
    unsafe { node.as_ptr().cast::<usize>().add(1).read() }
}

pub fn slot(node: Ref, index: usize) -> *mut Option<Ref> {
    assert!(index < length(node));
    node.as_ptr().wrapping_add(NODE_PREFIX + index * 8).cast()
}

pub fn get(node: Ref, index: usize) -> Option<Ref> {
    // SAFETY: the node is alive, and `slot` checks the index.
    unsafe { slot(node, index).read() }
}

pub fn set(mutator: &Mutator, node: Ref, index: usize, value: Option<Ref>) {
    // SAFETY: the node is alive, and `slot` checks the index.
    unsafe { slot(node, index).write(value) };
    mutator.write_barrier(slot(node, index).cast());
}

/// A node of one slot, which holds `next`.
pub fn cons(mutator: &Mutator, id: usize, next: Option<Ref>) -> Ref {
    let head = node(mutator, id, 1);
    set(mutator, head, 0, next);
    head
}

/// Allocates so much garbage, of the sizes that tests use.
pub fn churn(mutator: &Mutator, bytes: usize) {
    for index in 0..bytes / 40 {
        black_box(node(mutator, usize::MAX, index % 5));
    }
}

/// Counts the deaths of the objects that it makes.
#[derive(Clone, Default)]
pub struct Deaths(Arc<AtomicUsize>);

impl Deaths {
    pub fn token(&self, mutator: &Mutator) -> Ref {
        self.watch(mutator, &TOKEN, 16)
    }

    pub fn sized_token(&self, mutator: &Mutator, bytes: usize) -> Ref {
        self.watch(mutator, &TOKEN, bytes)
    }

    pub fn pinned_token(&self, mutator: &Mutator) -> Ref {
        self.watch(mutator, &PINNED_TOKEN, 16)
    }

    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }

    fn watch(&self, mutator: &Mutator, kind: &'static Kind, bytes: usize) -> Ref {
        let token = mutator.allocate(kind.header(), bytes);
        // SAFETY: the payload is new, and large enough.
        unsafe { token.as_ptr().cast::<Deaths>().write(self.clone()) };
        mutator.register_drop(token);
        token
    }
}
