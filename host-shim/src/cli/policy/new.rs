//! `policy new`: writes a project that needs nothing of this one.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use crate::cli::output::Exit;

macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("../../../templates/", $path))
    };
}

const COMMON_FILES: [(&str, &str); 3] = [
    ("cases.jsonl", template!("cases.jsonl")),
    ("wit/world.wit", template!("world.wit")),
    ("wit/deps/policy.wit", include_str!("../../../../wit/policy/policy.wit")),
];

#[derive(Args)]
pub struct New {
    /// The folder to create. Its name becomes the policy's
    name: PathBuf,
    /// The project's language
    #[arg(long, ignore_case = true, default_value = "js")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    #[value(alias = "javascript")]
    Js,
    Rust,
}

struct Template {
    /// The path and the text of the rules.
    source: (&'static str, &'static str),
    other_files: &'static [(&'static str, &'static str)],
    ignored: &'static str,
    build: &'static [&'static str],
}

impl Language {
    fn template(self) -> Template {
        match self {
            Self::Js => Template {
                source: ("policy.js", template!("js/policy.js")),
                other_files: &[("package.json", template!("js/package.json")), ("check.js", template!("js/check.js"))],
                ignored: "/node_modules/\n/NAME.wasm\n",
                build: &["npm install", "npm run build"],
            },
            Self::Rust => Template {
                source: ("src/lib.rs", template!("rust/src/lib.rs")),
                other_files: &[("Cargo.toml", template!("rust/Cargo.toml"))],
                ignored: "/target/\n/NAME.wasm\n",
                build: &[
                    "rustup target add wasm32-unknown-unknown",
                    "cargo build --release --target wasm32-unknown-unknown",
                    "npx @bytecodealliance/jco new target/wasm32-unknown-unknown/release/policy.wasm -o NAME.wasm",
                ],
            },
        }
    }
}

impl New {
    pub fn execute(self) -> Result<Exit> {
        let folder = &self.name;
        // The name goes into a manifest and a command line.
        let is_plain = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let name = folder.file_name().and_then(|name| name.to_str()).filter(is_plain);
        let name = name.context("a policy's name begins with a letter, and has only letters, digits, - and _")?;
        let is_free = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} exists already", folder.display());

        let Template { source, other_files, ignored, build } = self.lang.template();
        let readme = template!("README.md").replace("SOURCE", source.0).replace("BUILD", &build.join("\n"));
        let own = [source, (".gitignore", ignored), ("README.md", &readme)];
        for &(path, text) in COMMON_FILES.iter().chain(other_files).chain(&own) {
            let path = folder.join(path);
            let written = fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text.replace("NAME", name)));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }

        let mut out = io::stdout();
        let (folder, rules) = (folder.display(), source.0);
        writeln!(out, "Wrote {folder}. The rules are in {rules}. In that folder, build and test it:\n")?;
        for command in build.iter().chain(&["openclaw copilot policy test NAME.wasm cases.jsonl"]) {
            writeln!(out, "  {}", command.replace("NAME", name))?;
        }
        Ok(Exit::Success)
    }
}
