//! Random Java programs that end, and whose output does not depend on what is compiled.
//!
//! A program is a number of cases, each a method that runs in three phases and prints a checksum
//! for each. The first phase passes tame inputs, so that compiled code leaves paths out. In the
//! second a few inputs are unusual, and in the third many are. The program's argument is the number
//! of rounds in a phase; without one, there are enough to reach tier 2 at the default thresholds.

mod phrases;

use fastrand::Rng;

use phrases::*;

const EXPRESSION_DEPTH: u32 = 2;
const STATEMENT_DEPTH: u32 = 3;
const ELEMENTS: [&str; 7] = ["byte", "short", "char", "int", "long", "float", "double"];

const SCALARS: &str = "int x, int y, long p, float f, double d, int n, int k, int r, int z";
const REFERENCES: &str = "$T[] a, $T[] b, $U[] c, byte[] bytes, boolean[] flags, Point o";
const ARGUMENTS: &str = "x, y, p, f, d, n, k, r, z, a, b, c, bytes, flags";
const RESULT: &str = "((((s * 31 + x) * 31 + y) * 31 + p) * 31 + bits(f)) * 31 + bits(d) + bits(o)";

struct Loop {
    name: usize,
    is_long: bool,
}

struct Generator {
    random: Rng,
    names: usize,
    /// The element types of `a` and `b`, and of `c`.
    elements: [&'static str; 2],
    /// The loops around what is being written, the innermost last.
    loops: Vec<Loop>,
    /// How many of `loops` belong to callers.
    outer_loops: usize,
    /// How many more statements may nest.
    room: u32,
    callees: String,
}

impl Generator {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    /// Replaces each `$` and the letter after it by a random phrase of that kind.
    fn fill(&mut self, template: &str, depth: u32) -> String {
        let template = template.replace('#', &self.name().to_string());
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_string();
        for piece in pieces {
            let (kind, rest) = piece.split_at(1);
            text += &self.expand(kind, depth);
            text += rest;
        }
        text
    }

    fn phrase(&mut self, phrases: &[&str], depth: u32) -> String {
        let template = self.one_of(phrases);
        self.fill(template, depth)
    }

    fn expand(&mut self, kind: &str, depth: u32) -> String {
        // Only one loop in a nest takes many trips.
        let is_repeated = self.loops.iter().any(|it| it.is_long);
        let is_real = matches!(self.elements[0], "float" | "double");
        match kind {
            "i" => self.expression(INTS, depth),
            "l" => self.expression(LONGS, depth),
            "f" => self.expression(FLOATS, depth),
            "d" => self.expression(DOUBLES, depth),
            "c" => self.expression(CONDITIONS, depth),
            "e" => self.expression(if is_real { REAL_LANES } else { WHOLE_LANES }, depth),
            "o" => self.phrase(POINTS, 0),
            "r" => self.phrase(RARE, 0),
            "w" => self.fill("if ($r)", 0),
            "H" => self.phrase(RECEIVERS, 0),
            "X" => self.phrase(INDICES, 0),
            "I" => self.index(),
            "k" => self.random.u32(1..6).to_string(),
            "K" => self.phrase(INT_CONSTANTS, 0),
            "W" => self.phrase(LONG_CONSTANTS, 0),
            "D" => self.phrase(DOUBLE_CONSTANTS, 0),
            "N" => if is_repeated { "m" } else { "n" }.into(),
            "M" if is_repeated => "m".into(),
            "M" => self.phrase(&["$A.length - 5", "$A.length - 5", "a.length"], 0),
            "A" => self.phrase(&["a", "b"], 0),
            "T" => self.elements[0].into(),
            "U" => self.elements[1].into(),
            "Y" => self.phrase(CLASSES, 0),
            "C" => self.phrase(CAUGHT, 0),
            "a" => self.phrase(&["+", "+", "-", "*"], 0),
            "b" => self.phrase(&["&", "|", "^"], 0),
            "h" => self.phrase(&["<<", ">>", ">>>"], 0),
            "q" => self.phrase(&["/", "%"], 0),
            "m" => self.phrase(&["min", "max"], 0),
            "<" => self.phrase(&["<", "<=", ">", ">=", "==", "!="], 0),
            "S" => self.phrase(ASSIGNMENTS, EXPRESSION_DEPTH),
            "t" => self.phrase(THROWS, 1),
            "v" => self.phrase(MAPS, EXPRESSION_DEPTH),
            "B" => self.block(),
            "J" => self.jump(),
            "G" => self.call(),
            "V" => self.repeat(ARRAY_LOOPS, "$v", true),
            "L" => self.repeat(ARRAY_LOOPS, "$B", true),
            "F" => self.repeat(EDGE_LOOPS, "s = s * 3 + $I; $B", true),
            "R" => self.repeat(SHORT_LOOPS, "$B", false),
            _ => unreachable!("no phrase is called {kind}"),
        }
    }

    fn expression(&mut self, [leaves, branches]: Expressions, depth: u32) -> String {
        let is_leaf = depth == 0 || self.random.u32(..4) == 0;
        self.phrase(if is_leaf { leaves } else { branches }, depth.saturating_sub(1))
    }

    fn index(&mut self) -> String {
        match &self.loops[self.outer_loops..] {
            [] => "m".into(),
            [.., outer, _] if self.random.u32(..6) == 0 => format!("i{}", outer.name),
            [.., inner] => format!("i{}", inner.name),
        }
    }

