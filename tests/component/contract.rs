//! The component's imports are the sandbox's claim, and the WIT's version is a promise.

use std::path::Path;

use copilot_harness::component::{EMBEDDED, IMPORTS, Loader};
use copilot_harness::secrets::sha256_hex;
use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

/// The WIT's version, and the digest of its definitions.
const WIT: (&str, &str) = ("2.0.0", "db3bdd8c1a4b3bed239f585ca0a3c08899acadccf6efc751bdade81d9400433e");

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
            "copilot:harness/credentials@2.0.0#fingerprint",
            "copilot:harness/log@2.0.0#write",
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
        "copilot:harness/types@2.0.0",
        "copilot:harness/credentials@2.0.0",
        "copilot:harness/log@2.0.0",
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
        "copilot:harness/log-files@2.0.0",
        "someone:else/log@2.0.0",
    ] {
        let reason = refusal(import);
        assert!(reason.starts_with(&format!("it imports {import}, and a component may import only")), "{reason}");
    }
    Ok(())
}

#[test]
fn a_component_that_wants_more_or_gives_less_is_refused_with_the_reason() -> anyhow::Result<()> {
    let exporting = |name: &str| format!(r#"(instance $empty) (export "{name}" (instance $empty))"#);
    let ours = exporting("copilot:harness/chat@2.0.0");
    let loader = loader()?;
    for (body, reason) in [
        (format!(r#"(import "wasi:sockets/tcp@0.2.0" (instance)) {ours}"#), "it imports wasi:sockets/tcp@0.2.0"),
        (
            format!(r#"(import "copilot:harness/credentials@2.0.0" (instance (export "reveal" (func)))) {ours}"#),
            "reveal",
        ),
        (exporting("copilot:harness/chat@2.1.0"), "built for copilot:harness@2.1.0, and this shim runs 2.0.0"),
        (exporting("someone:else/chat@2.0.0"), "exports nothing of the copilot:harness world"),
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

    let digest = sha256_hex(definitions.join("\n"));
    assert_eq!((version, digest.as_str()), WIT, "once a version is released, any edit needs a new one");
    Ok(())
}
