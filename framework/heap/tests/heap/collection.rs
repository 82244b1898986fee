use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;

use lagotto_heap::{Config, Heap, Mutator, POISON, Roots, layout};

use crate::support::*;

/// Small, in a run of blocks, and in a mapping of its own.
const SIZES: [usize; 4] = [24, 4088, 100_000, 5 * MB];

#[test]
fn garbage_dies_and_what_the_stack_holds_survives() {
    run(Config::default(), |mutator| {
        let deaths = Deaths::default();
        let list = (0..1000).fold(None, |next, id| Some(cons(mutator, id, next)));
        aside(mutator, || SIZES.map(|bytes| _ = deaths.sized_token(mutator, bytes)));
        churn(mutator, 20 * MB);
        mutator.collect(true);
        assert_eq!(deaths.count(), SIZES.len());
        assert!(std::iter::successors(list, |&node| get(node, 0)).map(id).eq((0..1000).rev()));
        let statistics = mutator.heap().statistics();
        assert!(statistics.collections > statistics.full_collections);
        assert!(statistics.live_bytes < MB && statistics.resident_bytes < 8 * MB);
    });
}

#[test]
fn header_interior_and_end_pointers_keep_an_object() {
    for bytes in SIZES {
        for offset in [-8, 0, 13, bytes as isize - 1, bytes as isize] {
            run(Config::default(), |mutator| {
                let deaths = Deaths::default();
                let roots = Roots::new(mutator.heap());
                aside(mutator, || {
                    let token = deaths.sized_token(mutator, bytes);
                    roots.push(token.address().wrapping_add_signed(offset));
                });
                mutator.collect(false);
                mutator.collect(true);
                assert_eq!(deaths.count(), 0);
                roots.clear();
                mutator.collect(true);
                assert_eq!(deaths.count(), 1);
            });
        }
    }
}

#[test]
fn words_that_point_at_no_object_are_ignored() {
    run(stress(0), |mutator| {
        let roots = Roots::new(mutator.heap());
        let near = node(mutator, 0, 0).address();
        churn(mutator, 10_000);
        (near - 5 * MB..near + 5 * MB).step_by(1000).for_each(|word| roots.push(word));
        [0, 1, usize::MAX].into_iter().for_each(|word| roots.push(word));
        mutator.collect(false);
        mutator.collect(true);
    });
}

#[test]
fn the_barrier_keeps_what_an_old_object_refers_to() {
    for bytes in SIZES {
        run(Config::default(), |mutator| {
            let deaths = Deaths::default();
            let old = node(mutator, 0, bytes / 8);
            mutator.collect(false);
            let slots = [0, bytes / 16, bytes / 8 - 1];
            aside(mutator, || slots.map(|i| set(mutator, old, i, Some(deaths.token(mutator)))));
            mutator.collect(false);
            assert_eq!(deaths.count(), 0);
            black_box(old);
        });
    }
}

#[test]
fn a_minor_collection_traces_only_the_dirty_part_of_an_array() {
    run(Config::default(), |mutator| {
        let (covered, elsewhere) = (Deaths::default(), Deaths::default());
        let old = node(mutator, 0, 10_000);
        mutator.collect(false);
        aside(mutator, || {
            for (index, deaths) in [(100, &covered), (999, &covered), (5000, &elsewhere)] {
                // SAFETY: the slot is in bounds; the one that is left dangling is cleared below.
                unsafe { slot(old, index).write(Some(deaths.token(mutator))) };
            }
            mutator.write_barrier_range(slot(old, 100).cast(), 900 * 8);
        });
        mutator.collect(false);
        set(mutator, old, 5000, None);
        assert_eq!((covered.count(), elsewhere.count()), (0, 1));
    });
}

#[test]
fn a_remembered_word_lasts_for_one_collection() {
    run(Config::default(), |mutator| {
        let deaths = Deaths::default();
        aside(mutator, || mutator.remember(deaths.token(mutator).address()));
        (0..10_000).for_each(|word| mutator.remember(word % 7));
        mutator.collect(false);
        assert_eq!(deaths.count(), 0);
        mutator.collect(true);
        assert_eq!(deaths.count(), 1);
    });
}

#[test]
fn a_word_in_an_associated_range_keeps_the_owner() {
    run(Config::default(), |mutator| {
        let (deaths, roots) = (Deaths::default(), Roots::new(mutator.heap()));
        let code = || 0x7_1234_0000..0x7_1234_1000;
        aside(mutator, || mutator.heap().associate(code(), deaths.pinned_token(mutator)));
        roots.push(0x7_1234_0123);
        mutator.collect(false);
        mutator.collect(true);
        assert_eq!(deaths.count(), 0);
        roots.clear();
        mutator.collect(true);
        assert_eq!(deaths.count(), 1);
        roots.push(0x7_1234_0123);
        mutator.collect(true);
        assert_eq!(mutator.heap().statistics().live_bytes, 0);
    });
}

