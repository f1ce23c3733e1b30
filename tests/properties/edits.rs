//! A guest's edits may meet a document of any shape. None may panic, and each leaves alone what it does not select.

use copilot_harness::component::wit::shaping::{Change, Edit, Separator, Step, Transfer};
use copilot_harness::proxy::Edits;
use proptest::prelude::*;
use serde_json::{Value, json};

fn name() -> impl Strategy<Value = String> {
    prop::sample::select(vec!["type", "text", "items", "properties", "tool_calls", "tool_call_id"])
        .prop_map(str::to_owned)
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(Value::Null), Just(json!(1)), name().prop_map(Value::from)];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((name(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn path() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        name().prop_map(Step::Field),
        Just(Step::Each),
        Just(Step::Last),
        (name(), name()).prop_map(|(field, value)| Step::Having((field, vec![value]))),
        name().prop_map(Step::Holding),
        name().prop_map(Step::Lacking),
    ];
    prop::collection::vec(step, 0..3)
}

fn edit() -> impl Strategy<Value = Edit> {
    let names = || prop::collection::vec(name(), 0..3);
    let change = prop_oneof![
        names().prop_map(Change::Keep),
        names().prop_map(Change::Remove),
        (name(), document()).prop_map(|(name, value)| Change::Assign(json!({ name: value }).to_string())),
        (path(), names()).prop_map(|(source, target)| Change::Transfer(Transfer { source, target })),
        (path(), path()).prop_map(|(after, before)| Change::Separate(Separator { after, before, item: "0".into() })),
        prop::sample::select(vec![Change::AsList, Change::AsText, Change::NameToolResults]),
    ];
    (path(), any::<bool>(), change).prop_map(|(mut at, in_subschemas, change)| {
        at.extend(in_subschemas.then_some(Step::Subschemas));
        Edit { at, change }
    })
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn edits_stay_inside_their_path(mut edits in prop::collection::vec(edit(), 0..6), inside in document()) {
        edits.iter_mut().for_each(|edit| edit.at.insert(0, Step::Field("inside".into())));
        let mut whole = json!({ "inside": inside, "beside": inside });
        Edits::try_from(edits).unwrap().apply(&mut whole).unwrap();
        prop_assert_eq!(&whole["beside"], &inside);
    }
}
