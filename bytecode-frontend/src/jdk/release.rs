//! How the supported releases of the JDK differ in what they ask of a VM.
//!
//! Natives that only have other names, or that one release lacks, need no mention here.

use lagotto_classfile::descriptor;

use crate::class::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    V17 = 17,
    V21 = 21,
    V25 = 25,
}

use Release::*;

impl Release {
    pub fn of(version: &str) -> Option<Release> {
        let feature = version.split(|it: char| !it.is_ascii_digit()).next()?.parse::<u16>().ok()?;
        [V17, V21, V25].into_iter().find(|&it| it as u16 == feature)
    }

    pub fn class_version(self) -> u16 {
        self as u16 + 44
    }

    pub fn jni_version(self) -> i32 {
        match self {
            V17 => 10 << 16,
            V21 => 21 << 16,
            V25 => 24 << 16,
        }
    }

    /// Whether a `Class` has fields for its modifiers and its protection domain.
    pub fn mirrors_describe_themselves(self) -> bool {
        self >= V25
    }

    /// Whether a `Thread` keeps its status in another object, and its group no list of it.
    pub fn threads_have_holders(self) -> bool {
        self >= V21
    }

    /// Whether `linkCallSite` and `linkDynamicConstant` take the index of their constant.
    pub fn linker_takes_pool_index(self) -> bool {
        self == V17
    }

    /// Whether `initStackTraceElements` takes the exception rather than its record of the stack.
    pub fn traces_come_from_exceptions(self) -> bool {
        self == V17
    }

    /// Whether a stack walk is given the size of its buffer and answers with numbers of frames,
    /// rather than with the index of their end, and fills `ClassFrameInfo` objects.
    pub fn walks_count_frames(self) -> bool {
        self >= V25
    }

    /// Whether `ClassLoader.findNative` also takes the class and the method's name.
    pub fn checks_native_access(self) -> bool {
        self >= V25
    }

    /// Whether a `main` method may be an instance's, or take no arguments.
    pub fn has_flexible_main(self) -> bool {
        self >= V21
    }

    /// The class that compiles and runs a source file.
    pub fn source_launcher(self) -> &'static str {
        match self {
            V17 | V21 => "jdk.compiler/com.sun.tools.javac.launcher.Main",
            V25 => "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher",
        }
    }

    /// The name of the next lambda's class.
    pub fn lambda_name(self, host: &str) -> String {
        match self {
            V17 => format!("{host}$$Lambda${}", crate::class::count()),
            _ => format!("{host}$$Lambda"),
        }
    }

    /// The message of a class file that is not the one that was asked for.
    pub fn wrong_name(self, wanted: &str, found: &str) -> String {
        let (first, second) = if self == V17 { (found, wanted) } else { (wanted, found) };
        format!("{first} (wrong name: {second})")
    }

    pub fn missing_field(self, class: &Class, name: &str, ty: &str) -> String {
        match self {
            V17 => name.into(),
            _ => format!(
                "Class {} does not have member field '{} {name}'",
                class.java_name(),
                descriptor::spelled(ty)
            ),
        }
    }
}