#[test]
fn compaction_moves_sparse_objects_but_not_pinned_ones() {
    const COUNT: usize = 400_000;
    run(Config::default(), |mutator| {
        let (deaths, table) = (Deaths::default(), node(mutator, 0, COUNT));
        let (by_kind, by_root, token) = (100_000, 200_000, 300_000);
        let before: Vec<_> = aside(mutator, || {
            for index in 0..COUNT {
                let kind = if index == by_kind { &PINNED_NODE } else { &NODE };
                let object = match index == token {
                    true => deaths.sized_token(mutator, 32),
                    false => node_of_kind(mutator, kind, index, 2),
                };
                // SAFETY: the object is alive.
                unsafe { object.guest_bits() }.store(index as u32, Relaxed);
                set(mutator, table, index, Some(object));
            }
            (0..COUNT).filter(|index| index % 100 != 0).for_each(|i| set(mutator, table, i, None));
            (0..COUNT).map(|index| get(table, index)).collect()
        });
        let _root = rooted(mutator, || get(table, by_root).unwrap());
        mutator.collect(true);

        aside(mutator, || {
            let moved = |index: usize| get(table, index) != before[index];
            assert!((0..COUNT).filter(|&index| moved(index)).count() > COUNT / 100 * 9 / 10);
            assert!(moved(token) && !moved(by_kind) && !moved(by_root));
            for index in (0..COUNT).step_by(100).filter(|&index| index != token) {
                let object = get(table, index).unwrap();
                // SAFETY: the object is alive.
                let bits = unsafe { object.guest_bits() }.load(Relaxed);
                assert_eq!((id(object), bits as usize), (index, index));
            }
            set(mutator, table, token, None);
        });
        assert_eq!(deaths.count(), 0);
        mutator.collect(true);
        assert_eq!(deaths.count(), 1);
    });
}

#[test]
fn a_long_list_does_not_overflow_the_collectors_stack() {
    run(Config::default(), |mutator| {
        let list = (0..500_000).fold(None, |next, id| Some(cons(mutator, id, next)));
        mutator.collect(true);
        assert_eq!(std::iter::successors(list, |&node| get(node, 0)).count(), 500_000);
    });
}

#[test]
fn zeroed_objects_are_zero_in_reused_memory() {
    run(Config::default(), |mutator| {
        for bytes in SIZES.into_iter().cycle().take(12) {
            aside(mutator, || {
                let object = mutator.try_allocate_zeroed(BYTES.header(), bytes).unwrap();
                // SAFETY: the payload has this size, and is initialized.
                let payload = unsafe { std::slice::from_raw_parts_mut(object.as_ptr(), bytes) };
                assert!(payload.iter().all(|&byte| byte == 0));
                payload.fill(0xFF);
            });
            mutator.collect(true);
        }
    });
}

#[test]
fn stress_collects_at_every_allocation_and_poisons_the_dead() {
    run(stress(0), |mutator| {
        let _neighbour = rooted(mutator, || node(mutator, 0, 30));
        let hidden = aside(mutator, || black_box(!node(mutator, 1, 30).address()));
        churn(mutator, 100 * 40);
        mutator.collect(true);
        // SAFETY: the neighbour keeps the cell's block mapped.
        assert_eq!(unsafe { *(!black_box(hidden) as *const u8) }, POISON);
        let statistics = mutator.heap().statistics();
        assert!(statistics.collections > 100 && statistics.full_collections > 2);
    });
}

#[test]
fn collection_can_be_deferred() {
    run(stress(0), |mutator| {
        mutator.without_collection(|| {
            churn(mutator, 3 * MB);
            mutator.collect(true);
        });
        assert_eq!(mutator.heap().statistics().collections, 0);
        churn(mutator, 1000);
        assert!(mutator.heap().statistics().collections > 0);
    });
}

#[test]
fn allocated_bytes_are_exact() {
    let mutator = Mutator::new(Heap::new(Config::default()));
    for round in 1..=100 {
        mutator.run(|| {
            (0..1000).for_each(|id| _ = node(&mutator, id, 1));
            assert_eq!(mutator.heap().statistics().allocated_bytes, round * 32_000);
        });
    }
    assert_eq!(mutator.heap().statistics().allocated_bytes, 3_200_000);
}

#[test]
fn the_layout_lets_other_code_allocate_mark_cards_and_poll() {
    run(Config::default(), |mutator| {
        let field = |offset: usize| (mutator as *const Mutator as usize + offset) as *mut usize;
        let class = layout::size_class(24).unwrap();
        let (cursor, limit) = layout::bump_offsets(class);
        let list = node(mutator, 0, 1);
        for id in 0..100_000 {
            // SAFETY: this is the sequence that `layout` documents.
            unsafe {
                let mut cell = *field(cursor);
                match cell + layout::cell_bytes(class) {
                    next if next > *field(limit) => {
                        cell = mutator.allocate_slow(class).addr().get()
                    }
                    next => *field(cursor) = next,
                }
                let next = get(list, 0).map_or(0, |next| next.address());
                (cell as *mut [usize; 4]).write([NODE.header() as usize, id, 1, next]);
                slot(list, 0).write(Some(at(cell + layout::HEADER_BYTES)));
                let card = (slot(list, 0) as usize >> layout::CARD_SHIFT) & layout::CARD_MASK;
                *((mutator.card_table() + card) as *mut u8) = 1;
            }
        }
        let nodes = std::iter::successors(get(list, 0), |&node| get(node, 0));
        assert!(nodes.map(id).eq((0..100_000).rev()));
        mutator.interrupt();
        // SAFETY: the offset is that of a word.
        assert_eq!(unsafe { *field(layout::STACK_LIMIT) }, usize::MAX);
    });
}

#[test]
#[should_panic(expected = "only inside `Mutator::run`")]
fn allocating_while_detached_is_refused() {
    let mutator = Mutator::new(Heap::new(Config::default()));
    mutator.run(|| node(&mutator, 0, 0));
    node(&mutator, 0, 0);
}
