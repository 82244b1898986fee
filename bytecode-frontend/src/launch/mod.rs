//! Starts the JDK, runs a program's `main`, and ends as `java` does.

mod argument_files;
mod assertions;
mod settings;
mod tuning;

use lagotto::{Error, Thrown};
use lagotto_classfile::Access;

use self::settings::Program;
pub use self::settings::Settings;
use crate::class::{Class, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::jdk::Jdk;
use crate::threads::{self, JavaThread};
use crate::value::{Fallible, Value, Word, words};
use crate::vm::{Vm, vm};
use crate::{natives, throw};

/// The launcher's numbers for the sorts of program.
const CLASS: i32 = 1;
const JAR: i32 = 2;
const MODULE: i32 = 3;
const SOURCE: i32 = 4;

/// The error is a message for the user.
pub fn run(settings: Result<Settings, String>) -> Fallible {
    std::sync::LazyLock::force(&natives::START);
    let (settings, jdk) = settings
        .and_then(|it| Jdk::find(it.home()).map(|jdk| (it, jdk)))
        .map_err(|it| Thrown::message(None, it))?;
    settings.warnings.iter().for_each(|it| eprintln!("Warning: {it}"));
    Vm::create(jdk, settings)?;
    lagotto::translate_errors::<Word>(throw::translate);
    // This thread only waits, so that any other can end the program whatever the rest are doing.
    threads::spawn("main", || Err(Thrown::new(Error::Exit(main()?)))).map_err(Thrown::new)?;
    Err(Thrown::new(vm().wait_for_end()))
}

fn main() -> Fallible<i32> {
    let thread = JavaThread::attach();
    match boot() {
        Ok(true) => {}
        Ok(false) => return Ok(1),
        Err(thrown) => {
            let exception = throw::catch(thrown)?;
            let message = exception
                .get::<Object>("detailMessage")
                .non_null()
                .map(strings::text)
                .unwrap_or_default();
            let trace = crate::stack::recorded(exception.get("backtrace"))
                .0
                .map(|it| format!("\n\tat {}", *it.method()));
            let (name, trace) = (exception.class().java_name(), trace.collect::<String>());
            lagotto::throw!("Error occurred during initialization of VM\n{name}: {message}{trace}");
        }
    }
    let has_succeeded = thread.run(run_program)?;

    while vm().threads.entries().iter().any(|it| !it.1.is_daemon()) {
        vm().a_thread_has_ended.0.wait(None);
    }
    if let Err(thrown) = shut_down() {
        throw::catch(thrown)?;
    }
    Ok(i32::from(!has_succeeded))
}

fn shut_down() -> Fallible {
    let thread = JavaThread::attach();
    JavaThread::introduce(main_group(), "DestroyJavaVM", false)?;
    thread
        .run(|| boot_class("java/lang/Shutdown")?.call_static("shutdown", "", &[]).map(drop))
        .map(drop)
}

pub fn main_group() -> Object {
    vm().main_group.get()
}

pub fn system_group() -> Object {
    main_group().get("parent")
}

/// Gives false if the modules could not be set up, which the library has reported.
fn boot() -> Fallible<bool> {
    vm().load_core()?;
    let initialize = |names: &[&str]| names.iter().try_for_each(|it| boot_class(it)?.initialize());
    initialize(&[
        "java/lang/String",
        "java/lang/System",
        "java/lang/Class",
        "jdk/internal/misc/UnsafeConstants",
    ])?;
    let constants = boot_class("jdk/internal/misc/UnsafeConstants")?;
    for (name, value) in [("ADDRESS_SIZE0", 8), ("PAGE_SIZE", 4096), ("UNALIGNED_ACCESS", 1)] {
        constants.known_field(name).set(NULL, value.word());
    }

    let groups = boot_class("java/lang/ThreadGroup")?;
    let arguments = words![groups.construct("()V", &[])?, strings::new("main")?];
    vm().main_group
        .fill(groups.construct("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &arguments)?);
    JavaThread::introduce(main_group(), "main", false)?;
    vm().allow_throwing();
    initialize(&["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;

    let system = boot_class("java/lang/System")?;
    system.call_static("initPhase1", "", &[])?;
    // They are made with no constructor, when there is no room to initialize their classes.
    initialize(&["java/lang/OutOfMemoryError", "java/lang/StackOverflowError"])?;
    initialize(&[
        "java/lang/invoke/MethodHandle",
        "java/lang/invoke/MemberName",
        "java/lang/invoke/MethodHandleNatives",
    ])?;
    if system.call_static("initPhase2", "", &words![false, false])?.get() {
        return Ok(false);
    }
    system.call_static("initPhase3", "", &[]).map(|_| true)
}

fn run_program() -> Fallible {
    let (settings, release) = (vm().settings(), vm().jdk().release);
    if let Some(uses_stderr) = settings.shows_version {
        let properties = boot_class("java/lang/VersionProps")?;
        properties.call_static("print", "(Z)V", &words![uses_stderr])?;
    }
    let mut arguments = settings.arguments.clone();
    let (mode, name) = match &settings.program {
        None => return Ok(()),
        Some(Program::Class(name)) => (CLASS, &**name),
        Some(Program::Jar(path)) => (JAR, &**path),
        Some(Program::Module(name)) => (MODULE, &**name),
        Some(Program::Source(path)) => {
            arguments.insert(0, path.clone());
            (SOURCE, release.source_launcher())
        }
    };
    let helper = boot_class("sun/launcher/LauncherHelper")?;
    let class = Class::of(
        helper.call_static("checkAndLoadMain", "", &words![true, mode, strings::new(name)?])?.get(),
    );
    class.initialize()?;
    // The helper has checked that there is one.
    let is_usable = |it: &lagotto::Gc<crate::class::Method>| !it.is(Access::PRIVATE);
    let with_arguments = class.lookup_method("main", "([Ljava/lang/String;)V").filter(is_usable);
    let without = || class.lookup_method("main", "()V").filter(|_| release.has_flexible_main());
    let Some(main) = with_arguments.or_else(without) else {
        crate::throw::throw!(NoSuchMethodError, "main")
    };
    let arguments = strings::array(&arguments)?;
    match main.is(Access::STATIC) {
        true => main.call(&words![arguments]),
        false => class.select(main)?.call(&words![class.construct("()V", &[])?, arguments]),
    }
    .map(drop)
}

/// The system properties that come from the VM and the command line. Later ones win.
pub fn properties() -> Vec<(String, String)> {
    let (jdk, settings) = (vm().jdk(), vm().settings());
    let home = jdk.home.to_string_lossy();
    let library_path = std::env::var("LD_LIBRARY_PATH").map(|it| it + ":").unwrap_or_default()
        + "/usr/java/packages/lib:/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib";
    let own = [
        ("java.home", &*home),
        ("java.library.path", &library_path),
        ("java.vm.info", "mixed mode"),
        ("java.vm.name", "Lagotto 64-Bit Server VM for OpenJDK"),
        ("java.vm.specification.name", "Java Virtual Machine Specification"),
        ("java.vm.specification.vendor", "Oracle Corporation"),
        ("java.vm.specification.version", &(jdk.release as u8).to_string()),
        ("java.vm.vendor", "Lagotto"),
        ("java.vm.version", &jdk.version),
        ("jdk.debug", "release"),
        ("sun.boot.library.path", &format!("{home}/lib")),
        ("sun.java.launcher", "SUN_STANDARD"),
        ("sun.management.compiler", "Lagotto"),
    ];
    own.into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .chain(settings.properties.iter().cloned())
        .collect()
}
