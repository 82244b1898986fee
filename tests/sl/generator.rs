//! Random SimpleLanguage programs, for comparing the interpreter with compiled code.
//!
//! `main` calls a few random functions for some dozens of rounds. Early rounds are calm: small
//! numbers, one shape, one call target. Later ones break each of those habits.
//!
//! Programs are typed, so they fail only where `main` plants a wrong value. They end because loops
//! count, recursion counts down and other calls go to earlier functions. They stay small because a
//! stored number is wrapped or moves by a constant, and a stored string grows by one short piece.

use fastrand::Rng;

/// No behaviour is made to change before this round, so that there is compiled code to surprise.
const CALM_ROUNDS: u32 = 20;
const ROUNDS: u32 = 48;
/// Roughly how many operations one call of a generated function may take.
const BUDGET: u32 = 400;
const MAX_RECURSION: u32 = 3;
const MAX_NESTING: u32 = 3;
const OPERATORS: u32 = 5;

/// Every object has the numbers `x` and `y`, an object `link`, and `any`. `wrap` makes a number
/// small unless it is near the 64-bit edges.
const PRELUDE: &str = r#"function nil() { }
function same(v) { return v; }
function mod(n, m) { return n - n / m * m; }
function wrap(n) {
  if (n > 1000000000000000000 && n < 40000000000000000000) { return n; }
  if (n < 0 - 1000000000000000000 && n > 0 - 40000000000000000000) { return n; }
  return n - n / 1009 * 1009;
}
function nonzero(n) { if (n == 0) { return 0 - 1; } return n; }
function choose(c, a, b) { if (c) { return a; } return b; }
function key(n) { if (n / 2 * 2 == n) { return "x"; } return "y"; }
function note(w, n) { w.sum = mod(w.sum * 31 + n, 1000000007); return n; }
function bump(o) { o.x = o.x + 1; return o.y; }
function show(o) { return "{" + o.x + " " + o.y + " " + o.any + " " + o.link.x + " " + (o.link == o) + "}"; }
function make0(x, y) { o = new(); o.x = x; o.y = y; o.any = 0; o.link = o; return o; }
function make1(x, y) { o = new(); o.link = o; o.any = "one"; o.y = y; o.x = x; return o; }
function make2(x, y) { o = new(); o.pad = x; o.y = y; o.x = x; o.any = x < y; o.link = make0(y, x); return o; }
function make3(x, y) { o = make0(x, y); o.link = make1(y, x); o.link.link = o; o[7] = o; return o; }
function operator(n) {
  if (n == 1) { return op1; }
  if (n == 2) { return op2; }
  if (n == 3) { return op3; }
  if (n == 4) { return op4; }
  return op0;
}
"#;

const EDGES: [&str; 12] = [
    "9223372036854775807",
    "9223372036854775806",
    "9223372036854775808",
    "(0 - 9223372036854775807)",
    "(0 - 9223372036854775807 - 1)",
    "(0 - 9223372036854775808)",
    "4611686018427387904",
    "(0 - 4611686018427387904)",
    "18446744073709551616",
    "3037000500",
    "4294967296",
    "(0 - 2147483648)",
];

/// The same seed always gives the same program.
pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        text: PRELUDE.to_owned(),
        variables: Vec::new(),
        function_costs: Vec::new(),
        cost: 0,
        repeats: 1,
        nesting: 0,
        in_loop: false,
        wild: false,
    };
    for index in 0..OPERATORS {
        let operator = generator.operator_function(index);
        generator.line(&operator);
    }
    for _ in 0..generator.rng.u32(3..=5) {
        generator.function();
    }
    generator.main();
    generator.text
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Int,
    /// A number that only its own loop or call may set.
    Counter,
    Bool,
    Str,
    Object,
    /// A function from two numbers to a number.
    Operator,
    Any,
}

use Type::{Any, Bool, Counter, Int, Object, Operator, Str};

const ASSIGNABLE: [Type; 9] = [Int, Int, Int, Bool, Str, Object, Object, Operator, Any];

/// Besides these, a function has `w`, an object that outlives it. `t` is the round and `d` the
/// depth left for recursion.
const PARAMETERS: [(&str, Type); 5] =
    [("t", Counter), ("d", Counter), ("a", Int), ("o", Object), ("v", Any)];

