//! The command line of `java`.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use lagotto::{Options, Source};
use lagotto_classfile::ClassFile;

use super::argument_files;
use super::assertions::Assertions;
use super::tuning::{Tuning, size};

const USAGE: &str = "\
Usage: lagotto java [options] <main class> [arguments]
       lagotto java [options] -jar <file> [arguments]
       lagotto java [options] -m <module>[/<main class>] [arguments]
       lagotto java [options] <source file> [arguments]

The options are those of `java`, such as -cp, -D, -ea, -Xmx, -Xss, --module-path and @file.";

/// Options with a value, each with the property that tells the library of it. One that ends in a
/// dot may be given many times, and is numbered.
const MODULE_OPTIONS: [(&str, &str); 12] = [
    ("-p", "jdk.module.path"),
    ("--module-path", "jdk.module.path"),
    ("--upgrade-module-path", "jdk.module.upgrade.path"),
    ("--limit-modules", "jdk.module.limitmods"),
    ("--illegal-native-access", "jdk.module.illegal.native.access"),
    ("--sun-misc-unsafe-memory-access", "sun.misc.unsafe.memory.access"),
    ("--source", "jdk.internal.javac.source"),
    ("--add-modules", "jdk.module.addmods."),
    ("--add-reads", "jdk.module.addreads."),
    ("--add-exports", "jdk.module.addexports."),
    ("--add-opens", "jdk.module.addopens."),
    ("--enable-native-access", "jdk.module.enable.native.access."),
];

pub enum Program {
    Class(String),
    Jar(String),
    Module(String),
    Source(String),
}

pub struct Settings {
    pub(super) program: Option<Program>,
    pub(super) arguments: Vec<String>,
    pub(super) properties: Vec<(String, String)>,
    /// If so, whether on standard error.
    pub(super) shows_version: Option<bool>,
    pub(super) warnings: Vec<String>,
    /// The options that were meant for the VM.
    pub given: Vec<String>,
    pub assertions: Assertions,
    pub verifies: bool,
    pub enables_preview: bool,
    pub explains_null_pointers: bool,
    /// Whether lambdas and string concatenation skip their bootstrap methods.
    pub links_directly: bool,
    tuning: Tuning,
}

impl Default for Settings {
    fn default() -> Settings {
        let (program, arguments, properties, shows_version, warnings, given, assertions, tuning) =
            Default::default();
        let (verifies, enables_preview, explains_null_pointers) = (true, false, true);
        Settings {
            program,
            arguments,
            properties,
            shows_version,
            warnings,
            given,
            assertions,
            verifies,
            enables_preview,
            explains_null_pointers,
            links_directly: true,
            tuning,
        }
    }
}

/// Replaces each entry that ends in `*` by the jars in its folder.
fn with_wildcards_expanded(class_path: &str) -> String {
    let expand = |entry: &str| {
        let folder = entry.strip_suffix('*').filter(|it| it.is_empty() || it.ends_with('/'))?;
        let names = std::fs::read_dir(Path::new(".").join(folder))
            .ok()?
            .filter_map(|it| it.ok()?.file_name().into_string().ok());
        let mut jars: Vec<_> = names
            .filter(|it| it.ends_with(".jar") || it.ends_with(".JAR"))
            .map(|it| format!("{folder}{it}"))
            .collect();
        jars.sort();
        Some(jars.join(":")).filter(|it| !it.is_empty())
    };
    class_path
        .split(':')
        .map(|entry| expand(entry).unwrap_or(entry.into()))
        .collect::<Vec<_>>()
        .join(":")
}

impl Settings {
    pub fn configure(&self, options: &mut Options) {
        self.tuning.apply(options);
    }

    /// The JDK that `-Djava.home` names.
    pub(super) fn home(&self) -> Option<PathBuf> {
        self.properties.iter().rfind(|it| it.0 == "java.home").map(|it| it.1.clone().into())
    }

