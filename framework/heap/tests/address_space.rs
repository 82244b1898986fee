//! Measures and limits the whole process, so it is one test in a program of its own.

use lagotto_heap::{Config, Heap, Kind, Mutator, Roots};

const MB: usize = 1 << 20;

static BYTES: Kind = Kind { name: || "bytes", trace: None, drop: None, pinned: false };

#[test]
fn heaps_stay_within_their_address_space() {
    dropped_heaps_leave_nothing_mapped();
    running_out_of_address_space_is_exhaustion();
}

fn dropped_heaps_leave_nothing_mapped() {
    let use_a_heap = |round: usize| {
        let mutator = Mutator::new(Heap::new(Config::default()));
        mutator.run(|| {
            mutator.grow_stack(|| mutator.allocate(BYTES.header(), 8 << (round % 20))).unwrap();
            mutator.collect(round.is_multiple_of(2));
        });
    };
    (0..20).for_each(use_a_heap);
    let before = mapped_bytes();
    (0..500).for_each(use_a_heap);
    assert!(mapped_bytes() < before + MB);
}

fn running_out_of_address_space_is_exhaustion() {
    let mutator = Mutator::new(Heap::new(Config::default()));
    let roots = Roots::new(mutator.heap());
    let bytes = (mapped_bytes() + 64 * MB) as u64;
    // SAFETY: this only lowers a limit of the test's own process.
    unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }) };
    mutator.run(|| {
        assert_eq!(mutator.try_allocate(BYTES.header(), 100 * MB), None);
        for _ in 0..2 {
            while !mutator.poll().exhausted {
                roots.push(mutator.allocate(BYTES.header(), 8000).address());
            }
            assert!(roots.words().len() * 8000 > 32 * MB);
            roots.clear();
            mutator.collect(true);
        }
    });
    assert!(Heap::new(Config::default()).max_bytes() < bytes as usize);
}

fn mapped_bytes() -> usize {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    statm.split(' ').next().unwrap().parse::<usize>().unwrap() * 4096
}
