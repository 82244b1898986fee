//! The installed JDK: where it is, its classes and its native libraries.

mod release;

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

pub use self::release::Release;

const ADVICE: &str = "Install OpenJDK 17, 21 or 25 (on Debian and Ubuntu: `apt install default-jdk-headless`), \
                      and set JAVA_HOME to it or put its `java` on the PATH.";

type Open = unsafe extern "C" fn(*const c_char, *mut i32) -> usize;
type Find =
    unsafe extern "C" fn(usize, *const c_char, *const c_char, *const c_char, *mut i64) -> i64;
type Read = unsafe extern "C" fn(usize, i64, *mut u8, i64) -> i64;

pub struct Jdk {
    pub home: PathBuf,
    pub release: Release,
    /// As `java.vm.version` shows it.
    pub version: String,
    /// `libjava`, whose natives need no `System.loadLibrary`.
    pub core_library: Library,
    /// `libjimage`, with the image of modules that it has opened.
    image: (Library, usize),
    find: Find,
    read: Read,
}

fn find_home() -> Option<PathBuf> {
    if let Some(home) = std::env::var_os("JAVA_HOME").filter(|it| !it.is_empty()) {
        return Some(Path::new(&home).canonicalize().unwrap_or(home.into()));
    }
    let launchers = std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|it| it.join("java"))
        .collect::<Vec<_>>();
    Some(launchers.iter().find_map(|it| it.canonicalize().ok())?.parent()?.parent()?.into())
}

impl Jdk {
    /// The error is a message for the user.
    pub fn find(named: Option<PathBuf>) -> Result<Jdk, String> {
        let home = named
            .or_else(find_home)
            .ok_or(format!("Java needs a JDK, and none was found. {ADVICE}"))?;
        let place = home.display();
        let facts = std::fs::read_to_string(home.join("release"))
            .map_err(|_| format!("There is no JDK in {place}. {ADVICE}"))?;
        let fact = |name: &str| {
            facts
                .lines()
                .find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.trim_matches('"')))
        };
        let version = fact("JAVA_VERSION").unwrap_or("unknown");
        let release = Release::of(version)
            .ok_or(format!("The JDK in {place} has version {version}. {ADVICE}"))?;
        let version = fact("JAVA_RUNTIME_VERSION").unwrap_or(version).into();
        Jdk::open(home.clone(), release, version)
            .map_err(|error| format!("Cannot use the JDK in {place}: {error}"))
    }

    fn open(
        home: PathBuf,
        release: Release,
        version: String,
    ) -> Result<Jdk, Box<dyn std::error::Error>> {
        let modules = CString::new(home.join("lib/modules").as_os_str().as_bytes())?;
        // SAFETY: these are the JDK's libraries, whose functions have these types.
        unsafe {
            let open = |name| {
                let path = home.join("lib").join(name);
                Library::open(Some(&path), RTLD_LAZY | RTLD_GLOBAL)
                    .map_err(|it| std::error::Error::source(&it).unwrap_or(&it).to_string())
            };
            let (core_library, library) = (open("libjava.so")?, open("libjimage.so")?);
            let image = library.get::<Open>(b"JIMAGE_Open")?(modules.as_ptr(), &mut 0);
            if image == 0 {
                return Err("it has no image of modules".into());
            }
            let (find, read) =
                (*library.get(b"JIMAGE_FindResource")?, *library.get(b"JIMAGE_GetResource")?);
            Ok(Jdk { home, release, version, core_library, image: (library, image), find, read })
        }
    }

    pub fn class_file(&self, module: &str, class: &str) -> Option<Box<[u8]>> {
        let (module, name) =
            (CString::new(module).ok()?, CString::new(format!("{class}.class")).ok()?);
        let mut size = 0;
        // SAFETY: the image is open, and the buffer has the size that it gave.
        unsafe {
            let location =
                (self.find)(self.image.1, module.as_ptr(), c"".as_ptr(), name.as_ptr(), &mut size);
            let mut bytes = (location != 0).then(|| vec![0; size as usize].into_boxed_slice())?;
            (self.read)(self.image.1, location, bytes.as_mut_ptr(), size);
            Some(bytes)
        }
    }
}