    /// For `lagotto run`. A class file's folder, less its package, is the class path.
    pub fn for_file(file: &Source, arguments: &[String]) -> Result<Settings, String> {
        let path = Path::new(file.name());
        let mut settings = Settings { arguments: arguments.into(), ..Settings::default() };
        let mut class_path = None;
        let program = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jar") => Program::Jar(file.name().into()),
            Some("class") => {
                let class = ClassFile::parse(file.bytes().into())
                    .map_err(|error| format!("{}: {error}", file.name()))?;
                let whole = std::path::absolute(path).map_err(|it| it.to_string())?;
                let root = whole.ancestors().nth(class.name().split('/').count());
                class_path = root.map(|it| it.to_string_lossy().into());
                Program::Class(class.name().replace('/', "."))
            }
            _ => Program::Source(file.name().into()),
        };
        settings.finish(Some(program), class_path);
        Ok(settings)
    }

    /// The error is a message for the user.
    pub fn parse(words: &[OsString]) -> Result<Settings, String> {
        let preset = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"]
            .map(|it| std::env::var(it).unwrap_or_default());
        let given = words.iter().map(|it| it.to_string_lossy().into_owned());
        let mut words: VecDeque<_> =
            preset.iter().flat_map(|it| argument_files::split(it)).chain(given).collect();
        let (mut settings, mut class_path, mut is_jar) = (Settings::default(), None, false);
        // How many of the words come from a file, in which `@` means nothing.
        let mut from_file = 0;
        let program = loop {
            let is_literal = words.len() > from_file && from_file > 0;
            let Some(word) = words.pop_front() else { return Err(USAGE.into()) };
            let (name, attached) = word
                .split_once('=')
                .filter(|_| word.starts_with("--"))
                .map_or((&*word, None), |it| (it.0, Some(it.1)));
            let mut value = || {
                attached
                    .map(String::from)
                    .or_else(|| words.pop_front())
                    .ok_or(format!("Error: {name} requires a value"))
            };
            match name {
                "-cp" | "-classpath" | "--class-path" => class_path = Some(value()?),
                "-m" | "--module" => break Some(Program::Module(value()?)),
                "-jar" => is_jar = true,
                "-h" | "-help" | "--help" | "-?" => return Err(USAGE.into()),
                "-version" | "--version" | "-showversion" | "--show-version" => {
                    settings.shows_version = Some(!name.starts_with("--"));
                    if !name.contains("show") {
                        break None;
                    }
                }
                _ if let Some((_, property)) = MODULE_OPTIONS.iter().find(|it| it.0 == name) => {
                    let value = value()?;
                    settings.given.push(format!("{name}={value}"));
                    settings.set_module_property(property, value);
                }
                _ if name.starts_with('-') => settings.take_option(&word)?,
                _ if let Some(path) =
                    name.strip_prefix('@').filter(|it| !is_literal && !it.starts_with('@')) =>
                {
                    let text = std::fs::read(path)
                        .map_err(|error| format!("Error: could not open `{path}': {error}"))?;
                    from_file = words.len().max(1);
                    argument_files::split(&String::from_utf8_lossy(&text))
                        .into_iter()
                        .rev()
                        .for_each(|it| words.push_front(it));
                }
                _ if is_jar => break Some(Program::Jar(word)),
                _ if settings.has("jdk.internal.javac.source")
                    || name.ends_with(".java") && Path::new(name).is_file() =>
                {
                    break Some(Program::Source(word));
                }
                _ => break Some(Program::Class(word)),
            }
        };
        settings.arguments = words.into();
        settings.finish(program, class_path);
        Ok(settings)
    }

    fn has(&self, property: &str) -> bool {
        self.properties.iter().any(|it| it.0 == property)
    }

    fn set(&mut self, property: &str, value: &str) {
        self.properties.push((property.into(), value.into()));
    }

    fn set_module_property(&mut self, property: &str, value: String) {
        let number = self.properties.iter().filter(|it| it.0.starts_with(property)).count();
        self.set(
            &if property.ends_with('.') { format!("{property}{number}") } else { property.into() },
            &value,
        );
    }

    fn take_option(&mut self, option: &str) -> Result<(), String> {
        self.given.push(option.into());
        match option {
            "-server" | "-client" | "-Xshare:off" | "-Xshare:auto" | "-Xrs" | "-Xdiag"
            | "-Xcheck:jni" => {}
            "-noverify" | "-Xverify:none" => self.verifies = false,
            "-Xverify:all" | "-Xverify:remote" => self.verifies = true,
            "-XX:-DirectLinking" => self.links_directly = false,
            "--enable-preview" => self.enables_preview = true,
            "-XX:+ShowCodeDetailsInExceptionMessages" => self.explains_null_pointers = true,
            "-XX:-ShowCodeDetailsInExceptionMessages" => self.explains_null_pointers = false,
            _ if let Some(pair) = option.strip_prefix("-D") => {
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                self.set(key, value);
            }
            _ if let Some(limit) = option.strip_prefix("-XX:MaxDirectMemorySize=") => {
                self.set("sun.nio.MaxDirectMemorySize", &size(option, limit)?.to_string());
            }
            _ if self.assertions.take(option) || self.tuning.take(option)? => {}
            _ if option.starts_with("-XX:") || option.starts_with("-Xlog") => {
                self.warnings.push(format!("{option} is ignored"))
            }
            _ if [
                "-agentlib:",
                "-agentpath:",
                "-javaagent:",
                "--patch-module",
                "-Xbootclasspath",
            ]
            .iter()
            .any(|it| option.starts_with(it)) =>
            {
                return Err(format!("Error: Lagotto does not support {option}"));
            }
            _ => {
                return Err(format!(
                    "Unrecognized option: {option}\nError: Could not create the Java Virtual Machine."
                ));
            }
        }
        Ok(())
    }

    fn finish(&mut self, program: Option<Program>, class_path: Option<String>) {
        let is_defined = self.has("java.class.path");
        let class_path =
            class_path.or_else(|| std::env::var("CLASSPATH").ok().filter(|_| !is_defined));
        if !is_defined || class_path.is_some() {
            let default = if matches!(program, Some(Program::Module(_))) { "" } else { "." };
            self.set(
                "java.class.path",
                &with_wildcards_expanded(class_path.as_deref().unwrap_or(default)),
            );
        }
        match &program {
            Some(Program::Jar(path)) => self.set("java.class.path", path),
            Some(Program::Module(name)) => {
                self.set("jdk.module.main", name.split('/').next().unwrap_or(name))
            }
            Some(Program::Source(_)) => {
                self.set_module_property("jdk.module.addmods.", "ALL-DEFAULT".into())
            }
            _ => {}
        }
        if let Some(
            Program::Class(name)
            | Program::Jar(name)
            | Program::Module(name)
            | Program::Source(name),
        ) = &program
        {
            self.set(
                "sun.java.command",
                &[std::slice::from_ref(name), &self.arguments].concat().join(" "),
            );
        }
        self.program = program;
    }
}
