//! The time from a hot tree to a graph, and to machine code.
//!
//! Throughput is in nodes of the syntax tree, so it stays level where the cost is linear.

use std::cell::LazyCell;
use std::io::{self, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, Throughput};
use lagotto::Options;

use crate::guest::{Guest, compiling_subject, group, total};

/// Statements that are repeated to make a function of any size.
struct Pattern {
    name: &'static str,
    text: &'static str,
    nodes: usize,
}

const ARITHMETIC: Pattern = Pattern { name: "arithmetic", text: "a = (a + b) * 3 / 4;", nodes: 8 };
const BRANCHES: Pattern =
    Pattern { name: "branches", text: "if (a < b) { a = a + 7; } else { a = a + 5; }", nodes: 14 };
const LOOPS: Pattern =
    Pattern { name: "loops", text: "i = 0; while (i < b) { a = a + i; i = i + 1; }", nodes: 15 };
const OBJECTS: Pattern =
    Pattern { name: "objects", text: "p = new(); p.x = a; a = p.x + b;", nodes: 11 };

impl Pattern {
    /// A program that makes `subject` hot, taking every branch both ways.
    fn program(&self, repeats: usize) -> String {
        let body = self.text.repeat(repeats);
        format!(
            "function first() {{ }}
             function last() {{ }}
             function subject(a, b) {{ first(); {body} last(); return a; }}
             function main() {{
               n = 0;
               while (n < 4) {{ subject(100, 2); subject(0 - 1000000, 2); n = n + 1; }}
             }}"
        )
    }

    fn case(&self, repeats: usize) -> (BenchmarkId, Throughput) {
        let nodes = self.nodes * repeats;
        (BenchmarkId::new(self.name, nodes), Throughput::Elements(nodes as u64))
    }
}

/// Runs a program that compiles one function, and gives the time of that compilation.
fn compile(guest: &Guest, program: &str) -> Duration {
    let before = guest.statistics();
    guest.run(program);
    let after = guest.statistics();
    assert_eq!(after.compilations - before.compilations, 1);
    Duration::from_secs_f64(after.compile_seconds - before.compile_seconds)
}

/// An engine whose compiler has already lowered the templates that `pattern` needs.
fn warm(options: Options, pattern: &Pattern) -> Guest {
    let guest = Guest::new(options);
    guest.0.set_trace_output(io::sink());
    compile(&guest, &pattern.program(1));
    guest
}

/// Reads the inlining trace, and says when the evaluator reaches the calls of `first` and `last`.
struct Marks(mpsc::Sender<Instant>);

impl Write for Marks {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        if text.contains("first into") || text.contains("last into") {
            self.0.send(Instant::now()).map_err(io::Error::other)?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The partial evaluator alone, from a function's first statement to its last.
pub fn partial_evaluation(criterion: &mut Criterion) {
    let mut group = group(criterion, "partial_evaluation");
    for pattern in [ARITHMETIC, BRANCHES, LOOPS] {
        let options = Options { traced: vec!["inlining".into()], ..compiling_subject() };
        let guest = LazyCell::new(|| warm(options, &pattern));
        for repeats in [4, 16, 64, 256] {
            let ((id, nodes), program) = (pattern.case(repeats), pattern.program(repeats));
            group.throughput(nodes).bench_function(id, |bencher| {
                let (sender, marks) = mpsc::channel();
                guest.0.set_trace_output(Marks(sender));
                bencher.iter_custom(|iterations| {
                    total(iterations, || {
                        compile(&guest, &program);
                        // The evaluator may start a block over, which is part of its cost.
                        let [first, .., last] = marks.try_iter().collect::<Vec<_>>()[..] else {
                            panic!("the evaluator should pass both marks");
                        };
                        last - first
                    })
                });
            });
        }
    }
}

/// A whole compilation: partial evaluation, the passes and code generation.
pub fn latency(criterion: &mut Criterion) {
    let mut group = group(criterion, "compile_latency");
    // This one also pays for setting up the back end and lowering templates.
    group.bench_function("first_in_engine", |bencher| {
        let program = ARITHMETIC.program(4);
        bencher.iter_custom(|iterations| {
            total(iterations, || compile(&Guest::new(compiling_subject()), &program))
        });
    });
    for pattern in [ARITHMETIC, BRANCHES, LOOPS, OBJECTS] {
        let guest = LazyCell::new(|| warm(compiling_subject(), &pattern));
        for repeats in [4, 64] {
            let ((id, nodes), program) = (pattern.case(repeats), pattern.program(repeats));
            group.throughput(nodes).bench_function(id, |bencher| {
                let guest = &*guest;
                bencher.iter_custom(|iterations| total(iterations, || compile(guest, &program)));
            });
        }
    }
}