struct Generator {
    rng: Rng,
    text: String,
    /// The variables in scope, outermost first.
    variables: Vec<(String, Type)>,
    function_costs: Vec<u32>,
    /// The operations of the current function so far.
    cost: u32,
    /// How often the current statement may run in one call.
    repeats: u32,
    nesting: u32,
    in_loop: bool,
    /// Whether the current statement runs only after the calm rounds.
    wild: bool,
}

/// Functions and statements.
impl Generator {
    fn operator_function(&mut self, index: u32) -> String {
        let (op, small, divisor) = (self.pick(&["+", "-", "*"]), self.small(), self.divisor());
        let body = match self.rng.u32(..4) {
            0 => format!("return a {op} b;"),
            1 => format!("return (a {op} {small}) / {divisor} + b;"),
            2 => format!("if (a < b) {{ return b {op} {small}; }} return a / nonzero(b);"),
            _ => format!("return {small};"),
        };
        format!("function op{index}(a, b) {{ {body} }}")
    }

    fn function(&mut self) {
        let name = format!("f{}", self.function_costs.len());
        let recursive = self.one_in(4);
        self.variables = PARAMETERS.map(|(name, ty)| (name.to_owned(), ty)).into();
        (self.cost, self.repeats) = (0, if recursive { MAX_RECURSION + 1 } else { 1 });
        self.block(&format!("function {name}(w, t, d, a, o, v)"), |g| {
            for ty in [Int, Object] {
                g.declare(ty);
            }
            g.statements(4);
            if recursive {
                let (a, o) = (g.value(Int, 1), g.value(Object, 1));
                g.line(&format!(
                    "if (d > 0) {{ a = wrap(a + {name}(w, t, d - 1, {a}, {o}, v)); }}"
                ));
            }
            g.statements(4);
            if !g.one_in(3) {
                g.print_variables();
            }
            g.return_statement();
        });
        self.function_costs.push(self.cost);
    }

    fn main(&mut self) {
        self.block("function main()", |g| {
            g.line("w = new(); w.sum = 0; w.kept = make0(0, 0);");
            g.line("o = make0(1, 2); t = 0;");
            g.block(&format!("while (t < {ROUNDS})"), Self::round);
            g.line("return w.sum;");
        });
    }

