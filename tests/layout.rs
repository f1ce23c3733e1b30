//! No file imports itself by way of others, the shim's modules import one way, and only `component/` names wasmtime.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The segments of a path. A file goes by that of its module, so `lib.rs` has none.
type Name = Vec<String>;

/// A crate's files, without their comments.
struct Crate(BTreeMap<Name, Source>);

struct Source {
    code: String,
    paths: Vec<Name>,
    defined: BTreeSet<String>,
}

impl Crate {
    fn read(src: &Path) -> Self {
        let (mut folders, mut files) = (vec![src.to_owned()], Vec::new());
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let name = path.strip_prefix(src).unwrap().to_str().unwrap().replace('\\', "/");
                if path.is_dir() {
                    folders.push(path);
                } else if name != "main.rs" {
                    files.push((name, fs::read_to_string(path).unwrap()));
                }
            }
        }
        Self::new(files.iter().map(|(name, text)| (name.as_str(), text.as_str())))
    }

    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let parse = |(file, text): (&str, &str)| {
            let module = file.trim_end_matches(".rs").split('/').filter(|part| !["mod", "lib"].contains(part));
            let code: String = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
            (module.map(str::to_owned).collect(), Source::new(code))
        };
        Self(files.into_iter().map(parse).collect())
    }

    /// The file that defines what `path` means in `file`, through any re-export. For another crate's it is `file`.
    fn definer(&self, file: &[String], path: &[String]) -> Name {
        let Some((name, rest)) = path.split_first() else { return file.to_vec() };
        let next = match name.as_str() {
            "crate" => Some(Vec::new()),
            "self" => Some(file.to_vec()),
            "super" => Some(file[..file.len() - 1].to_vec()),
            _ => self.child(file, name).or_else(|| self.origin(file, name)),
        };
        next.map_or(file.to_vec(), |next| self.definer(&next, rest))
    }

    /// The other file from which `file` takes `name`.
    fn origin(&self, file: &[String], name: &str) -> Option<Name> {
        let source = self.0.get(file).filter(|source| !source.defined.contains(name))?;
        let leads_out = |first: &str| matches!(first, "crate" | "super") || self.child(file, first).is_some();
        let mut paths = source.paths.iter().filter(|path| leads_out(&path[usize::from(path[0] == "self")]));
        paths.find_map(|path| match path.split_last()? {
            (last, module) if last == "*" => {
                Some(self.definer(file, module)).filter(|it| self.0[it].defined.contains(name))
            }
            (last, _) => (last == name).then(|| self.definer(file, path)),
        })
    }

    fn child(&self, file: &[String], name: &str) -> Option<Name> {
        Some([file, &[name.to_owned()]].concat()).filter(|child| self.0.contains_key(child))
    }

    fn imports(&self, file: &Name) -> BTreeSet<Name> {
        self.0[file].paths.iter().map(|path| self.definer(file, path)).filter(|other| other != file).collect()
    }

    /// The imports, as `a -> b`, that lie on a circle.
    fn circles(&self) -> Vec<String> {
        let imports: BTreeMap<_, _> = self.0.keys().map(|file| (file, self.imports(file))).collect();
        let leads = |from, to| {
            let (mut open, mut seen) = (vec![from], BTreeSet::new());
            while let Some(file) = open.pop() {
                open.extend(imports[file].iter().filter(|&next| seen.insert(next)));
            }
            seen.contains(to)
        };
        let all = imports.iter().flat_map(|(&file, others)| others.iter().map(move |other| (file, other)));
        all.filter(|&(a, b)| leads(b, a)).map(|(a, b)| format!("{} -> {}", a.join("/"), b.join("/"))).collect()
    }

    /// The modules that `file` imports, though `lib.rs` declares them below its own.
    fn backward_imports(&self, file: &Name) -> Vec<&str> {
        let declared = include_str!("../host-shim/src/lib.rs").lines().map(|line| line.trim_start_matches("pub "));
        let order = declared.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
        let later: Vec<_> = order.skip_while(|&module| module != file[0]).skip(1).collect();
        let from_root = self.0[file].paths.iter().filter_map(|path| match path[0].as_str() {
            "crate" => path.get(1),
            _ => path.get(file.len()).filter(|_| path[..file.len()].iter().all(|part| part == "super")),
        });
        from_root.map(String::as_str).filter(|module| later.contains(module)).collect()
    }
}

