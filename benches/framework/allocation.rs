//! The time of allocating and filling objects of two properties, with the collections they cause.
//!
//! Throughput is in objects.

use std::cell::LazyCell;

use criterion::{Criterion, Throughput};
use lagotto::{Mode, Options};

use crate::guest::{Guest, group};

const OBJECTS: u64 = 500_000;

/// The two properties alone take this much.
const LEAST_OBJECT_BYTES: u64 = 16;

/// Each object escapes into `holder`, and is garbage one trip later.
const SHORT_LIVED: &str = "o.next = holder; holder.last = o;";

/// Each object stays reachable until the call returns.
const SURVIVING: &str = "o.next = holder.last; holder.last = o;";

fn warm(mode: Mode, keep: &str) -> Guest {
    let guest = Guest::new(Options { mode, synchronous: true, ..Options::default() });
    guest.run(&format!(
        "function fill(holder, n) {{
           while (n > 0) {{ o = new(); o.value = n; {keep} n = n - 1; }}
         }}
         function allocate(n) {{ holder = new(); holder.last = holder; fill(holder, n); }}
         function main() {{ n = 0; while (n < 100) {{ allocate(100); n = n + 1; }} }}"
    ));
    guest
}

pub fn objects(criterion: &mut Criterion) {
    let mut group = group(criterion, "allocation");
    group.throughput(Throughput::Elements(OBJECTS));
    let program = format!("function main() {{ allocate({OBJECTS}); }}");
    for (name, mode, keep) in [
        ("short_lived/compiled", Mode::Mixed, SHORT_LIVED),
        ("short_lived/interpreted", Mode::Interpret, SHORT_LIVED),
        ("surviving/compiled", Mode::Mixed, SURVIVING),
    ] {
        let guest = LazyCell::new(|| warm(mode, keep));
        group.bench_function(name, |bencher| {
            let before = guest.statistics();
            let mut runs = 0;
            bencher.iter(|| {
                runs += 1;
                guest.run(&program)
            });
            let after = guest.statistics();
            let bytes = after.allocated_bytes - before.allocated_bytes;
            assert!(bytes >= runs * OBJECTS * LEAST_OBJECT_BYTES, "objects were optimized away");
            assert_eq!(after.compiled_entries > before.compiled_entries, mode == Mode::Mixed);
            assert_eq!(after.deopts, before.deopts);
        });
    }
}
