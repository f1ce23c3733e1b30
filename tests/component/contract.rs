//! The component's imports are the sandbox's claim, and the WIT's version is a promise.

use std::path::Path;

use copilot_harness::component::{EMBEDDED, IMPORTS, Loader};
use copilot_harness::secrets::sha256_hex;
use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

/// Every version of the WIT with the digest of its definitions. Add a line for a new version; never edit one.
const WIT_VERSIONS: &[(&str, &str)] = &[
    ("1.0.0", "25ea6abb60bf636ffb5af3bf8ea84a9261be18812eb7146f34b470cc9e5f2475"),
    ("1.1.0", "d719e9c5b10742b3e2b9f2bd8e148247b71e2f446663f6b2a8735c3526a360f5"),
    ("1.2.0", "110fdcfe1e70dcf15bb884e8812577f5fb0e287a5d123475b73460be73eb39a0"),
    ("1.3.0", "79cafeb74e1122dbb08e0f4be27283469f95662b3993e6041c8bd852e76ef280"),
    ("1.4.0", "dd6d5ff88ef7d0e71d9e2cdf0ce354b159f771f68d640bdc45240eedf14eb911"),
];

/// A loader that leaves the user's compile cache alone.
fn loader() -> anyhow::Result<Loader> {
    Ok(Loader::new(None)?.with_cache_dir(None))
}

#[test]
fn the_component_can_call_a_clock_a_fingerprint_and_a_log_and_nothing_else() -> wasmtime::Result<()> {
    let engine = Engine::default();
    let shape = Component::from_binary(&engine, EMBEDDED)?.component_type();
    let (mut interfaces, mut functions) = (Vec::new(), Vec::new());
    for (interface, item) in shape.imports(&engine) {
        let ComponentItem::ComponentInstance(instance) = item.ty else { panic!("{interface} is not an interface") };
        let callable = instance.exports(&engine).filter(|(_, item)| matches!(item.ty, ComponentItem::ComponentFunc(_)));
        functions.extend(callable.map(|(name, _)| format!("{interface}#{name}")));
        interfaces.extend(interface.split('@').next());
    }
    functions.sort();
    assert_eq!(
        functions,
        [
            "copilot:harness/credentials@1.4.0#fingerprint",
            "copilot:harness/log@1.4.0#write",
            "wasi:clocks/wall-clock@0.2.0#now"
        ]
    );
    let unused: Vec<_> = IMPORTS.iter().filter(|allowed| !interfaces.contains(allowed)).collect();
    assert!(unused.is_empty(), "the loader allows {unused:?}, which the component does not need");
    Ok(())
}

#[test]
fn the_loader_accepts_four_imports_and_refuses_the_rest_of_wasi() -> anyhow::Result<()> {
    let loader = loader()?;
    // This component exports nothing, so it is always refused. The reason shows whether its import was accepted.
    let refusal = |import: &str| {
        let wasm = wat::parse_str(format!(r#"(component (import "{import}" (instance)))"#)).unwrap();
        loader.load(&wasm).err().unwrap().to_string()
    };
    for import in [
        "wasi:clocks/wall-clock@0.2.0",
        "copilot:harness/types@1.0.0",
        "copilot:harness/credentials@1.0.0",
        "copilot:harness/log@1.0.0",
    ] {
        assert_eq!(refusal(import), "it exports nothing of the copilot:harness world", "{import}");
    }
    for import in [
        "wasi:cli/environment@0.2.0",
        "wasi:cli/stdout@0.2.0",
        "wasi:clocks/monotonic-clock@0.2.0",
        "wasi:filesystem/preopens@0.2.0",
        "wasi:http/outgoing-handler@0.2.0",
        "wasi:io/streams@0.2.0",
        "wasi:random/random@0.2.0",
        "wasi:sockets/tcp@0.2.0",
        "copilot:harness/log-files@1.0.0",
        "someone:else/log@1.0.0",
    ] {
        let reason = refusal(import);
        assert!(reason.starts_with(&format!("it imports {import}, and a component may import only")), "{reason}");
    }
    Ok(())
}

#[test]
fn a_component_that_wants_more_or_gives_less_is_refused_with_the_reason() -> anyhow::Result<()> {
    let exporting = |name: &str| format!(r#"(instance $empty) (export "{name}" (instance $empty))"#);
    let ours = exporting("copilot:harness/turn@1.0.0");
    let loader = loader()?;
    for (body, reason) in [
        (format!(r#"(import "wasi:sockets/tcp@0.2.0" (instance)) {ours}"#), "it imports wasi:sockets/tcp@0.2.0"),
        (
            format!(r#"(import "copilot:harness/credentials@1.0.0" (instance (export "reveal" (func)))) {ours}"#),
            "reveal",
        ),
        (exporting("copilot:harness/turn@2.0.0"), "built for WIT version 2.0.0, and this shim runs 1.x"),
        (exporting("someone:else/turn@1.0.0"), "exports nothing of the copilot:harness world"),
        (ours.clone(), "does not fit the copilot:harness world"),
    ] {
        let refusal = loader.load(&wat::parse_str(format!("(component {body})"))?).err().expect(reason);
        assert!(format!("{refusal:#}").contains(reason), "{refusal:#}");
    }
    Ok(())
}

#[test]
fn an_edit_of_the_wit_comes_with_a_new_version() -> anyhow::Result<()> {
    let wit = Path::new(env!("CARGO_MANIFEST_DIR")).join("../wit");
    let entries = wit.read_dir()?.chain(wit.join("deps").read_dir()?);
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.sort();
    let text = files.iter().map(std::fs::read_to_string).collect::<Result<String, _>>()?;
    let definitions: Vec<_> =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
    let version =
        definitions.iter().find_map(|line| line.strip_prefix("package copilot:harness@")?.strip_suffix(';')).unwrap();

    let recorded = WIT_VERSIONS.iter().find(|(recorded, _)| *recorded == version).map(|(_, digest)| *digest);
    assert_eq!(
        recorded,
        Some(sha256_hex(definitions.join("\n")).as_str()),
        "bump the version in wit/world.wit, and add it to WIT_VERSIONS"
    );
    Ok(())
}