    fn round(&mut self) {
        let (step, offset) = (self.small(), self.small());
        self.line(&format!("a = t * {step} - {offset}; v = t;"));
        for _ in 0..self.rng.u32(3..8) {
            let (late, edge) = (self.late(), self.pick(&EDGES));
            let change = match self.rng.u32(..6) {
                0 => format!("a = {edge};"),
                1 => format!("a = {edge} - {} + t;", self.rng.u32(CALM_ROUNDS..ROUNDS)),
                2 => format!("o.{} = {edge};", self.pick(&["x", "y"])),
                3 => format!("o = make{}(t, a);", self.rng.u32(..4)),
                _ => format!("v = {};", self.pick(&["\"v\" + t", "t < 40", "o", "op1", edge])),
            };
            self.line(&format!("if ({late}) {{ {change} }}"));
        }
        if self.one_in(10) {
            let wrong = self.pick(&["\"7\"", "t < 0", "nil()", "nil", "o"]);
            let target = self.pick(&["a", "a = o.x", "a = o.y"]);
            let round = ROUNDS - self.rng.u32(1..6);
            self.line(&format!("if (t == {round}) {{ {target} = {wrong}; }}"));
        }
        for index in 0..self.function_costs.len() {
            let depth = format!("mod(t, {})", MAX_RECURSION + 1);
            self.line(&format!("println(f{index}(w, t, {depth}, a, o, v));"));
        }
        self.line(r#"println(t + ": " + (a - 1) + " " + w.sum + " " + show(o) + show(w.kept));"#);
        self.line("t = t + 1;");
    }

    fn statements(&mut self, most: u32) {
        for _ in 0..self.rng.u32(1..=most) {
            self.statement();
        }
    }

    fn statement(&mut self) {
        let may_nest = self.nesting <= MAX_NESTING && self.cost < BUDGET;
        let ty = self.pick(&ASSIGNABLE);
        match self.rng.u32(..20) {
            0..=2 if may_nest => self.while_loop(),
            3..=4 if may_nest => self.branch(),
            5..=7 if may_nest => self.surprise(),
            8..=9 if self.nesting > 1 => self.jump(),
            10 => self.print_variables(),
            11 => self.build_object(),
            12 => self.computed_key(),
            13 => self.polymorphic_call(),
            14..=15 => drop(self.declare(ty)),
            16 => {
                let number = self.int(3);
                self.line(&format!("note(w, {number});"));
            }
            _ => {
                let assignment = self.assignment(ty, 2);
                self.line(&format!("{assignment};"));
            }
        }
    }

    fn while_loop(&mut self) {
        let trips = self.rng.u32(2..=5);
        let carried = self.one_in(2).then(|| self.declare(Object));
        let counter = self.declare_as(Counter, "0");
        let outer = (self.repeats, self.in_loop);
        (self.repeats, self.in_loop) = (self.repeats * trips, true);
        let condition = match self.rng.u32(..4) {
            0 => format!("{counter} < mod(t, {})", trips + 1),
            1 => format!("{counter} < {trips} && ({counter} < 2 || {})", self.boolean(1)),
            _ => format!("{counter} < {trips}"),
        };
        self.block(&format!("while ({condition})"), |g| {
            g.line(&format!("{counter} = {counter} + 1;"));
            g.statements(3);
            if let Some(object) = carried {
                let (maker, x) = (g.maker(), g.int(1));
                g.line(&format!("{object} = {maker}(wrap({object}.y + {x}), {object}.x);"));
            }
        });
        (self.repeats, self.in_loop) = outer;
    }

    fn branch(&mut self) {
        let condition = self.boolean(2);
        self.block(&format!("if ({condition})"), |g| g.statements(3));
        if self.one_in(2) {
            self.block("else", |g| g.statements(2));
        }
    }

    fn jump(&mut self) {
        let condition = self.boolean(1);
        self.block(&format!("if ({condition})"), |g| match g.rng.u32(..5) {
            0..=1 if g.in_loop => g.line("break;"),
            2..=3 if g.in_loop => g.line("continue;"),
            _ => g.return_statement(),
        });
    }

    /// A branch that compiled code has never seen taken.
    fn surprise(&mut self) {
        let (once, late) = (format!("t == {}", self.rng.u32(CALM_ROUNDS..ROUNDS)), self.late());
        let outer = std::mem::replace(&mut self.wild, true);
        let (condition, action) = match self.rng.u32(..12) {
            0 => (once, "println(stacktrace());".to_owned()),
            1..=2 => {
                let index = self.rng.u32(..OPERATORS);
                (once, format!("defineFunction(\"{}\");", self.operator_function(index)))
            }
            3 => {
                // This may replace the very function that is running.
                let index = self.rng.usize(..=self.function_costs.len());
                let source = format!("function f{index}(w, t, d, a) {{ return wrap(a - t); }}");
                (format!("t == {}", ROUNDS - 8), format!("defineFunction(\"{source}\");"))
            }
            4..=5 => (late, format!("w.kept = {};", self.variable(Object))),
            6 => (late, format!("{} = {};", self.variable(Int), self.pick(&EDGES))),
            _ => (late, String::new()),
        };
        self.block(&format!("if ({condition})"), |g| {
            if action.is_empty() { g.statements(3) } else { g.line(&action) }
        });
        self.wild = outer;
    }

    fn build_object(&mut self) {
        let mut fields = [("x", Int), ("y", Int), ("any", Any), ("link", Object)]
            .map(|(field, ty)| (field, self.value(ty, 1)));
        self.rng.shuffle(&mut fields);
        let object = self.declare_as(Object, "new()");
        for (field, value) in fields {
            self.line(&format!("{object}.{field} = {value};"));
        }
    }

    fn computed_key(&mut self) {
        let (object, value) = (self.variable(Object), self.value(Any, 1));
        let key = format!("mod({}, {})", self.variable(Counter), self.rng.u32(1..6));
        self.line(&format!("{object}[{key}] = {value};"));
        self.line(&format!("v = {object}[\"\" + {key}];"));
    }

    fn polymorphic_call(&mut self) {
        if let (Some(usual), Some(other)) = (self.callee(), self.callee()) {
            let (late, arguments) = (self.late(), self.arguments(1));
            self.declare_as(Int, &format!("choose({late}, {other}, {usual})({arguments})"));
        }
    }

    fn print_variables(&mut self) {
        let shown = self.variables[2..].iter().map(|(name, ty)| match ty {
            Object => format!(" + \" \" + {name}.x + \",\" + {name}.y + \",\" + {name}.any"),
            _ => format!(" + \" \" + {name}"),
        });
        let shown: String = shown.collect();
        self.cost += self.repeats * 2 * self.variables.len() as u32;
        self.line(&format!("println(\"f{}\"{shown});", self.function_costs.len()));
    }

    fn return_statement(&mut self) {
        let value = self.value(Int, 2);
        self.line(&format!("return {value};"));
    }

    fn declare(&mut self, ty: Type) -> String {
        let value = self.value(ty, 2);
        self.declare_as(ty, &value)
    }

    fn declare_as(&mut self, ty: Type, value: &str) -> String {
        let name = self.unused_name();
        self.line(&format!("{name} = {value};"));
        self.variables.push((name.clone(), ty));
        name
    }

    /// Sibling blocks get the same names, for variables of different types.
    fn unused_name(&self) -> String {
        format!("x{}", self.variables.len())
    }

    fn block(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.line(&format!("{head} {{"));
        let visible = self.variables.len();
        self.nesting += 1;
        body(self);
        self.nesting -= 1;
        self.variables.truncate(visible);
        self.line("}");
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.nesting as usize));
    }
}

