//! How an engine runs its guests.

use crate::jit::Tier;

/// What can be disabled, besides the compiler's passes.
pub const TECHNIQUES: &[&str] =
    &["specialization", "inline-caches", "splitting", "inlining", "osr"];

/// What `--trace` can report.
pub const TRACES: &[&str] =
    &["compilation", "inlining", "deopt", "escape", "specialization", "gc", "classes", "ir", "asm"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Never compile.
    Interpret,
    /// Compile what is hot.
    #[default]
    Mixed,
    /// Compile each function after one call, and each loop after one trip, on the calling thread.
    Compile,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub mode: Mode,
    /// Compile on the calling thread, so that counts repeat.
    pub synchronous: bool,
    /// The last tier to use: 0 interprets, 1 makes only quick code, and 2 is the default.
    pub max_tier: Option<u8>,
    /// Compile only the functions whose names match. `*` stands for any text, and `|` parts choices.
    pub compile_only: Option<String>,
    pub compile_exclude: Option<String>,
    pub never_inline: Option<String>,
    /// The names of techniques and passes.
    pub disabled: Vec<String>,
    /// Names from [`TRACES`].
    pub traced: Vec<String>,
    /// List compiled functions in `/tmp/perf-PID.map`, where Linux's `perf` finds their names.
    pub perf_map: bool,
    /// Fail guards at random.
    pub stress_deopt: bool,
    /// Collect far more often.
    pub stress_gc: bool,
    pub seed: u64,
    pub max_heap: Option<usize>,
    /// Whether trees, and other memory that is charged to objects, come on top of `max_heap`.
    pub exempts_trees: bool,
    /// In bytes, for each thread and coroutine.
    pub max_stack: Option<usize>,
    /// Check the graph after every pass.
    pub verify: bool,
    pub tunables: Tunables,
}

macro_rules! tunables {
    ($($(#[doc = $doc:literal])+ $name:ident = $default:literal;)*) => {
        /// The numbers behind the engine's policies.
        #[derive(Clone, Debug)]
        pub struct Tunables {
            $($(#[doc = $doc])+ pub $name: u32,)*
        }

        impl Default for Tunables {
            fn default() -> Self {
                Tunables { $($name: $default),* }
            }
        }

        impl Tunables {
            /// Each tunable with its name and its meaning.
            pub fn all(&mut self) -> Vec<(String, &'static str, &mut u32)> {
                vec![$((stringify!($name).replace('_', "-"), concat!($($doc),+).trim(), &mut self.$name)),*]
            }
        }
    };
}

tunables! {
    /// Calls and loop trips after which a function is compiled.
    compile_threshold = 300;
    /// Calls and loop trips in tier 1 after which a function is compiled in tier 2; 0 skips tier 1.
    optimize_threshold = 4000;
    /// Milliseconds in which a function's count halves, or 0 for never.
    counter_decay = 10000;
    /// Trips after which a running loop is compiled.
    osr_threshold = 4000;
    /// The graph size past which only tiny callees are inlined.
    inlining_budget = 4000;
    /// The graph size of the largest callee that is inlined.
    inlining_callee_size = 1200;
    /// How many times a function is inlined into itself.
    inlining_recursion = 2;
    /// The graph size past which a function is compiled region by region.
    outlining_size = 30000;
    /// Kilobytes of trees that splitting may copy, besides half of one for each function.
    splitting_budget = 1024;
    /// How often a site fails before its slow path is compiled too.
    failure_limit = 12;
}

fn matches(pattern: &str, function: &str) -> bool {
    pattern.split('|').any(|choice| wildmatch::WildMatch::new(choice).matches(function))
}

impl Options {
    pub fn disables(&self, name: &str) -> bool {
        self.disabled.iter().any(|it| it == name)
    }

    pub fn traces(&self, name: &str) -> bool {
        self.traced.iter().any(|it| it == name)
    }

    pub fn inlines(&self, function: &str) -> bool {
        !self.disables("inlining")
            && !self.never_inline.as_ref().is_some_and(|it| matches(it, function))
    }

    pub fn top_tier(&self) -> Tier {
        if self.max_tier == Some(1) { Tier::Quick } else { Tier::Full }
    }

    pub(crate) fn compiles_in_background(&self) -> bool {
        self.mode == Mode::Mixed && !self.synchronous
    }

    pub(crate) fn compiles(&self, function: &str) -> bool {
        let matches = |pattern: &String| matches(pattern, function);
        self.mode != Mode::Interpret
            && self.max_tier != Some(0)
            && self.compile_only.as_ref().is_none_or(matches)
            && !self.compile_exclude.as_ref().is_some_and(matches)
    }
}
