//! The shim's modules import one way, and only `component/` names wasmtime.

use std::fs;
use std::path::{Path, PathBuf};

const SRC: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// A source file of the library, without its comments.
struct Source {
    /// Relative to `src/`.
    path: PathBuf,
    code: String,
}

impl Source {
    /// The top-level module that the file belongs to.
    fn module(&self) -> &str {
        self.path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
    }

    /// The names that follow a path to the crate's root, such as `a` and `b` in `crate::{a::A, b}`.
    fn imports(&self) -> Vec<&str> {
        let depth = self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"));
        let roots = ["crate::".to_owned(), "super::".repeat(depth)];
        let paths = roots.iter().flat_map(|root| self.code.split(root.as_str()).skip(1));
        paths
            .flat_map(|path| match path.strip_prefix('{') {
                Some(group) => group.split(';').next().unwrap().split(',').map(first_name).collect(),
                None => vec![first_name(path)],
            })
            .collect()
    }
}

fn first_name(path: &str) -> &str {
    path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

fn sources(folder: &Path) -> Vec<Source> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(sources(&path));
        } else if !path.ends_with("src/lib.rs") && !path.ends_with("src/main.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
            found.push(Source { path: path.strip_prefix(SRC).unwrap().to_owned(), code });
        }
    }
    found
}

/// The imports of a module that `lib.rs` declares below the file's own.
fn backward_imports(source: &Source) -> Vec<&str> {
    let declared = include_str!("../host-shim/src/lib.rs").lines().map(|line| line.trim_start_matches("pub "));
    let order: Vec<_> = declared.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let own = order.iter().position(|&module| module == source.module()).unwrap();
    source.imports().into_iter().filter(|import| order[own + 1..].contains(import)).collect()
}

#[test]
fn a_module_imports_only_from_those_declared_above_it() {
    for source in sources(Path::new(SRC)) {
        assert_eq!(backward_imports(&source), [""; 0], "in {}", source.path.display());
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
        assert_eq!(backward_imports(&Source { path: path.into(), code: code.to_owned() }), ["turn"], "in {code}");
    }
}

#[test]
fn only_the_component_module_names_wasmtime() {
    let sources = sources(Path::new(SRC));
    let mut modules: Vec<_> = sources.iter().filter(|it| it.code.contains("wasmtime")).map(Source::module).collect();
    modules.dedup();
    assert_eq!(modules, ["component"]);
}
