//! Builds the guest and the stock policies, and wraps them as the components that the shim embeds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wit_component::ComponentEncoder;

const TARGET: &str = "wasm32-unknown-unknown";
const PACKAGES: [&str; 5] = ["copilot-guest", "policy-budget", "policy-redact", "policy-rules", "policy-tools"];

fn main() -> Result<()> {
    for input in ["../guest/src", "../guest/Cargo.toml", "../policies", "../wit", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    require_target()?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    // The outer build holds the lock on its own target folder. `./dev` names another, which clippy and the build share.
    let target_dir = env::var_os("COPILOT_GUEST_TARGET_DIR").map_or_else(|| out.join("guest"), PathBuf::from);
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--profile", "guest", "--target", TARGET, "--target-dir"])
        .arg(&target_dir)
        .args(PACKAGES.map(|package| format!("--package={package}")))
        .env("CARGO_ENCODED_RUSTFLAGS", path_remappings())
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the components did not build");

    for package in PACKAGES {
        let file = format!("{}.wasm", package.replace('-', "_"));
        let module = fs::read(target_dir.join(TARGET).join("guest").join(&file))?;
        fs::write(out.join(file), ComponentEncoder::default().module(&module)?.validate(true).encode()?)?;
    }
    Ok(())
}

/// The only flags of the native build that suit WebAssembly too.
fn path_remappings() -> String {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    flags.split('\x1f').filter(|flag| flag.starts_with("--remap-path-prefix=")).collect::<Vec<_>>().join("\x1f")
}

fn require_target() -> Result<()> {
    let libdir = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8_lossy(&libdir.stdout).trim()).is_dir(),
        "this Rust toolchain cannot build WebAssembly; run `rustup target add {TARGET}`, \
         or use `./dev build`, which sets up a toolchain that can"
    );
    Ok(())
}
