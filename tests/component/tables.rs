//! Runs the tables of `tests/cases` against the built component, with mocked imports.

use std::process::Command;

use copilot_harness::component::EMBEDDED;
use serde_json::{Value, json};
use wasmtime::component::{Component, Instance, Linker, Val};
use wasmtime::{Engine, Store};

use super::values::{fits, lift, lower};

/// Each store holds its case.
fn mocked_imports(engine: &Engine) -> wasmtime::Result<Linker<Value>> {
    let mut linker = Linker::<Value>::new(engine);
    linker.instance("wasi:clocks/wall-clock@0.2.0")?.func_new("now", |_, _, _, results| {
        results[0] = Val::Record(vec![("seconds".into(), Val::U64(1_000)), ("nanoseconds".into(), Val::U32(0))]);
        Ok(())
    })?;
    linker.instance("copilot:harness/log@2.0.0")?.func_new("write", |_, _, _, _| Ok(()))?;
    linker.instance("copilot:harness/credentials@2.0.0")?.func_new("fingerprint", |store, _, params, results| {
        let source = lift(&params[0]);
        let name = source["val"].as_str().or(source["tag"].as_str()).unwrap();
        results[0] =
            Val::Option(store.data()["fingerprints"][name].as_str().map(|print| Box::new(Val::String(print.into()))));
        Ok(())
    })?;
    Ok(linker)
}

/// One exported interface of a fresh instance.
struct Interface {
    store: Store<Value>,
    instance: Instance,
    name: String,
}

impl Interface {
    fn call(&mut self, function: &str, receiver: Option<&Val>, args: &[Value]) -> wasmtime::Result<Val> {
        let Self { store, instance, name } = self;
        let interface = instance.get_export_index(&mut *store, None, name);
        let index = instance.get_export_index(&mut *store, interface.as_ref(), function).unwrap();
        let func = instance.get_func(&mut *store, index).unwrap();
        let types: Vec<_> = func.ty(&*store).params().skip(receiver.iter().len()).map(|(_, ty)| ty).collect();
        let args = args.iter().zip(&types).map(|(arg, ty)| lower(arg, ty));
        let mut result = [Val::Bool(false)];
        func.call(store, &receiver.cloned().into_iter().chain(args).collect::<Vec<_>>(), &mut result)?;
        let [result] = result;
        Ok(result)
    }

    /// Plays the shim's part in a script. `tests/cases/scripts.mjs` says how.
    fn play(&mut self, setup: &[Value], script: &Value) -> wasmtime::Result<Value> {
        let turn = self.call("[constructor]turn", None, setup)?;
        let (mut seen, mut answers, mut given) = (Vec::new(), script["answers"].clone(), json!([]));
        let mut later = Some(script["inputs"].clone());
        loop {
            let actions = lift(&self.call("[method]turn.step", Some(&turn), &[json!({ "elapsedMs": 0 }), given])?);
            let actions = actions.as_array().unwrap();
            let is_wrapped = |action: &Value| action["tag"] == "query" || action["tag"] == "show";
            let unwrapped = actions.iter().map(|action| if is_wrapped(action) { &action["val"] } else { action });
            seen.extend(unwrapped.filter(|it| script["watch"].as_array().unwrap().contains(&it["tag"])).cloned());
            given = match actions.last().filter(|action| action["tag"] == "query") {
                Some(query) => {
                    let queue = answers[query["val"]["tag"].as_str().unwrap()].as_array_mut().unwrap();
                    json!([{ "tag": "answer", "val": if queue.len() > 1 { queue.remove(0) } else { queue[0].clone() } }])
                }
                None if let Some(inputs) = later.take() => inputs,
                None => return Ok(seen.into()),
            };
        }
    }
}

fn run(linker: &Linker<Value>, component: &Component, case: &Value) -> wasmtime::Result<Value> {
    let mut store = Store::new(linker.engine(), case.clone());
    let instance = linker.instantiate(&mut store, component)?;
    let (name, function) = case["call"].as_str().unwrap().split_once('.').unwrap();
    let mut interface = Interface { store, instance, name: format!("copilot:harness/{name}@2.0.0") };
    let args = case["args"].as_array().unwrap();
    let result = match function.split_once('.') {
        _ if function == "turn" => return interface.play(&args[..1], &args[1]),
        Some((resource, _)) => {
            let receiver = interface.call(&format!("[constructor]{resource}"), None, &args[..1])?;
            interface.call(&format!("[method]{function}"), Some(&receiver), &args[1..])?
        }
        None => interface.call(function, None, args)?,
    };
    Ok(lift(&result))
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
