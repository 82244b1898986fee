//! Installed code: its life from installation to invalidation.
//!
//! A heap object owns each piece of code. The function refers to that object while the code is
//! valid, and a return address on any stack does too, so code is freed once nothing can run it.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use lagotto_heap::Roots;
use lagotto_ir::machine::{Adapters, Status};
use lagotto_stage::{Memory, Shape, Stage, Tracer};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Compiled, Jit, Part, Target, Tier};
use crate::memory::note_store;
use crate::thread::{RecordKind, Thread};
use crate::{Frame, Gc, charge_memory};

/// The bit of [`Status::leave`] that says the code is invalid. The rest count held frames.
pub const INVALID: u32 = 1;

/// What code's tables weigh, for each byte of its instructions.
const WEIGHT_OF_A_BYTE: usize = 8;

#[repr(C)]
pub struct Code {
    /// First, so that generated code's reference to it is one to the whole.
    pub(super) status: Status,
    function: usize,
    pub(super) part: Option<Part>,
    pub(super) tier: Tier,
    installed: OnceLock<Installed>,
}

pub(super) struct Installed {
    pub compiled: Compiled,
    entry: usize,
    adapters: Adapters,
    constants: Vec<usize>,
}

/// The heap object that owns code.
pub(super) struct Owner(pub Arc<Code>);

#[derive(Default)]
pub(super) struct Registry {
    by_address: BTreeMap<usize, Weak<Code>>,
    /// By the address of the version they depend on.
    dependents: FxHashMap<usize, Vec<Weak<Code>>>,
    /// How many more installations come before dead entries are swept out.
    until_sweep: usize,
}

impl Code {
    pub(super) fn new(function: &Target, part: Option<Part>, tier: Tier) -> Code {
        let function = std::ptr::from_ref(function) as usize;
        Code { status: Status::default(), function, part, tier, installed: OnceLock::new() }
    }

    pub(super) fn function<'a>(&self) -> &'a Target {
        // SAFETY: the function is among the code's constants.
        unsafe { &*(self.function as *const Target) }
    }

    pub(super) fn installed(&self) -> &Installed {
        self.installed.get().expect("only installed code runs")
    }

    /// # Safety
    /// `words` holds what the code takes, and has room for what it gives.
    #[inline]
    pub unsafe fn enter(&self, thread: &Thread, words: *mut u64) {
        let (&Installed { entry, ref adapters, .. }, outer) =
            (self.installed(), thread.link.clone());
        let address = std::ptr::from_ref(thread) as usize;
        thread.compiled_entries.set(thread.compiled_entries.get() + 1);
        // SAFETY: the adapters are those of the code's signature.
        let enter =
            || unsafe { (adapters.enter)(adapters.adapter, address, entry, self.function, words) };
        // A panic abandons the generated frames, and later ones will have their addresses.
        let abandon = scopeguard::guard((), |()| {
            thread.held.borrow_mut().retain(|held| !held.was_entered_at(&outer));
        });
        thread.with_record(RecordKind::Compiled(&outer), enter);
        scopeguard::ScopeGuard::into_inner(abandon);
    }

    /// # Safety
    /// It is the code of a part of the function of `frame`, and gives a `T`.
    pub unsafe fn enter_part<T: Stage>(&self, thread: &Thread, frame: Frame) -> T {
        const { assert!(T::WORDS <= 8, "the output of a loop or a region is at most six words") };
        let mut words = [frame.words as u64; 8];
        // SAFETY: the caller's promise, and there is room for a `T`.
        unsafe {
            self.enter(thread, words.as_mut_ptr());
            T::read(words.as_ptr())
        }
    }

    fn add_to_perf_map(&self) -> std::io::Result<()> {
        let (addresses, tier) = (self.installed().compiled.machine.addresses(), self.tier as u8);
        let line = format!("{:x} {:x} {self} [tier {tier}]", addresses.start, addresses.len());
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let mut map = std::fs::File::options().append(true).create(true).open(path)?;
        map.write_all((line.replace('\n', " ") + "\n").as_bytes())
    }

    pub(super) fn is_valid(&self) -> bool {
        self.status.leave.load(Ordering::SeqCst) & INVALID == 0
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Part::prefix(self.part), self.function().name)
    }
}

impl Registry {
    fn sweep_now_and_then(&mut self) {
        if self.until_sweep == 0 {
            self.by_address.retain(|_, code| code.strong_count() > 0);
            self.dependents.retain(|_, dependents| {
                dependents.retain(|code| code.strong_count() > 0);
                !dependents.is_empty()
            });
            self.until_sweep = 16 + self.by_address.len();
        }
        self.until_sweep -= 1;
    }
}