/// Expressions. `depth` is how many more levels they may have.
impl Generator {
    /// An expression whose value is small enough to store.
    fn value(&mut self, ty: Type, depth: u32) -> String {
        self.cost += self.repeats;
        match ty {
            Int | Counter => match self.rng.u32(..8) {
                0 => self.int(0),
                1 => format!("({} {} {})", self.int(0), self.pick(&["+", "-"]), self.small()),
                2 => format!("({} / {})", self.int(0), self.divisor()),
                _ => format!("wrap({})", self.int(depth)),
            },
            Bool => self.boolean(depth),
            Str => self.string(),
            Object => self.object(depth),
            Operator => self.operator(),
            Any => match self.rng.u32(..10) {
                0 => self.variable(Any),
                1 => format!("{}.any", self.object(0)),
                2 => "nil()".to_owned(),
                // Out of its block, a variable's name denotes a function.
                3 => format!("x{}", self.variables.len() + 1),
                _ => {
                    let ty = self.pick(&ASSIGNABLE);
                    self.value(ty, depth)
                }
            },
        }
    }

    fn assignment(&mut self, ty: Type, depth: u32) -> String {
        let field = match ty {
            Int => self.pick(&[".x", ".y", "[\"x\"]", "[key(t)]"]),
            Object => ".link",
            _ => ".any",
        };
        let target = match self.find(ty) {
            Some(variable) if !self.one_in(3) => variable,
            _ => self.object(0) + field,
        };
        format!("{target} = {}", self.value(ty, depth))
    }

    fn int(&mut self, depth: u32) -> String {
        self.cost += self.repeats;
        let Some(depth) = depth.checked_sub(1) else {
            return match self.rng.u32(..10) {
                0..=1 if self.wild => self.pick(&EDGES).to_owned(),
                0..=1 => self.small(),
                2..=3 => self.variable(Counter),
                4..=6 => self.object(0) + self.pick(&[".x", ".y"]),
                _ => self.variable(Int),
            };
        };
        match self.rng.u32(..20) {
            0 => format!("({} / {})", self.int(depth), self.divisor()),
            1 => format!("({} / nonzero({}))", self.int(depth), self.int(depth)),
            2..=3 => format!("({})", self.assignment(Int, depth)),
            4 => format!("bump({})", self.object(depth)),
            5 => format!("{}({})", self.pick(&["println", "same"]), self.int(depth)),
            6 => format!("{}[key({})]", self.object(depth), self.int(0)),
            7..=8 => format!("{}({}, {})", self.operator(), self.int(depth), self.int(0)),
            9 => format!("choose({}, {}, {})", self.boolean(depth), self.int(0), self.int(0)),
            10..=12 => match self.callee() {
                Some(callee) => format!("{callee}({})", self.arguments(depth)),
                None => format!("note(w, {})", self.int(depth)),
            },
            _ => {
                format!("({} {} {})", self.int(depth), self.pick(&["+", "-", "*"]), self.int(depth))
            }
        }
    }

