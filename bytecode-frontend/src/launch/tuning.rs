//! HotSpot's options that have counterparts among the engine's.

use lagotto::{Mode, Options};

/// HotSpot's default for `-Xss`.
const DEFAULT_STACK: usize = 1 << 20;

/// About how much larger an interpreted frame is than HotSpot's.
const STACK_FACTOR: usize = 16;

/// About how many nodes of a graph a byte of bytecode comes to.
const NODES_PER_BYTE: u32 = 4;

type Change = Box<dyn Fn(&mut Options) + Send>;

#[derive(Default)]
pub struct Tuning(Vec<Change>);

pub fn size(option: &str, text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text);
    bytes.map(|it| it as usize).map_err(|_| {
        format!("Invalid size: {option}\nError: Could not create the Java Virtual Machine.")
    })
}

fn trace(topic: &'static str) -> Change {
    Box::new(move |options| options.traced.push(topic.into()))
}

impl Tuning {
    pub fn apply(&self, options: &mut Options) {
        // HotSpot keeps classes and code outside the heap too.
        options.exempts_trees = true;
        options.max_stack = Some(DEFAULT_STACK * STACK_FACTOR);
        self.0.iter().for_each(|change| change(options));
    }

    /// Says whether the option is one of these.
    pub fn take(&mut self, option: &str) -> Result<bool, String> {
        let (name, value) = match option.split_at_checked(4) {
            Some(parts @ ("-Xmx" | "-Xms" | "-Xmn" | "-Xss", _)) => parts,
            _ => option.split_once('=').unwrap_or((option, "")),
        };
        let number = || {
            value.parse::<u32>().map_err(|_| format!("Improperly specified VM option '{option}'"))
        };
        self.0.push(match name.strip_prefix("-XX:").unwrap_or(name) {
            "-Xint" => Box::new(|it| it.mode = Mode::Interpret),
            "-Xmixed" => Box::new(|it| it.mode = Mode::Mixed),
            "-Xcomp" => Box::new(|it| it.mode = Mode::Compile),
            "-Xbatch" | "-BackgroundCompilation" => Box::new(|it| it.synchronous = true),
            "-Xmx" | "MaxHeapSize" => {
                let bytes = size(option, value)?;
                Box::new(move |it| it.max_heap = Some(bytes))
            }
            "-Xss" => {
                let bytes =
                    size(option, value)?.max(DEFAULT_STACK / 8).saturating_mul(STACK_FACTOR);
                Box::new(move |it| it.max_stack = Some(bytes))
            }
            // The heap grows as it is needed.
            "-Xms" | "-Xmn" => return size(option, value).map(|_| true),
            "TieredStopAtLevel" => {
                let tier = [0, 1, 1, 1, 2][number()?.min(4) as usize];
                Box::new(move |it| it.max_tier = Some(tier))
            }
            "CompileThreshold" => {
                let calls = number()?;
                Box::new(move |it| it.tunables.compile_threshold = calls)
            }
            "MaxInlineSize" | "FreqInlineSize" => {
                let nodes = number()?.saturating_mul(NODES_PER_BYTE);
                Box::new(move |it| it.tunables.inlining_callee_size = nodes)
            }
            "MaxRecursiveInlineLevel" => {
                let levels = number()?;
                Box::new(move |it| it.tunables.inlining_recursion = levels)
            }
            "+PrintCompilation" => trace("compilation"),
            "+PrintInlining" => trace("inlining"),
            "+PrintAssembly" => trace("asm"),
            "+PrintGC" | "-verbose:gc" => trace("gc"),
            "-verbose" | "-verbose:class" => trace("classes"),
            "-Inline" => Box::new(|it| it.disabled.push("inlining".into())),
            "-UseOnStackReplacement" => Box::new(|it| it.disabled.push("osr".into())),
            "-DoEscapeAnalysis" | "-EliminateAllocations" | "-EliminateLocks" => {
                Box::new(|it| it.disabled.push("escape-analysis".into()))
            }
            // These are so already.
            "+DoEscapeAnalysis"
            | "+EliminateAllocations"
            | "+EliminateLocks"
            | "+Inline"
            | "+UnlockDiagnosticVMOptions"
            | "+UnlockExperimentalVMOptions" => return Ok(true),
            "CompileCommand" => return Ok(self.take_command(value)),
            "CompileCommandFile" => {
                let text = std::fs::read_to_string(value)
                    .map_err(|error| format!("Cannot read {value}: {error}"))?;
                let commands =
                    text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
                return Ok(commands.filter(|it| !self.take_command(it)).count() == 0);
            }
            _ => return Ok(false),
        });
        Ok(true)
    }

    fn take_command(&mut self, text: &str) -> bool {
        let (command, pattern) = text.split_once([',', ' ']).unwrap_or((text, ""));
        let list: fn(&mut Options) -> &mut Option<String> = match command {
            "exclude" => |it| &mut it.compile_exclude,
            "compileonly" => |it| &mut it.compile_only,
            // A call that stays a call keeps its arguments alive.
            "dontinline" | "blackhole" => |it| &mut it.never_inline,
            _ => return matches!(command, "quiet" | "inline"),
        };
        let pattern = pattern.replace("::", ".").replace(['/', ','], ".");
        self.0.push(Box::new(move |options| {
            let earlier = list(options).take().map(|it| it + "|").unwrap_or_default();
            *list(options) = Some(earlier + &pattern);
        }));
        true
    }
}