impl Jit {
    pub(super) fn install(
        &self,
        thread: &Thread,
        code: Arc<Code>,
        compiled: Compiled,
        constants: &Roots,
    ) {
        let (addresses, adapters) =
            (compiled.machine.addresses(), self.compiler().adapters(compiled.signature));
        let installed = code.installed.get_or_init(|| Installed {
            compiled,
            entry: addresses.start,
            adapters,
            constants: constants.words(),
        });
        let (function, owner) = (code.function(), Gc::pinned(Owner(code.clone())));
        thread.runtime.heap.associate(addresses.clone(), owner.raw());
        charge_memory(owner, addresses.len() * WEIGHT_OF_A_BYTE);

        if thread.runtime.options.perf_map
            && let Err(error) = code.add_to_perf_map()
        {
            eprintln!("cannot write the perf map: {error}");
        }
        let mut registry = self.registry.lock();
        registry.sweep_now_and_then();
        // SAFETY: each version is in a tree or an object that the constants keep.
        let version = |address| unsafe { AtomicU32::from_ptr(address as *mut u32) };
        let holds =
            |&(address, seen): &(usize, u32)| version(address).load(Ordering::SeqCst) == seen;
        if !installed.compiled.dependencies.iter().all(holds) {
            return self.discard(thread, &code, "an assumption broke while it was compiled");
        }
        for &(address, _) in &installed.compiled.dependencies {
            registry.dependents.entry(address).or_default().push(Arc::downgrade(&code));
        }
        registry.by_address.insert(addresses.start, Arc::downgrade(&code));
        // Frames of the code that this replaces go on; they keep it alive, and it stays registered.
        let mut history = function.history.lock();
        history.slot(code.part).code = Some(owner);
        note_store(function);
        match code.part {
            Some(part) => part.count().set(-1),
            None => {
                let threshold = thread.runtime.options.tunables.optimize_threshold;
                if code.tier == Tier::Quick {
                    let threshold = threshold.min(i32::MAX as u32) as i32;
                    function.quick_countdown.store(threshold, Ordering::Relaxed);
                } else {
                    function
                        .compiled_size
                        .store(installed.compiled.nodes as u32, Ordering::Relaxed);
                }
                function.entry.store(addresses.start, Ordering::Release);
                function.open_entry();
                function.code.store(Arc::as_ptr(&code).cast_mut(), Ordering::Release);
                function.countdown.store(0, Ordering::Relaxed);
            }
        }
    }

    pub(super) fn invalidate(&self, thread: &Thread, code: &Code, reason: &str) {
        let _registry = self.registry.lock();
        self.discard(thread, code, reason);
    }

    /// The caller holds the registry's lock.
    fn discard(&self, thread: &Thread, code: &Code, reason: &str) {
        if code.status.leave.fetch_or(INVALID, Ordering::SeqCst) & INVALID != 0 {
            return;
        }
        thread.runtime.trace("compilation", format_args!("discarded {code}: {reason}"));
        thread.runtime.statistics.lock().invalidations += 1;
        let function = code.function();
        let mut history = function.history.lock();
        let slot = history.slot(code.part);
        if slot.code.is_some_and(|current| !std::ptr::eq(&*current.0, code)) {
            return;
        }
        (slot.code, slot.invalidations) = (None, slot.invalidations + 1);
        match code.part {
            Some(part) => part.count().set(0),
            None => {
                let patience = self.patience(&thread.runtime.options, slot.invalidations);
                function.entry.store(code.installed().adapters.interpret, Ordering::Release);
                function.code.store(std::ptr::null_mut(), Ordering::Release);
                function.countdown.store(patience, Ordering::Relaxed);
            }
        }
    }

    /// When this returns, every frame of such code leaves before it runs on.
    pub fn invalidate_dependents(&self, thread: &Thread, version: usize) {
        let registry = self.registry.lock();
        let Some(dependents) = registry.dependents.get(&version) else { return };
        let stale: Vec<Weak<Code>> = dependents.clone();
        for code in stale.iter().filter_map(Weak::upgrade) {
            self.discard(thread, &code, "an assumption broke");
        }
        drop(registry);
        if thread.runtime.threads.load(Ordering::SeqCst) > 1 {
            thread.mutator.safepoint(|| {});
        }
        // Listed until now, so that another thread which changes the version meanwhile waits too.
        let left: FxHashSet<_> = stale.iter().map(Weak::as_ptr).collect();
        if let Entry::Occupied(mut dependents) = self.registry.lock().dependents.entry(version) {
            dependents.get_mut().retain(|code| !left.contains(&code.as_ptr()));
            if dependents.get().is_empty() {
                dependents.remove();
            }
        }
    }

    pub(super) fn code_at(&self, address: usize) -> Option<Arc<Code>> {
        let registry = self.registry.lock();
        let code =
            registry.by_address.range(..=address).rev().find_map(|(_, code)| code.upgrade())?;
        code.installed().compiled.machine.addresses().contains(&address).then_some(code)
    }

    pub fn code_bytes(&self) -> u64 {
        let registry = self.registry.lock();
        let living = registry.by_address.values().filter_map(Weak::upgrade);
        living.map(|code| code.installed().compiled.machine.addresses().len() as u64).sum()
    }
}

// SAFETY: staged code sees nothing of it, and the code's constants are traced and pinned.
unsafe impl Stage for Owner {
    const SHAPE: Shape = Shape::Opaque;
    const WORDS: usize = 0;
    const MEMORY: Memory = Memory::of::<Self>();
    const TRACES: bool = true;

    unsafe fn write(&self, _: *mut u64) {}

    fn trace(&mut self, tracer: &mut Tracer) {
        self.0.installed().constants.iter().for_each(|&word| tracer.heap.maybe(word));
    }
}