    fn block(&mut self) -> String {
        if self.room == 0 {
            return self.fill("$S", 0);
        }
        self.room -= 1;
        let theme = self.one_of(THEMES);
        let first = self.phrase(theme, EXPRESSION_DEPTH);
        let second = self.phrase(&["", "", "", "$S", "$J", "$B"], 0);
        self.room += 1;
        first + &second
    }

    fn repeat(&mut self, headers: Phrases, body: &str, is_long: bool) -> String {
        let name = self.name();
        let header = self.one_of(headers).replace('#', &name.to_string());
        let header = self.fill(&header, 0);
        self.loops.push(Loop { name, is_long });
        let body = self.fill(body, 0);
        self.loops.pop();
        format!("l{name}: {}", header.replace('@', &body))
    }

    fn jump(&mut self) -> String {
        let Some(target) = self.random.choice(&self.loops[self.outer_loops..]) else {
            return self.fill("$w return s + $i;", 1);
        };
        let label = format!("l{}", target.name);
        let jump = self.one_of(&["break", "continue"]);
        self.fill(&format!("if ($c) {jump} {label};"), 1)
    }

    /// Writes a method, and gives a call of it.
    fn call(&mut self) -> String {
        let name = self.name();
        let outer_loops = std::mem::replace(&mut self.outer_loops, self.loops.len());
        let modifier = self.one_of(&["", "", "synchronized"]);
        let method = self.fill(
            &format!(
                "static {modifier} long callee{name}({SCALARS}, {REFERENCES}) {{
                    long s = 0; int m = n & 3; $B $t return {RESULT}; }}"
            ),
            0,
        );
        self.outer_loops = outer_loops;
        self.callees += &method;
        self.fill(&format!("s += callee{name}({ARGUMENTS}, $o);"), 0)
    }

    fn case(&mut self, index: usize) -> String {
        self.elements = [(); 2].map(|()| self.one_of(&ELEMENTS));
        self.room = self.random.u32(..STATEMENT_DEPTH);
        let theme = self.one_of(THEMES);
        let body = self.phrase(theme, EXPRESSION_DEPTH) + &self.phrase(&["", "$B"], 0);
        let callees = std::mem::take(&mut self.callees);
        let [c, bytes, flags] =
            [("c[", "$U"), ("bytes[", "byte"), ("flags[", "boolean")].map(|(usage, element)| {
                let is_used = body.contains(usage) || callees.contains(usage);
                if is_used { format!("{element}Element") } else { "null".into() }
            });
        let early = self.random.u8(..) & self.random.u8(..);
        let template = format!(
            "static class Case{index} extends Case {{
                Case{index}() {{ super({early}, $TElement, $TElement, {c}, {bytes}, {flags}); }}
                long run({SCALARS}, Object[] arrays) {{
                    $T[] a = ($T[]) arrays[0], b = ($T[]) arrays[1]; $U[] c = ($U[]) arrays[2];
                    byte[] bytes = (byte[]) arrays[3]; boolean[] flags = (boolean[]) arrays[4];
                    long s = 0; int m = n & 3; Point o = new Point(x, p);
                    {body} return {RESULT}; }}
                {callees} }}"
        );
        self.fill(&template, 0)
    }
}

/// The `Element` of a primitive type, and a way to note its arrays.
fn element_class(element: &str) -> String {
    let value = match element {
        "boolean" => "WHOLE[i] % 2 == 0".into(),
        "float" | "double" => format!("({element}) REAL[i]"),
        _ => format!("({element}) WHOLE[i]"),
    };
    format!(
        "static final Element {element}Element = new Element() {{
            final {element}[] pool = new {element}[WHOLE.length];
            {{ for (int i = 0; i < pool.length; i++) pool[i] = {value}; }}
            Object array(int start, int length) {{ var v = new {element}[length];
                System.arraycopy(pool, start, v, 0, length); return v; }}
            void digest(Object array) {{ note(({element}[]) array); }} }};
        static void note({element}[] v) {{ if (v != null) for (var e : v) note(bits(e)); }}"
    )
}

/// Puts each statement on a line, so that a failing program can be read and cut down.
fn lay_out(code: &str) -> String {
    let (mut text, mut indent, mut parentheses) = (String::new(), 0, 0);
    for piece in code.split_inclusive([';', '{', '}']) {
        indent -= usize::from(piece.ends_with('}'));
        if parentheses == 0 {
            text += &format!("\n{}", "  ".repeat(indent));
        } else {
            text.push(' ');
        }
        text += &piece.split_whitespace().collect::<Vec<_>>().join(" ");
        indent += usize::from(piece.ends_with('{'));
        parentheses += piece.matches('(').count();
        parentheses -= piece.matches(')').count();
    }
    text
}

/// The source of the class `Seed{seed}`. More `cases` leave the earlier ones as they are.
pub fn program(seed: u64, cases: usize) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        names: 0,
        elements: ["int"; 2],
        loops: Vec::new(),
        outer_loops: 0,
        room: 0,
        callees: String::new(),
    };
    let classes: String = (0..cases).map(|index| generator.case(index)).collect();
    let instances: String = (0..cases).map(|index| format!("new Case{index}(), ")).collect();
    let elements: String = ELEMENTS.into_iter().chain(["boolean"]).map(element_class).collect();
    let code = format!("{elements}{classes} static final Case[] CASES = {{ {instances} }};");
    let prelude = include_str!("prelude.txt");
    format!("class Seed{seed} {{\n{prelude}{}\n}}\n", lay_out(&code))
}
