use std::ops::Range;

use lagotto_heap::{Config, Entry, Kind, Mutator, Ref, Tracer};

use crate::support::*;

static WEAK: Kind = Kind { name: || "weak", trace: Some(trace_weak), drop: None, pinned: false };
/// Its slots are pairs of a key and a value.
static EPHEMERONS: Kind = Kind { trace: Some(trace_ephemerons), ..WEAK };
/// Slot 0 is weak, and clearing it clears slot 1 too.
static PAIR: Kind = Kind { trace: Some(trace_pair), ..WEAK };

fn trace_weak(node: Ref, _: Range<usize>, tracer: &mut Tracer) {
    // SAFETY: the slots are the node's own.
    (0..length(node)).for_each(|index| unsafe { tracer.weak(slot(node, index)) });
}

fn trace_ephemerons(node: Ref, _: Range<usize>, tracer: &mut Tracer) {
    for key in (0..length(node)).step_by(2) {
        // SAFETY: the slots are the node's own.
        unsafe { tracer.ephemeron(slot(node, key), slot(node, key + 1)) };
    }
}

fn trace_pair(node: Ref, _: Range<usize>, tracer: &mut Tracer) {
    // SAFETY: the entry is the node's own two slots.
    unsafe {
        let entry = Entry { address: slot(node, 0).cast(), clear: |at| at.write_bytes(0, 16) };
        if let [Some(weak), Some(strong)] = &mut *slot(node, 0).cast::<[Option<Ref>; 2]>() {
            tracer.weak_entry(weak, entry);
            tracer.visit(strong);
        }
    }
}

fn ids(mutator: &Mutator, node: Ref) -> Vec<Option<usize>> {
    aside(mutator, || (0..length(node)).map(|index| get(node, index).map(id)).collect())
}

#[test]
fn a_weak_slot_is_cleared_only_when_its_object_dies() {
    run(Config::default(), |mutator| {
        let weak = node_of_kind(mutator, &WEAK, 0, 2);
        mutator.collect(false);
        let kept = rooted(mutator, || node(mutator, 1, 0));
        aside(mutator, || {
            set(mutator, weak, 0, Some(first(&kept)));
            set(mutator, weak, 1, Some(node(mutator, 2, 5)));
        });
        mutator.collect(false);
        assert_eq!(ids(mutator, weak), [Some(1), None]);
        drop(kept);
        mutator.collect(true);
        assert_eq!(ids(mutator, weak), [None, None]);
    });
}

#[test]
fn an_entry_is_cleared_in_its_own_way() {
    run(Config::default(), |mutator| {
        let pair = node_of_kind(mutator, &PAIR, 0, 2);
        aside(mutator, || [0, 1].map(|i| set(mutator, pair, i, Some(node(mutator, i, 5)))));
        mutator.collect(false);
        assert_eq!(ids(mutator, pair), [None, None]);
    });
}

#[test]
fn a_chain_of_ephemerons_lives_and_dies_with_its_first_key() {
    const LINKS: usize = 50_000;
    run(Config::default(), |mutator| {
        let table = node_of_kind(mutator, &EPHEMERONS, 0, 2 * LINKS);
        // Each value refers to the next key, which the table holds earlier, or back to the first.
        let key = rooted(mutator, || {
            let start = node(mutator, 0, 5);
            let mut next = start;
            for link in 0..LINKS {
                let value = cons(mutator, link, Some(next));
                next = if link == LINKS - 1 { start } else { node(mutator, link, 5) };
                set(mutator, table, 2 * link, Some(next));
                set(mutator, table, 2 * link + 1, Some(value));
            }
            start
        });
        mutator.collect(true);
        assert!(ids(mutator, table).iter().all(Option::is_some));
        drop(key);
        mutator.collect(true);
        assert!(ids(mutator, table).iter().all(Option::is_none));
    });
}

#[test]
fn weak_references_and_finalizers_follow_objects_that_move() {
    run(stress(3), |mutator| {
        let weak = node_of_kind(mutator, &WEAK, 0, 2);
        let table = node_of_kind(mutator, &EPHEMERONS, 0, 2);
        let holder = node(mutator, 0, 2);
        let hidden = aside(mutator, || {
            let key = node(mutator, 1, 5);
            for object in [holder, weak, table] {
                set(mutator, object, 0, Some(key));
            }
            set(mutator, table, 1, Some(node(mutator, 2, 6)));
            mutator.register_finalizer(key);
            std::hint::black_box(!key.address())
        });
        while aside(mutator, || !get(holder, 0).unwrap().address() == hidden) {
            mutator.collect(true);
        }
        aside(mutator, || assert_eq!([get(weak, 0), get(table, 0)], [get(holder, 0); 2]));
        assert_eq!(ids(mutator, table), [Some(1), Some(2)]);
        set(mutator, holder, 0, None);
        mutator.collect(true);
        assert_eq!(mutator.next_finalizable().map(id), Some(1));
    });
}

#[test]
fn a_finalizer_resurrects_once_between_weak_slots_and_ephemerons() {
    run(Config::default(), |mutator| {
        let deaths = Deaths::default();
        let weak = node_of_kind(mutator, &WEAK, 0, 1);
        let table = node_of_kind(mutator, &EPHEMERONS, 0, 2);
        aside(mutator, || {
            let object = node(mutator, 1, 5);
            set(mutator, object, 0, Some(deaths.sized_token(mutator, 100)));
            set(mutator, weak, 0, Some(object));
            set(mutator, table, 0, Some(object));
            set(mutator, table, 1, Some(node(mutator, 2, 6)));
            mutator.register_finalizer(object);
        });
        mutator.collect(false);
        assert!(mutator.should_poll() && mutator.poll().finalizers);
        mutator.collect(true);
        assert_eq!(ids(mutator, weak), [None]);
        assert_eq!(ids(mutator, table), [Some(1), Some(2)]);
        assert_eq!(aside(mutator, || mutator.next_finalizable().map(id)), Some(1));
        assert_eq!(deaths.count(), 0);

        mutator.collect(true);
        assert_eq!(ids(mutator, table), [None, None]);
        assert_eq!((deaths.count(), mutator.next_finalizable()), (1, None));
    });
}

#[test]
fn finalizers_run_in_reverse_order_of_registration() {
    run(Config::default(), |mutator| {
        let kept = rooted(mutator, || node(mutator, 0, 5));
        aside(mutator, || {
            mutator.register_finalizer(first(&kept));
            (1..4).for_each(|id| mutator.register_finalizer(node(mutator, id, 0)));
        });
        let due = || std::iter::from_fn(|| mutator.next_finalizable()).map(id).collect::<Vec<_>>();
        mutator.collect(true);
        assert_eq!(due(), [3, 2, 1]);
        aside(mutator, || mutator.register_finalizer(node(mutator, 4, 0)));
        mutator.queue_all_finalizers();
        mutator.collect(false);
        churn(mutator, 10_000);
        assert_eq!(due(), [4, 0]);
    });
}
