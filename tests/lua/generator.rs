//! Random Lua programs that end, and whose output the language defines.
//!
//! A function calls only earlier ones and every loop is bounded. The first rounds pass small
//! integers; later ones pass floats, strings and aliased tables, and edit what compiled code holds
//! constant. Expressions have no effects, since Lua leaves the order of operands open.

use fastrand::Rng;

const FUNCTIONS: usize = 3;
const CALM_ROUNDS: u32 = 10;
const ROUNDS: u32 = 24;

const PRELUDE: &str = r##"local hash, wild, up = 0, false, 3
G = 2
local log = {}
local function note(...) log[#log + 1] = table.pack(...) end
local function digest()
  for _, entry in ipairs(log) do
    for i = 1, entry.n do
      local v = entry[i]
      local text = type(v) == "string" and v:gsub("^.-:(%d+): ", "%1: ") or type(v)
      if v ~= v then text = "nan" elseif math.type(v) or v == true then text = tostring(v) end
      for j = 1, #text do hash = hash * 31 + text:byte(j) end
    end
    hash = hash * 33 + entry.n
  end
  log = {}
  return hash
end
local function int(v) return math.tointeger(tonumber(v) or 0) or 7 end
local function pass(...) return ... end
local function some(n, ...) return table.unpack({ ... }, 1, int(n) % 4) end
local Class = { z = 5 }
Class.__index = Class
function Class:get(v) return (self.x or 0) + v end
function Class.__add(p, q) return (rawget(p, "x") or 1) - (rawget(q, "y") or 2) end
function Class:__call(v) return v, self.y end
local function new(x, y) return setmetatable({ x, y, 3, x = x, y = y }, Class) end
local Proxy = { __add = Class.__add }
function Proxy.__index(_, key) return key == "get" and Class.get or #tostring(key) end
function Proxy.__newindex(t, key, v) rawset(t, key, v and 1) end
function Proxy.__call(_, ...) return select("#", ...), ... end
local closer = setmetatable({}, { __close = function(_, problem) note(problem) end })
local shared = new(1, 2)
local odd = { 0, -1, 0.5, -0.0, 3.0, 1e308, 1 << 31, 1 << 53, math.maxinteger, math.mininteger, 64, -7 }
"##;

/// What the later rounds do to the world.
const EDITS: &[&str] = &[
    "G = 2.5",
    "G = round",
    "up = -1.5",
    "Class.z = round / 2",
    "function Class:get(v) return v * 2, 1 end",
    "Class.__index = function(_, key) return Class[key] end",
    "Class.__newindex = function(t, key, v) rawset(t, key, v and -v) end",
    "shared = setmetatable({}, Proxy)",
    "shared.x, shared[2] = nil, nil",
    "pass = function(a, ...) return a, 1, ... end",
    "math.abs = function(v) return -v end",
];

/// The variables in scope, by what they hold.
#[derive(Clone, Default)]
struct Scope {
    numbers: Vec<String>,
    tables: Vec<String>,
    strings: Vec<String>,
    has_varargs: bool,
    is_in_loop: bool,
}

struct Generator {
    random: Rng,
    scope: Scope,
    names: usize,
    /// The index of the function being written.
    function: usize,
    /// How many more calls of earlier functions it may hold.
    calls: usize,
}

impl Generator {
    fn one_of(&mut self, choices: &[&str]) -> String {
        choices[self.random.usize(..choices.len())].to_string()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    /// Replaces each `$` and the letter after it by a random phrase of that kind.
    fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_string();
        let depth = depth.saturating_sub(1);
        for piece in pieces {
            let (kind, rest) = piece.split_at(1);
            text += &match kind {
                "n" => self.number(depth),
                "s" => self.string(depth),
                "t" => self.table(depth),
                "c" => self.condition(depth),
                "l" => self.list(depth),
                "N" => self.random.choice(&self.scope.numbers).unwrap().clone(),
                "S" => self.random.choice(&self.scope.strings).unwrap().clone(),
                "T" => self.random.choice(&self.scope.tables).unwrap().clone(),
                "f" => self.one_of(&["x", "y", "z", "w"]),
                "k" => self.random.i32(1..6).to_string(),
                "a" => self.one_of(&["+", "+", "-", "*"]),
                "b" => self.one_of(&["&", "|", "~", "<<", ">>"]),
                "r" => self.one_of(&["<", "<=", ">", ">=", "==", "~="]),
                _ => unreachable!("no phrase is called {kind}"),
            };
            text += rest;
        }
        text
    }

    fn phrase(&mut self, depth: u32, leaves: &[&str], branches: &[&str]) -> String {
        let is_leaf = depth == 0 || self.random.u32(..4) == 0;
        let template = self.one_of(if is_leaf { leaves } else { branches });
        self.fill(&template, depth)
    }

    fn number(&mut self, depth: u32) -> String {
        let leaves = ["$N", "$N", "$N", "$N", "$k", "G", "up", "($T.$f or 0)", "($T[$k] or 1)"];
        #[rustfmt::skip]
        let branches = [
            "($n $a $n)", "($n $a $n)", "($n $a $k)", "($n // $k)", "($n % -$k)", "($n % $k)",
            "($n // (int($n) | 1))", "($n % (int($n) | 1))", "(wild and $n / $n or $n)", "(- $n)",
            "(int($n) $b int($n))", "(int($n) $b $k)", "($c and $n or $n)", "math.abs($n)",
            "math.floor($n)", "math.min($n, $n)", "#$s", "(($s):byte($k) or 0)", "(($t):get($n))",
            "(($t).$f or $n)", "($T[int($n) % 7] or 2)", "($T + $t)", "($T($n))", "(pass($n, $l))",
            "select('#', $l)", "(select(-1, 0, $l) or 0)", "(({ $l })[2] or 0)",
            "(function(p, ...) return p $a $n end)($n, $N)",
        ];
        self.phrase(depth, &leaves, &branches)
    }

    fn string(&mut self, depth: u32) -> String {
        #[rustfmt::skip]
        let branches = [
            "($s .. $s):sub(-9)", "($s .. int($n)):sub(1, 9)", "($s):sub(int($n) % 4, -$k)",
            "($s):upper()", "math.type($n)", "string.char(97 + int($n) % 26)", "($c and $s or $s)",
        ];
        self.phrase(depth, &["$S", "$S", "'k$k'"], &branches)
    }

    fn table(&mut self, depth: u32) -> String {
        let branches = ["new($n, $n)", "new($n, $k)", "($c and $t or $t)", "(pass($t))"];
        self.phrase(depth, &["$T", "$T", "$T", "shared"], &branches)
    }

    fn condition(&mut self, depth: u32) -> String {
        #[rustfmt::skip]
        let branches = [
            "($n $r $n)", "($n $r $n)", "($s $r $s)", "($t == $t)", "(not $c)", "($c and $c)",
            "($c or $c)", "(math.type($n) == 'float')", "($T.$f == nil)",
        ];
        self.phrase(depth, &["($N $r $k)", "($N $r $N)", "wild"], &branches)
    }

    /// Any count of numbers and nils.
    fn list(&mut self, depth: u32) -> String {
        let rest = if self.scope.has_varargs { "..." } else { "$N" };
        let branches = ["$n, $l", "nil, $l", "pass($l)", "some(wild and $n or 2, $l)", "$T($n)"];
        self.phrase(depth, &["$N", rest], &branches)
    }

    fn block(&mut self, depth: u32, enter: impl FnOnce(&mut Scope)) -> String {
        let outer = self.scope.clone();
        enter(&mut self.scope);
        let text = (0..self.random.u32(2..5)).map(|_| self.statement(depth) + ";\n").collect();
        self.scope = outer;
        text
    }

    fn loop_body(&mut self, depth: u32, variable: &str) -> String {
        self.block(depth, |scope| {
            scope.numbers.push(variable.to_string());
            scope.is_in_loop = true;
        })
    }

    fn closure_body(&mut self, depth: u32, has_varargs: bool) -> String {
        self.block(depth, |scope| (scope.has_varargs, scope.is_in_loop) = (has_varargs, false))
    }

    fn statement(&mut self, depth: u32) -> String {
        let name = self.name();
        match self.random.u32(..if depth == 0 { 11 } else { 18 }) {
            0 | 1 => {
                let value = self.number(3);
                self.scope.numbers.push(name.clone());
                format!("local {name} = {value}")
            }
            2 => {
                let value = self.table(2);
                self.scope.tables.push(name.clone());
                format!("local {name} = {value}")
            }
            3 if self.calls > 0 && self.function > 0 && !self.scope.is_in_loop => {
                self.calls -= 1;
                let callee = self.random.usize(..self.function);
                let call = self.one_of(&["note(F($n, $n, $t, $s, $l))", "F($n, $k, $t, $s)"]);
                self.fill(&call.replace('F', &format!("f{callee}")), 2)
            }
            4 if self.scope.is_in_loop => self.fill("if $c then break end", 2),
            ..11 => {
                #[rustfmt::skip]
                let template = self.one_of(&[
                    "$N = $n", "$N = $n", "$N = $n", "$S = $s", "$T = $t", "$T.$f = $n",
                    "$T.$f = $n", "$T[$k] = $n", "$T[int($n) % 7] = $n", "$T['k' .. $s] = $n",
                    "note($l)", "note($n, $s, $c)", "if wild then $T.$f, up = nil, $n end",
                    "if wild and $c then $T[$k] = nil end", "if wild and $c then shared = $T end",
                    "if wild and $c and $c then return $l end",
                    "if wild and $c and $c then error($s) end",
                    "if coroutine.isyieldable() then $N = coroutine.yield($l) end",
                    "do local p, q = $l; $N = q or p or 0 end",
                ]);
                self.fill(&template, 3)
            }
            _ => self.compound(depth - 1, &name),
        }
    }

    fn compound(&mut self, depth: u32, name: &str) -> String {
        let (template, body) = match self.random.u32(..12) {
            0 | 1 => ("if $c then\n@else $N = $n end", self.block(depth, |_| ())),
            2 => ("for ? = 1, int($n) % 5 do\n@end", self.loop_body(depth, name)),
            3 => ("for ? = wild and 2.5 or 3, 1, -1 do\n@end", self.loop_body(depth, name)),
            4 => ("for _, ? in ipairs { $n, $n, $N } do\n@end", self.loop_body(depth, name)),
            5 => (
                "do local n = 0 repeat n = n + 1 local ? = n\n@until n > 2 or $c end",
                self.loop_body(depth, name),
            ),
            6 => (
                "do local n = 0 if $c then goto ?b end ::?a:: do\n@end\n\
                 ::?b:: n = n + 1 if n < 3 and $c then goto ?a end end",
                self.block(depth, |_| ()),
            ),
            7 => ("do local ? <close> = $c and closer\n@end", self.block(depth, |_| ())),
            8 => ("note(pcall(function(...)\n@end, $l))", self.closure_body(depth, true)),
            9 => (
                "do local function ?()\n@end ?() $N = $n if wild then note(?()) end end",
                self.closure_body(depth, false),
            ),
            10 => (
                "do local ? = coroutine.create(function(...)\n@end)\n\
                 for _ = 1, 3 do note(coroutine.resume(?, $n)) $N = $n end end",
                self.closure_body(depth, true),
            ),
            _ => (
                "do local sum = 0 for _, v in pairs($t) do sum = sum + int(v) end\n\
                 $N = sum\n@end",
                self.block(depth, |_| ()),
            ),
        };
        self.fill(&template.replace('?', name), 2).replace('@', &body)
    }

    fn function(&mut self, index: usize) -> String {
        (self.function, self.calls) = (index, 2);
        self.scope = Scope {
            numbers: vec!["a".into(), "b".into()],
            tables: vec!["t".into()],
            strings: vec!["s".into()],
            has_varargs: self.random.bool(),
            is_in_loop: false,
        };
        let prefix = self.one_of(&["local ", ""]);
        let rest = if self.scope.has_varargs { ", ..." } else { "" };
        let body: String = (0..3).map(|_| self.statement(2) + ";\n").collect();
        let results = match index > 0 && self.random.u32(..3) == 0 {
            true => format!("f{}($n, $n, $t, $s, $l)", self.random.usize(..index)),
            false => self.one_of(&["a, b, $l", "$n", "pass(a, s, $l)"]),
        };
        let results = self.fill(&results, 2);
        format!("{prefix}function f{index}(a, b, t, s{rest})\n{body}return {results}\nend\n")
    }

    fn rounds(&mut self) -> String {
        let mut text = format!("for round = 1, {ROUNDS} do\nwild = round > {CALM_ROUNDS}\n");
        for _ in 0..5 {
            let (round, edit) = (self.random.u32(CALM_ROUNDS..ROUNDS), self.one_of(EDITS));
            text += &format!("if round == {round} then {edit} end\n");
        }
        for index in 0..FUNCTIONS {
            #[rustfmt::skip]
            let arguments = self.one_of(&[
                "odd[round * $k % #odd + 1], odd[(round + $k) % #odd + 1], shared, '', nil, 0.5",
                "round, odd[(round + $k) % #odd + 1], new(0.5, round), 'wild'",
                "odd[(round + $k) % #odd + 1], round, setmetatable({}, Proxy), '1', 1, 2, 3",
                "round % 3 == 0 and tostring(round) or round / 4, $k, shared, 'a\\0b', 1",
            ]);
            let call = format!(
                "if wild then note(pcall(f{index}, {arguments}))\n\
                 else note(pcall(f{index}, round, $k, new(round, $k), 'calm', 1)) end\n"
            );
            text += &self.fill(&call, 0);
        }
        text + "note(shared.x, shared.y, shared[1], up)\nprint(round, digest())\nend\n"
    }
}

pub fn program(seed: u64) -> String {
    let (random, scope) = (Rng::with_seed(seed), Scope::default());
    let mut generator = Generator { random, scope, names: 0, function: 0, calls: 0 };
    let functions: String = (0..FUNCTIONS).map(|index| generator.function(index)).collect();
    format!("{PRELUDE}{functions}{}", generator.rounds())
}