impl Source {
    fn new(code: String) -> Self {
        let words: Vec<_> = code.split(|c| !is_word(c)).collect();
        let kinds = ["struct", "enum", "trait", "type", "fn", "const", "static"];
        let defined = words.windows(2).filter(|pair| kinds.contains(&pair[0])).map(|pair| pair[1].to_owned()).collect();
        // In inline tests, `super` is the file itself.
        let (own, tests) = code.split_once("mod tests {").unwrap_or((&code, ""));
        let tests = tests.replace("super::", "self::").replace("self::self::", "super::");
        Self { paths: [paths(own), paths(&tests)].concat(), defined, code }
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '*'
}

/// Every path of several segments, with a group such as `a::{b, c::D}` spelled out.
fn paths(code: &str) -> Vec<Name> {
    let (mut found, mut groups, mut path) = (Vec::new(), Vec::<Name>::new(), Name::new());
    let without_aliases: String =
        format!(" {code}").split(" as ").map(|rest| rest.trim_start_matches(is_word)).collect();
    for piece in without_aliases.split_inclusive(|c| !is_word(c)) {
        let word = piece.trim_end_matches(|c| !is_word(c));
        path.extend((!word.is_empty()).then(|| word.to_owned()));
        match &piece[word.len()..] {
            ":" => {}
            "{" if word.is_empty() && !path.is_empty() => {
                groups.push([groups.last().cloned().unwrap_or_default(), std::mem::take(&mut path)].concat());
            }
            end => {
                if !path.is_empty() {
                    found.push([groups.last().cloned().unwrap_or_default(), std::mem::take(&mut path)].concat());
                }
                groups.pop_if(|_| end == "}");
            }
        }
    }
    found.iter_mut().for_each(|path| drop(path.pop_if(|last| last == "self")));
    found.retain(|path| path.len() > 1);
    found
}

fn shim() -> Crate {
    Crate::read(&Path::new(ROOT).join("host-shim/src"))
}

#[test]
fn no_files_import_each_other() {
    let root = Path::new(ROOT);
    let policies = fs::read_dir(root.join("policies")).unwrap().map(|entry| entry.unwrap().path());
    let crates = policies.chain([root.join("guest"), root.join("host-shim")]).filter(|path| path.is_dir());
    let circles: Vec<_> = crates.flat_map(|path| Crate::read(&path.join("src")).circles()).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let circles =
        |parent, a, b| Crate::new([("lib.rs", ""), ("m/mod.rs", parent), ("m/a.rs", a), ("m/b.rs", b)]).circles();
    let (a, siblings) = ("use super::b::B; pub struct A;", ["m/a -> m/b", "m/b -> m/a"]);
    assert_eq!(circles("", a, "fn f() { crate::m::a::A::new() }"), siblings);
    assert_eq!(circles("pub use self::a::A;", a, "use crate::{m::{A as Alias}};"), siblings);
    assert_eq!(circles("pub use self::a::*;", a, "use crate::m::A;"), siblings);
    assert_eq!(circles("struct M; fn f() { a::f() }", "use super::M;", ""), ["m -> m/a", "m/a -> m"]);
    assert_eq!(circles("pub use self::{a::A, b::B};", "use super::B;", ""), [""; 0]);
}

#[test]
fn a_module_imports_only_from_those_declared_above_it() {
    let shim = shim();
    for file in shim.0.keys().filter(|file| !file.is_empty()) {
        assert_eq!(shim.backward_imports(file), [""; 0], "in {file:?}");
    }
}

#[test]
fn a_backward_import_is_found_however_it_is_written() {
    for (path, code) in [
        ("store/lock.rs", "use crate::turn::Services;"),
        ("store/lock.rs", "use crate::{\n    json::{parse, depth},\n    turn,\n};"),
        ("store/lock.rs", "fn f() { super::super::turn::run() }"),
        ("store/mod.rs", "use super::turn;"),
        ("config.rs", "use super::turn;"),
    ] {
        let alone = Crate::new([(path, code)]);
        assert_eq!(alone.backward_imports(alone.0.keys().next().unwrap()), ["turn"], "in {code}");
    }
}

#[test]
fn only_the_component_module_names_wasmtime() {
    let shim = shim();
    let naming = shim.0.iter().filter(|(_, source)| source.code.contains("wasmtime"));
    assert_eq!(naming.map(|(file, _)| file[0].as_str()).collect::<BTreeSet<_>>(), ["component"].into());
}
