//! A call, driven through its interface. What it does to the real runtime's calls is tested in `tests/runtime`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Call, GuestCall, Request, Setup};
use crate::admission::{Dialect, byok};
use crate::types::{Endpoint, ErrorCode, Model, ModelOptions};

const APIS: [&str; 3] = ["openai-completions", "openai-responses", "anthropic-messages"];

fn setup(api: &str, compat: &Value) -> Setup {
    let endpoint = Endpoint {
        origin: "https://a.example".into(),
        path: "/v1".into(),
        api_version: None,
        extras_fingerprint: "x".into(),
    };
    let model = Model {
        provider: "acme".into(),
        id: "m".into(),
        owned: false,
        api: Some(api.into()),
        endpoint: Some(endpoint),
        bearer: false,
        context_window: Some(10_000),
        context_tokens: None,
        max_tokens: Some(9_000),
        max_tokens_field: None,
        reasoning: Some(true),
    };
    let options = ModelOptions {
        compat: Some(compat.to_string()),
        params: None,
        thinking_level_map: None,
        request_fields: None,
        timeout_ms: None,
        has_local_service: false,
        think_level: Some("low".into()),
        reasoning_effort: None,
        session_id: "chat".into(),
        stops_at_output_limit: true,
    };
    let route = byok::locate(&model).unwrap();
    Setup { model, route, options, tools: vec!["read".into()], is_compaction: false, nonce: "n".into() }
}

fn request(body: &Value) -> Request {
    Request { headers: Vec::new(), body: body.to_string() }
}

fn sent(setup: Setup, body: &Value, held_bytes: u64) -> Value {
    Call::new(setup).request(request(body), held_bytes).unwrap().body.parse().unwrap()
}

#[test]
fn a_chats_id_stays_text_in_a_header() {
    let mut setup = setup("anthropic-messages", &json!({ "sendSessionAffinityHeaders": true }));
    setup.options.session_id = "a\r\nb: é".into();
    let headers = Call::new(setup).request(request(&json!({})), 0).unwrap().headers;
    assert_eq!(headers, [("x-session-affinity".into(), "a__b:__".into())]);
}

#[test]
fn options_of_the_wrong_type_or_that_are_not_json_count_as_absent() {
    let mut odd = setup(APIS[0], &json!(3));
    odd.options.params = Some("{".into());
    assert_eq!(sent(odd, &json!({}), 0), sent(setup(APIS[0], &Value::Null), &json!({}), 0));
}

#[test]
fn a_request_that_is_not_json_is_the_runtimes_error() {
    let call = Call::new(setup(APIS[0], &Value::Null));
    assert_eq!(
        call.request(Request { headers: Vec::new(), body: "{".into() }, 0).unwrap_err().code,
        ErrorCode::RuntimeError
    );
}

#[test]
fn the_output_limit_leaves_room_for_the_strings_that_stayed_in_the_proxy() {
    let limit = |held_bytes| sent(setup(APIS[0], &Value::Null), &json!({}), held_bytes)["max_tokens"].as_u64().unwrap();
    assert_eq!((limit(0), limit(6_000) - limit(9_000), limit(1 << 20)), (9_000, 1_000, 5_000));
}

#[test]
fn an_error_event_breaks_the_call_off_only_in_responses() {
    for setup in APIS.map(|api| setup(api, &Value::Null)) {
        let is_responses = setup.route.dialect == Dialect::Responses;
        let output = Call::new(setup).events("data: {\"error\":\"no\"}\n\n".into());
        assert_eq!(output.err(), is_responses.then(|| "no".to_owned()));
    }
}

#[test]
fn an_errors_message_loses_all_past_64_kib() {
    let (call, longest) = (Call::new(setup(APIS[0], &Value::Null)), "x".repeat(64 << 10));
    assert!(call.error(401, longest.clone()) == longest);
    assert!(call.error(401, format!("{longest}y")) == longest);
}

#[test]
fn written_calls_are_found_only_in_a_reply_that_is_nothing_else() {
    let dsml = r#"<|DSML|tool_calls><|DSML|invoke name="read"><|DSML|parameter name="a" string="false">[1]</|DSML|parameter></|DSML|invoke></|DSML|tool_calls>"#;
    for (text, arguments) in [
        ("[read]\n{\"a\":1}\n[/read]\n[tool:read] {}", &[r#"{"a":1}"#, "{}"][..]),
        (r#"analysis to=read code {"a":"}"}"#, &[r#"{"a":"}"}"#]),
        ("[tool:read]<parameter=a>\n1\n</parameter>", &[r#"{"a":"1"}"#]),
        (dsml, &[r#"{"a":[1]}"#]),
        ("[read]\n{\"a\":1}", &[]),
        ("[tool:read] {} and more", &[]),
        ("[tool:read] {}\n[tool:exec] {}", &[]),
        ("<think>[tool:read] {}</think>", &[]),
    ] {
        let call = Call::new(setup(APIS[0], &Value::Null));
        call.request(request(&json!({ "stream": true, "tools": [{}] })), 0).unwrap();
        let reply = json!({ "choices": [{ "message": { "content": text }, "finish_reason": "stop" }] });
        let stream = call.answer(reply.to_string()).unwrap().body;
        let chunks = stream.lines().filter_map(|line| line.strip_prefix("data: ")?.parse::<Value>().ok());
        let found: Vec<_> =
            chunks.filter_map(|chunk| chunk.pointer("/choices/0/delta/tool_calls/0/function").cloned()).collect();
        let wanted: Vec<_> = arguments.iter().map(|it| json!({ "name": "read", "arguments": it })).collect();
        assert_eq!(found, wanted, "{text}");
    }
}

/// JSON of any shape, made of the words that the dialects look for.
fn document() -> impl Strategy<Value = Value> {
    const WORDS: &str = "messages input system instructions thinking role assistant user content type text tool_calls \
        function tool_call_id reasoning_content choices delta message finish_reason usage response item error";
    let word = || prop::sample::select(WORDS.split(' ').collect::<Vec<_>>());
    let leaf = prop_oneof![Just(Value::Null), Just(json!(1)), word().prop_map(Value::from)];
    leaf.prop_recursive(5, 128, 8, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((word(), inner), 0..12).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::with_cases(1_000) })]

    #[test]
    fn no_shape_of_request_or_answer_makes_a_call_panic(body in document(), answer in document(), on in any::<bool>()) {
        let compat = json!({
            "requiresThinkingAsText": on, "requiresToolResultName": on, "requiresAssistantAfterToolResult": on,
            "requiresStringContent": on, "supportsInstructions": on, "cacheControlFormat": "anthropic",
        });
        for call in APIS.map(|api| Call::new(setup(api, &compat))) {
            _ = (call.request(request(&body), 0), call.events(format!("data: {answer}\n\n")));
            _ = (call.answer(answer.to_string()), call.error(400, answer.to_string()));
        }
    }
}
