//! Class loaders and modules. The library keeps the graph of modules, and is asked about it.

use lagotto::Gc;
use lagotto_classfile::Kind;

use super::{Native, Present, native};
use crate::class::{Class, Definition, Loader, boot_class};
use crate::heap::{NULL, Object, strings};
use crate::throw::throw;
use crate::value::{Fallible, Word};
use crate::vm::vm;

/// The flags of `defineClass0`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;

fn slice(array: Object, start: i32, length: i32) -> Fallible<Box<[u8]>> {
    if !array.has_range(start, length) {
        throw!(ArrayIndexOutOfBoundsException);
    }
    Ok(array.elements()[start as usize..][..length as usize].into())
}

/// `source` is the address of the class's code source.
pub fn define_class(
    loader: Gc<Loader>,
    name: Option<String>,
    bytes: Box<[u8]>,
    protection_domain: Object,
    source: Option<String>,
) -> Fallible<Gc<Class>> {
    let name = name.map(|it| it.replace('.', "/"));
    let is_built_in = || loader.object.class().extends("jdk/internal/loader/BuiltinClassLoader");
    let is_trusted =
        loader.is_boot() || source.is_some_and(|it| it.starts_with("jrt:")) && is_built_in();
    loader.define(
        bytes,
        &Definition {
            name: name.as_deref(),
            protection_domain,
            is_trusted,
            ..Definition::default()
        },
        true,
    )
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares it so")]
fn define_by_lookup(
    loader: Gc<Loader>,
    lookup: Gc<Class>,
    name: Option<String>,
    Present(array): Present,
    start: i32,
    length: i32,
    protection_domain: Object,
    initializes: bool,
    flags: i32,
    data: Object,
) -> Fallible<Gc<Class>> {
    let (name, is_hidden) = (name.map(|it| it.replace('.', "/")), flags & HIDDEN != 0);
    let nest_host = (flags & NESTMATE != 0).then(|| lookup.nest_host()).transpose()?;
    let how = Definition {
        name: name.as_deref(),
        protection_domain,
        is_hidden,
        is_trusted: false,
        nest_host,
    };
    let class =
        loader.define(slice(array, start, length)?, &how, !is_hidden || flags & STRONG != 0)?;
    class.mirror().set("classData", data);
    if initializes { class.initialize() } else { class.link() }.map(|()| class)
}

fn define_module(
    Present(module): Present,
    _is_open: bool,
    _version: Word,
    _location: Word,
    packages: Object,
) -> Fallible {
    let loader = Loader::of(module.get("loader"));
    let packages = packages.non_null().map_or(&[][..], Object::elements::<Object>);
    for &package in packages {
        let name = strings::text(package).replace('.', "/");
        if loader.packages.fill(name.as_str().into(), module) != module {
            throw!(
                IllegalStateException,
                "Package {} is already in another module defined to the class loader",
                strings::text(package)
            );
        }
    }
    if loader.is_boot() && strings::text(module.get("name")) == "java.base" {
        for class in vm().boot_classes() {
            std::iter::successors(Some(class), |it| it.existing_array())
                .for_each(|it| it.mirror().set("module", module));
        }
    }
    Ok(())
}

/// The module of one of the boot loader's packages, if that is in the JDK's image and in use.
fn system_module(package: &str) -> Option<Object> {
    let module = vm().boot_loader().packages.get(package)?;
    let is_in_image = !module.get::<Object>("layer").is_null() || package.starts_with("java/");
    (is_in_image && vm().boot_classes().iter().any(|it| it.package() == package)).then_some(module)
}

fn system_packages() -> Vec<String> {
    let mut packages: Vec<_> =
        vm().boot_classes().iter().map(|it| it.package().to_owned()).collect();
    packages.sort();
    packages.dedup();
    packages.retain(|it| system_module(it).is_some());
    packages
}

fn assertion_directives() -> Fallible<Object> {
    let (directives, assertions) = (
        boot_class("java/lang/AssertionStatusDirectives")?.instantiate()?,
        &vm().settings().assertions,
    );
    for (names, flags, given) in [
        ("classes", "classEnabled", &assertions.classes),
        ("packages", "packageEnabled", &assertions.packages),
    ] {
        directives.set(names, strings::array(&given.iter().map(|it| &it.0).collect::<Vec<_>>())?);
        directives.set(
            flags,
            Object::primitives(
                Kind::Boolean,
                &given.iter().map(|it| u8::from(it.1)).collect::<Vec<_>>(),
            )?,
        );
    }
    directives.set("deflt", assertions.in_programs);
    Ok(directives)
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    match (class, name) {
        ("ClassLoader", "defineClass0") => native(define_by_lookup),
        ("ClassLoader", "defineClass1") => {
            native(|loader, name, Present(array), start, length, domain, source| {
                define_class(loader, name, slice(array, start, length)?, domain, source)
            })
        }
        ("ClassLoader", "defineClass2") => {
            native(|loader, name, Present(buffer), start: i32, length: i32, domain, source| {
                let first = (buffer.get::<i64>("address") + i64::from(start)) as *const u8;
                // SAFETY: the library passes a range of a direct buffer.
                define_class(
                    loader,
                    name,
                    unsafe { std::slice::from_raw_parts(first, length as usize) }.into(),
                    domain,
                    source,
                )
            })
        }
        ("Unsafe", "defineClass0") => {
            native(|_: Word, name, Present(array), start, length, loader, domain| {
                define_class(loader, name, slice(array, start, length)?, domain, None)
            })
        }
        ("ClassLoader", "findBootstrapClass") => native(|name: Option<String>| {
            name.filter(|it| !it.contains(['/', '[']))
                .map(|it| vm().boot_loader().load(&it.replace('.', "/")))
        }),
        ("ClassLoader", "findLoadedClass0") => {
            native(|loader: Gc<Loader>, name: Option<String>| {
                loader.classes.get(&*name?.replace('.', "/")).filter(|it| !it.about.0.is_hidden)
            })
        }
        ("ClassLoader", "retrieveDirectives") => native(assertion_directives),
        ("BootLoader", "setBootLoaderUnnamedModule0") => {
            native(|module| _ = vm().boot_loader().unnamed_module.fill(module))
        }
        ("BootLoader", "getSystemPackageNames") => native(|| strings::array(&system_packages())),
        ("BootLoader", "getSystemPackageLocation") => native(|package: String| {
            Some(format!("jrt:/{}", strings::text(system_module(&package)?.get("name"))))
        }),
        ("Module", "defineModule0") => native(define_module),
        (
            "Module",
            "addReads0" | "addExports0" | "addExportsToAll0" | "addExportsToAllUnnamed0",
        ) => native(|| ()),
        // There is no archive of classes.
        ("CDS", _) => native(|| NULL),
        _ => None,
    }
}
