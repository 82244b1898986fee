//! Exceptions, untagged variables and irreducible loops.

use lagotto::{Engine, Frame, Layout, Local, Mode, Root, Stage, Thrown, Unit, merge_point, staged};
use lagotto_tools::testing::in_mode;

use crate::language::Value;
use crate::support::{check, check_replacing, traced};

const THROWS: &str = "
    (define (inner i) (if (< 49 i) (throw (values 'late (cell i))) i))
    (define (deep n i) (if (= n 0) (inner i) (+ 0 (deep (- n 1) i))))
    (define (near i) (catch (inner i) e (get (nth e 1))))
    (define (far i) (catch (catch (deep 8 i) e (throw (nth e 1))) e (get e)))
    (define (main)
      (let sum 0)
      (for i 100 (set sum (+ sum (+ (near i) (far i)))))
      (print sum)
      (inner 100))";

#[test]
fn a_thrown_value_crosses_inlined_and_compiled_frames() {
    check(THROWS, &["9900", "uncaught exception"]);
    let trace = traced("inlining", THROWS, &["9900", "uncaught exception"]).trace;
    assert!(trace.contains("] inner into near") && trace.contains("not deep into"), "{trace}");
}

#[test]
fn a_handler_sees_what_a_replaced_loop_wrote_before_it_threw() {
    check_replacing(
        1,
        "(define (main)
           (let n 0)
           (catch (while 1 (set n (+ n 1)) (if (= n 1000) (throw 'done))) e (print (values e n))))",
        &["(done 1000)"],
    );
}

#[test]
fn an_error_that_is_no_value_can_be_caught() {
    check(
        "(define (add a) (catch (+ a 1) e e))
         (define (main) (for i 50 (add i)) (print (add 'x)) (print (add 1)))",
        &["wrong operands: x and 1", "2"],
    );
}

const RECURSION: &str = "
    (define (down n) (if (= n 0) (throw 'bottom) (if (= n 1000000) 0 (+ 1 (down (- n 1))))))";

#[test]
fn a_stack_overflow_can_be_caught() {
    let program = format!(
        "{RECURSION}
         (define (main)
           (for i 20 (catch (down 5) e e) (down 1000005))
           (print (catch (down -1) e e))
           (print (down 1000100)))"
    );
    check(&program, &["Resource exhausted: Stack overflow", "100"]);
}

#[test]
fn the_first_error_leaves_a_deep_stack_of_compiled_frames() {
    let program = format!(
        "{RECURSION} (define (main) (for i 20 (down 1000005)) (print (catch (down 10000) e e)))"
    );
    check(&program, &["bottom"]);
}

const HARMONIC: &str = "
    (define (harmonic)
      (i32 n 0) (f64 sum 0)
      (while (i32< n 1000) (i32 n (+ n 1)) (f64 sum (+ sum (/ 1000000 n))))
      (truncate sum))
    (define (main) (for i 12 (let sum (harmonic))) (print sum))";

#[test]
fn untagged_variables_survive_replacement_and_deoptimization() {
    check_replacing(1, HARMONIC, &["7485470"]);
    check_replacing(
        1,
        "(define (main)
           (i32 n 2147483000) (f64 x 0)
           (while (i32< 0 n) (i32 n (+ n 1)) (f64 x (+ x (/ -1 2))))
           (print (values (truncate n) (truncate x))))",
        &["(-2147483648 -324)"],
    );
}

#[test]
fn untagged_variables_have_no_tags_in_the_graph() {
    let trace = traced("ir", HARMONIC, &["7485470"]).trace;
    let graph =
        trace.split("[ir] ").find(|it| it.starts_with("harmonic in tier 2\n")).expect(&trace);
    let header = graph.lines().find(|it| it.ends_with(": loop")).expect(graph);
    assert_eq!(header.matches('v').count(), 2, "only `n` and `sum` go round:\n{graph}");
    for unwanted in ["guard", "deoptimize", "call", "load", "store"] {
        assert!(!graph.contains(unwanted), "{graph}");
    }
}

/// `left` and `right` jump to each other, and either can be the first. Each of them is also the
/// target of a jump back, which is where a loop is replaced.
const IRREDUCIBLE: &str = "
    (define (walk first limit)
      (let n 0) (let sum 0)
      (blocks
        (start (branch first left right))
        (left (set n (+ n 1)) (set sum (+ sum 1)) (branch (< n limit) to-right end))
        (right (set n (+ n 1)) (set sum (+ sum 1000)) (branch (< n limit) to-left end))
        (to-right (goto right))
        (to-left (goto left))
        (end sum)))";

#[test]
fn an_irreducible_loop_is_replaced_at_either_entry() {
    for (first, expected) in [("1", "1001001"), ("nil", "1002000")] {
        let program = format!("{IRREDUCIBLE} (define (main) (print (walk {first} 2001)))");
        check_replacing(1, &program, &[expected]);
    }
}

#[test]
fn an_irreducible_loop_is_compiled_with_its_function() {
    let program = format!(
        "{IRREDUCIBLE}
         (define (main)
           (for i 30 (let sums (values (walk 1 5) (walk nil 5))))
           (print sums))"
    );
    check(&program, &["(2003 3002)"]);
}

#[test]
fn an_irreducible_loop_carries_objects_and_changing_types() {
    check_replacing(
        1,
        "(define (walk first)
           (let n 0) (let x (cell 0))
           (blocks
             (start (branch first boxed plain))
             (plain (set x (cell n)) (set n (+ n 1)) (branch (< n 1200) boxed end))
             (boxed (set x (get x)) (for i 3 (set x (+ x 1))) (set n (+ n 1)) (goto plain))
             (end (values n x))))
         (define (main) (for i 3 (let r (values (walk 1) (walk nil)))) (print r))",
        &["((1200 [1199]) (1201 [1200]))"],
    );
}

/// Makes its merge point's key a counter, so that there is no end of keys.
#[derive(Stage)]
struct CountUpTo(Local<Value>);

#[staged]
impl Root<Value> for CountUpTo {
    fn execute(&self, frame: Frame) -> Result<Value, Thrown> {
        let Value::Int(limit) = frame.get(self.0) else { return Ok(Value::Nil) };
        let mut count = 0;
        loop {
            merge_point(count);
            if count >= limit {
                return Ok(Value::Int(count));
            }
            count += 1;
        }
    }
}

#[test]
fn a_loop_with_no_end_of_keys_stays_in_the_interpreter() {
    let engine = Engine::new(in_mode(Mode::Compile));
    let results = engine.enter(|| {
        let layout = Layout::new(1);
        let root = CountUpTo(layout.parameter(0));
        let function = Unit::build(|arena| arena.function("count", layout, root))?;
        (0..3).map(|limit| Ok(function.call(&[Value::Int(limit)])?.to_string())).collect()
    });
    assert_eq!(results.ok(), Some("012".to_owned()));
    assert_eq!(engine.statistics().bailout_reasons, ["count: its graph has over 100000 nodes"]);
}
