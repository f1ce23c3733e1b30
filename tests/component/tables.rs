//! Runs the tables of `tests/cases` against the built component, with mocked imports.

use std::process::Command;

use copilot_harness::component::EMBEDDED;
use serde_json::Value;
use wasmtime::component::{Component, Linker, Val};
use wasmtime::{Engine, Store};

use super::values::{fits, lift, lower};

/// Each store holds its case.
fn mocked_imports(engine: &Engine) -> wasmtime::Result<Linker<Value>> {
    let mut linker = Linker::<Value>::new(engine);
    linker.instance("wasi:clocks/wall-clock@0.2.0")?.func_new("now", |_, _, _, results| {
        results[0] = Val::Record(vec![("seconds".into(), Val::U64(1_000)), ("nanoseconds".into(), Val::U32(0))]);
        Ok(())
    })?;
    linker.instance("copilot:harness/log@1.4.0")?.func_new("write", |_, _, _, _| Ok(()))?;
    linker.instance("copilot:harness/credentials@1.4.0")?.func_new("fingerprint", |store, _, params, results| {
        let source = lift(&params[0]);
        let name = source["val"].as_str().or(source["tag"].as_str()).unwrap();
        results[0] =
            Val::Option(store.data()["fingerprints"][name].as_str().map(|print| Box::new(Val::String(print.into()))));
        Ok(())
    })?;
    Ok(linker)
}

fn run(linker: &Linker<Value>, component: &Component, case: &Value) -> wasmtime::Result<Value> {
    let mut store = Store::new(linker.engine(), case.clone());
    let instance = linker.instantiate(&mut store, component)?;
    let (interface, function) = case["call"].as_str().unwrap().split_once('.').unwrap();
    let interface = component.get_export_index(None, format!("copilot:harness/{interface}@1.4.0"));
    let mut call = |name: &str, receiver: Option<Val>, args: &[Value]| {
        let func =
            instance.get_func(&mut store, component.get_export_index(interface.as_ref(), name).unwrap()).unwrap();
        let types: Vec<_> = func.ty(&store).params().skip(receiver.iter().len()).map(|(_, ty)| ty).collect();
        let params: Vec<_> =
            receiver.into_iter().chain(args.iter().zip(&types).map(|(arg, ty)| lower(arg, ty))).collect();
        let mut result = [Val::Bool(false)];
        func.call(&mut store, &params, &mut result).map(|()| result[0].clone())
    };
    let args = case["args"].as_array().unwrap();
    Ok(lift(&match function {
        "step" => {
            let machine = call("[constructor]machine", None, &args[..1])?;
            call("[method]machine.step", Some(machine), &args[1..])?
        }
        _ => call(function, None, args)?,
    }))
}

#[test]
fn the_built_component_passes_every_case_in_wasmtime() -> wasmtime::Result<()> {
    // Node prints the tables, so the identity hashes in them are JavaScript's own.
    let printed = Command::new("node").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cases/all.mjs")).output()?;
    assert!(printed.status.success(), "{}", String::from_utf8_lossy(&printed.stderr));
    let cases: Vec<Value> = serde_json::from_slice(&printed.stdout)?;
    assert!(cases.len() > 100);

    let engine = Engine::default();
    let (component, linker) = (Component::from_binary(&engine, EMBEDDED)?, mocked_imports(&engine)?);
    let mut failures = Vec::new();
    for case in &cases {
        let actual = run(&linker, &component, case)?;
        if !fits(&actual, &case["expect"]) {
            failures
                .push(format!("{} {}\n  expected {}\n  found    {actual}", case["call"], case["name"], case["expect"]));
        }
    }
    assert!(failures.is_empty(), "{} of {} cases failed:\n{}", failures.len(), cases.len(), failures.join("\n"));
    Ok(())
}
