//! The time of a call in which a guard fails.
//!
//! It covers leaving the code, invalidating it, rebuilding objects and frames, and finishing the
//! call in the interpreter. Compiling again is not part of it.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion};

use crate::guest::{Guest, compiling_subject, group, total};

/// The guard lies `frames` inlined calls deep, counting `subject`, which holds `objects` objects
/// that escape analysis removes. The program prints the nanoseconds of the call that fails it.
fn program(frames: usize, objects: usize) -> String {
    let (mut body, mut callees) = ("if (n < 0) { n = 1; }".to_owned(), String::new());
    for level in 1..frames {
        callees += &format!("function level{level}(n) {{ {body} return n; }}");
        body = format!("n = level{level}(n) + 1;");
    }
    let link = "o = new(); o.next = list; o.value = n; list = o;".repeat(objects);
    let result = if objects == 0 { "n" } else { "n + list.value" };
    format!(
        "{callees}
         function subject(n) {{ list = n; {link} {body} return {result}; }}
         function timed(n) {{ start = nanoTime(); subject(n); return nanoTime() - start; }}
         function main() {{
           n = 0;
           while (n < 8) {{ timed(n); n = n + 1; }}
           return timed(0 - 1);
         }}"
    )
}

fn deoptimize(guest: &Guest, program: &str) -> Duration {
    let before = guest.statistics();
    let nanoseconds = guest.run(program).trim().parse().expect("the program prints a number");
    let after = guest.statistics();
    assert_eq!(after.compilations - before.compilations, 1);
    assert_eq!(after.deopts - before.deopts, 1);
    Duration::from_nanos(nanoseconds)
}

pub fn failed_guard(criterion: &mut Criterion) {
    let mut group = group(criterion, "deoptimization");
    let frames = [1, 4, 16].map(|it| (BenchmarkId::new("frames", it), program(it, 0)));
    let objects = [4, 16].map(|it| (BenchmarkId::new("virtual_objects", it), program(1, it)));
    for (id, program) in frames.into_iter().chain(objects) {
        let guest = LazyCell::new(|| {
            let guest = Guest::new(compiling_subject());
            deoptimize(&guest, &program);
            guest
        });
        group.bench_function(id, |bencher| {
            let guest = &*guest;
            bencher.iter_custom(|iterations| total(iterations, || deoptimize(guest, &program)));
        });
    }
}