    fn boolean(&mut self, depth: u32) -> String {
        let (inner, equality) = (depth.saturating_sub(1), self.pick(&["==", "!="]));
        match self.rng.u32(..14) {
            0..=3 if depth > 0 => {
                let op = self.pick(&["&&", "||"]);
                format!("({} {op} {})", self.boolean(inner), self.boolean(inner))
            }
            4 if depth > 0 => format!("({})", self.assignment(Bool, inner)),
            5 => self.find(Bool).unwrap_or_else(|| format!("({})", self.late())),
            6 => format!("({} {equality} {})", self.object(inner), self.object(0)),
            7 => format!("({} {equality} {})", self.variable(Any), self.value(Any, 0)),
            8 => format!("({} {equality} {})", self.string(), self.string()),
            9 => {
                let test = self.pick(&["isNull(", "isExecutable(", "isInstance(typeOf(0), "]);
                format!("{test}{})", self.variable(Any))
            }
            _ => {
                let op = self.pick(&["<", "<=", ">", ">=", equality]);
                format!("({} {op} {})", self.int(inner), self.int(0))
            }
        }
    }

    fn string(&mut self) -> String {
        let literal = format!("\"{}\"", self.pick(&["", "a", "1", "NULL", "é"]));
        let base = self.find(Str).filter(|_| !self.one_in(3)).unwrap_or(literal);
        match self.rng.u32(..5) {
            0 => format!("({base} + {})", self.variable(Counter)),
            1 => format!("({} + {base})", self.int(0)),
            2 => format!("({base} + {})", self.pick(&["\"b\"", "nil()", "nil", "(t < 30)", "o"])),
            _ => base,
        }
    }

    /// Always starts with a name, so that it can take suffixes.
    fn object(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.u32(..10) {
            0..=4 if depth > 0 => {
                self.cost += self.repeats * 8;
                format!("{}({}, {})", self.maker(), self.value(Int, inner), self.value(Int, 0))
            }
            5 if depth > 0 => {
                format!("choose({}, {}, {})", self.boolean(0), self.object(inner), self.object(0))
            }
            6 => self.variable(Object) + ".link",
            7 if self.wild => "w.kept".to_owned(),
            _ => self.variable(Object),
        }
    }

    fn maker(&mut self) -> String {
        let usual = format!("make{}", self.rng.u32(..4));
        if self.one_in(5) { format!("choose({}, make1, {usual})", self.late()) } else { usual }
    }

    fn operator(&mut self) -> String {
        let named = format!("op{}", self.rng.u32(..OPERATORS));
        match self.rng.u32(..5) {
            0 => format!("operator(mod(t, {}))", self.rng.u32(2..=OPERATORS)),
            1 => format!("operator(t - {})", self.rng.u32(CALM_ROUNDS..ROUNDS)),
            2 => named,
            _ => self.find(Operator).unwrap_or(named),
        }
    }

    /// An earlier function, if the budget has room for a call to it.
    fn callee(&mut self) -> Option<String> {
        let index = self.rng.choice(0..self.function_costs.len())?;
        let cost = self.cost + self.repeats * self.function_costs[index];
        (cost < 2 * BUDGET).then(|| {
            self.cost = cost;
            format!("f{index}")
        })
    }

    /// Sometimes one too few or one too many.
    fn arguments(&mut self, depth: u32) -> String {
        let mut list = format!("w, t, d, {}, {}", self.value(Int, depth), self.object(depth));
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            list = format!("{list}, {}", self.value(Any, depth));
        }
        list
    }

    /// A condition that is false in all the calm rounds.
    fn late(&mut self) -> String {
        let round = self.rng.u32(CALM_ROUNDS..ROUNDS);
        match self.rng.u32(..3) {
            0 => format!("t == {round}"),
            1 => format!("t > {round}"),
            _ => format!("t > {CALM_ROUNDS} && mod(t, {}) == 0", self.rng.u32(2..8)),
        }
    }

    fn small(&mut self) -> String {
        let number = self.pick(&[0, 1, 1, 2, 3, 5, 8, 17, 100]);
        if self.one_in(5) { format!("(0 - {number})") } else { number.to_string() }
    }

    fn divisor(&mut self) -> String {
        let number = self.pick(&[1_u64, 1, 2, 2, 3, 7, 10, 16, 641, 1 << 32, (1 << 63) - 1]);
        if self.one_in(3) { format!("(0 - {number})") } else { number.to_string() }
    }

    fn variable(&mut self, ty: Type) -> String {
        self.find(ty).expect("a parameter has this type")
    }

    fn find(&mut self, ty: Type) -> Option<String> {
        let matching: Vec<_> = self.variables.iter().filter(|variable| variable.1 == ty).collect();
        self.rng.choice(matching).map(|(name, _)| name.clone())
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }
}
