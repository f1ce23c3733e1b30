//! What a policy is asked and what it answers, in the form that the audit and test cases share.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::protocol::Unit;

/// A function that a policy may export, besides `configure`.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Export {
    Choose,
    Admit,
    Amend,
    Check,
    Rewrite,
    Spent,
    Left,
    #[serde(rename = "top-up")]
    TopUp,
    Describe,
}

impl Export {
    /// Those that a turn asks.
    pub const ALL: [Self; 7] =
        [Self::Choose, Self::Admit, Self::Amend, Self::Check, Self::Rewrite, Self::Spent, Self::Left];
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "export", content = "input", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum Input<'a> {
    Choose {
        #[serde(default)]
        prompt: Cow<'a, str>,
    },
    Admit {
        #[serde(default)]
        prompt: Cow<'a, str>,
        #[serde(default)]
        tools: Cow<'a, [String]>,
    },
    Amend(Call<'a>),
    Check(Call<'a>),
    Rewrite {
        place: Place,
        text: Cow<'a, str>,
    },
    Spent {
        #[serde(default)]
        model: Cow<'a, str>,
        #[serde(default)]
        input_tokens: u64,
        #[serde(default)]
        output_tokens: u64,
        #[serde(default)]
        credits: f64,
    },
    Left {},
    #[serde(rename = "top-up")]
    TopUp {
        unit: Unit,
        amount: f64,
        named: Option<String>,
    },
    Describe {
        named: Cow<'a, str>,
    },
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Call<'a> {
    pub tool: Cow<'a, str>,
    /// JSON.
    #[serde(default = "no_arguments", deserialize_with = "from_value", serialize_with = "as_value")]
    pub arguments: Cow<'a, str>,
}

impl Input<'_> {
    pub fn export(&self) -> Export {
        match self {
            Self::Choose { .. } => Export::Choose,
            Self::Admit { .. } => Export::Admit,
            Self::Amend(_) => Export::Amend,
            Self::Check(_) => Export::Check,
            Self::Rewrite { .. } => Export::Rewrite,
            Self::Spent { .. } => Export::Spent,
            Self::Left {} => Export::Left,
            Self::TopUp { .. } => Export::TopUp,
            Self::Describe { .. } => Export::Describe,
        }
    }
}

fn no_arguments<'a>() -> Cow<'a, str> {
    "{}".into()
}

fn from_value<'a, 'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cow<'a, str>, D::Error> {
    Value::deserialize(deserializer).map(|value| value.to_string().into())
}

fn as_value<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str(json).unwrap_or_else(|_| Value::from(json)).serialize(serializer)
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    System,
    Prompt,
    Recap,
    ToolResult,
    Reply,
    Reasoning,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "lowercase")]
pub enum Outcome {
    /// Also the answer of a policy that does not export the function.
    Allow,
    /// This model takes the turn.
    Route { model: String },
    /// The turn runs without these tools.
    Withhold { tools: Vec<String> },
    /// An error of `choose`, `admit`, `spent` or `left`.
    Refuse { reason: String },
    /// The call is checked and run with this object.
    Amend { arguments: Value },
    /// The call does not run, and the turn goes on.
    Deny { reason: String },
    /// The call runs if a person approves it.
    Ask { reason: String },
    /// The call does not run, and the turn ends.
    Stop { reason: String },
    /// This text takes the place of the one given.
    Rewrite { text: String },
    /// The turn shares these with others.
    Share { allowances: Vec<Allowance> },
    /// An owner's top-up has raised these caps.
    Raise { lines: Vec<String> },
    /// This is what is left under its caps.
    Report { lines: Vec<String> },
    /// The policy trapped, or passed a limit.
    Fault { reason: String },
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub name: String,
    pub unit: Unit,
    pub left: f64,
    pub is_daily: bool,
}

impl Outcome {
    /// Its name in the audit.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Route { .. } => "route",
            Self::Amend { .. } => "amend",
            Self::Withhold { .. } => "withhold",
            Self::Refuse { .. } => "refuse",
            Self::Deny { .. } => "deny",
            Self::Ask { .. } => "ask",
            Self::Stop { .. } => "stop",
            Self::Rewrite { .. } => "rewrite",
            Self::Share { .. } => "share",
            Self::Raise { .. } => "raise",
            Self::Report { .. } => "report",
            Self::Fault { .. } => "fault",
        }
    }
}
