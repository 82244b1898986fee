//! `package` and `require`.

use lagotto::Thrown;
use lagotto::support::bytes::{Scan, find, replace};
use lagotto::support::system::path;

use super::{Arguments, Fault, Functions, Maker, Plain, Reply, load_script};
use crate::value::Value::{self, Absent, Function, Int, Nil, Str, Table, True};

/// Where LuaRocks and Debian install modules, and then the current directory.
const PATH: &str = "/usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;\
    /usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;\
    /usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;./?.lua;./?/init.lua";

/// Searched only to say that a module is in C.
const C_PATH: &str = "/usr/local/lib/lua/5.4/?.so;/usr/lib/x86_64-linux-gnu/lua/5.4/?.so;\
    /usr/lib/lua/5.4/?.so;/usr/local/lib/lua/5.4/loadall.so;./?.so";

const NO_C: &str = "C modules are not supported";

/// LuaJIT's own modules, and what Lua 5.4 has in their place.
const ADVICE: [(&str, &str); 3] = [
    ("bit", "use Lua 5.4's operators &, |, ~, << and >>"),
    ("ffi", "C cannot be called, and string.pack and string.unpack handle binary data"),
    ("jit", "compilation is automatic, and the engine's options control it"),
];

const SEARCHERS: [Plain; 4] =
    [search_preload, search_lua, |call| search_c(call, false), |call| search_c(call, true)];

const FUNCTIONS: Functions = &[
    ("loadlib", |call| call.results(&[Nil, call.string(NO_C)?, call.string("absent")?])),
    ("searchpath", searchpath),
];

pub fn open(maker: Maker, reads_environment: bool) -> Result<(), Thrown> {
    let (lua, package) = (maker.lua, maker.module("package", FUNCTIONS)?);
    for (field, variable, default) in [("path", "LUA_PATH", PATH), ("cpath", "LUA_CPATH", C_PATH)] {
        let given = [&[variable, "_5_4"].concat(), variable].into_iter().find_map(std::env::var_os);
        let given = given.filter(|_| reads_environment).map(|it| it.into_encoded_bytes());
        let templates = with_default(given.as_deref().unwrap_or(b";;"), default);
        package.set_field(field, lua.string(templates)?)?;
    }
    let (searchers, preload) = (lua.table(), Table(lua.table()));
    for (index, searcher) in (1..).zip(SEARCHERS) {
        searchers.set(Int(index), maker.closure("searcher", searcher, &[Table(package)])?)?;
    }
    package.set_field("searchers", Table(searchers))?;
    package.set_field("config", lua.string("/\n;\n?\n!\n-\n")?)?;
    package.set_field("loaded", Table(lua.loaded))?;
    package.set_field("preload", preload)?;
    lua.registry.set_field("_PRELOAD", preload)?;
    lua.globals.set_field("require", maker.closure("require", require, &[Table(package)])?)
}

/// The first `;;` of a path stands for the default.
fn with_default(path: &[u8], default: &str) -> Vec<u8> {
    let Some(at) = find(path, b";;") else { return path.into() };
    let parts = [&path[..at], default.as_bytes(), &path[at + 2..]];
    parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(&b';')
}

/// The first file that can be read, or else the list of those that were tried.
fn search(name: &[u8], templates: &[u8]) -> Result<Vec<u8>, Vec<u8>> {
    let candidates = replace(templates, b"?", name);
    let mut files = candidates.split(|&byte| byte == b';');
    let found = files.find(|file| std::fs::File::open(path(file)).is_ok());
    let tried = || replace(&candidates, b";", b"'\n\tno file '");
    found.map(Vec::from).ok_or_else(|| [b"no file '", &tried()[..], b"'"].concat())
}

fn searchpath(call: &Arguments) -> Reply {
    let (name, templates) = (call.text(1)?, call.text(2)?);
    let name = replace(name.bytes(), call.text_or(3, ".")?.bytes(), call.text_or(4, "/")?.bytes());
    search(&name, templates.bytes()).map_or_else(|it| call.refusal(it), |it| call.string(it))
}

fn search_field(call: &Arguments, name: &[u8], field: &str) -> Reply<Result<Vec<u8>, Vec<u8>>> {
    let templates = call.lua.index(None, call.kept(0).get(), call.string(field)?)?;
    let Str(templates) = templates else { bail!("'package.{field}' must be a string") };
    Ok(search(&replace(name, b".", b"/"), templates.bytes()))
}

fn cannot_load(name: &[u8], file: &[u8], why: &[u8]) -> Fault {
    Fault::joined(&[b"error loading module '", name, b"' from file '", file, b"':\n\t", why])
}

fn search_preload(call: &Arguments) -> Reply {
    let name = call.text(1)?;
    match call.lua.index(None, call.lua.registry.field("_PRELOAD")?, Str(name))? {
        Nil => call.string([b"no field package.preload['", name.bytes(), b"']"].concat()),
        loader => call.results(&[loader, call.string(":preload:")?]),
    }
}

fn search_lua(call: &Arguments) -> Reply {
    let name = call.text(1)?;
    let file = match search_field(call, name.bytes(), "path")? {
        Ok(file) => file,
        Err(tried) => return call.string(tried),
    };
    match load_script(call.lua, Some(&file))? {
        Ok(closure) => call.results(&[Function(closure), call.string(file)?]),
        Err(message) => Err(cannot_load(name.bytes(), &file, &message)),
    }
}

/// `by_root` looks for the library of `a` when `a.b` is required.
fn search_c(call: &Arguments, by_root: bool) -> Reply {
    let name = call.text(1)?;
    let library = if by_root { name.bytes().until(b'.') } else { Some(name.bytes()) };
    let Some(library) = library else { return Ok(Absent) };
    match search_field(call, library, "cpath")? {
        Ok(file) => Err(cannot_load(name.bytes(), &file, NO_C.as_bytes())),
        Err(tried) => call.string(tried),
    }
}

fn require(call: &Arguments) -> Reply {
    let (lua, text) = (call.lua, call.text(1)?);
    let (name, loaded) = (Str(text), Table(lua.loaded));
    let module = lua.index(None, loaded, name)?;
    if module.is_true() {
        return Ok(module);
    }
    let searchers = lua.index(None, call.kept(0).get(), call.string("searchers")?)?;
    let Table(searchers) = searchers else { bail!("'package.searchers' must be a table") };
    let mut message = [b"module '", text.bytes(), b"' not found:"].concat();
    if let Some((_, advice)) = ADVICE.iter().find(|it| it.0.as_bytes() == text.bytes()) {
        message.extend(format!(" it is LuaJIT's; {advice}").bytes());
    }
    for searcher in (1..).map(|index| searchers.get(Int(index))).take_while(|it| !it.is_nil()) {
        let found = lua.call(searcher, &[name])?;
        match (found.nth(0), found.nth(1)) {
            (loader @ Function(_), data) => {
                let module = lua.call(loader, &[name, data])?.nth(0);
                if !module.is_nil() || lua.index(None, loaded, name)?.is_nil() {
                    lua.assign(None, loaded, name, if module.is_nil() { True } else { module })?;
                }
                return Ok(Value::pair(lua.index(None, loaded, name)?, data)?);
            }
            (Str(tried), _) => message.extend([b"\n\t", tried.bytes()].concat()),
            _ => {}
        }
    }
    Err(Fault::message(message))
}
