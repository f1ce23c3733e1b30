//! Logs on stderr: JSON lines for a host, plain lines for a person.

use std::io::{self, IsTerminal};

use serde_json::{Map, Value};
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormattedFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::component::escape_invisible;
use crate::environment::Environment;

pub fn start(environment: &Environment, serving: bool) {
    // A command prints its own errors, so it logs nothing unless asked.
    let default = if serving { LevelFilter::INFO } else { LevelFilter::OFF };
    let level = environment.get("COPILOT_HARNESS_LOG").and_then(|level| level.parse().ok()).unwrap_or(default);
    // Only this crate logs, because a library's debug lines can hold a URL or a header.
    let registry = tracing_subscriber::registry().with(Targets::new().with_target("copilot_harness", level));
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    if serving && !io::stderr().is_terminal() {
        registry.with(layer.fmt_fields(JsonFields::new()).event_format(FlatJson)).init();
    } else {
        let has_colour = io::stderr().is_terminal() && environment.get("NO_COLOR").is_none();
        registry.with(layer.with_target(false).with_ansi(has_colour)).init();
    }
}

/// The level, the spans' fields and the message in one flat object.
struct FlatJson;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for FlatJson {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let mut line = Map::from_iter([("level".to_owned(), event.metadata().level().as_str().to_lowercase().into())]);
        for span in context.event_scope().into_iter().flatten() {
            let fields = span
                .extensions()
                .get::<FormattedFields<JsonFields>>()
                .and_then(|fields| serde_json::from_str::<Map<_, _>>(fields).ok());
            line.extend(fields.unwrap_or_default());
        }
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            drop(line.insert(field.name().to_owned(), escape_invisible(&format!("{value:?}")).into()))
        });
        writeln!(writer, "{}", Value::Object(line))
    }
}
