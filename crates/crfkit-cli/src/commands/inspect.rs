use std::path::PathBuf;

use clap::Args;
use crfkit::Result;
use serde_json::Value;

use super::Report;

/// Check a model file and show what it holds
#[derive(Args)]
#[command(after_help = "Example:\n  crfkit inspect nyu.crf")]
pub struct Inspect {
    /// A model file of any task
    model: PathBuf,
}

/// One line per value, with the members of an object indented below its name.
fn outline(value: &Value, indent: usize) -> String {
    match value {
        Value::Object(members) => {
            let line = |(name, value): (&String, _)| {
                format!("\n{:indent$}{}:{}", "", name.escape_debug(), outline(value, indent + 2))
            };
            members.iter().map(line).collect()
        }
        Value::Array(rows) if rows.first().is_some_and(Value::is_array) => {
            rows.iter().map(|row| format!("\n{:indent$}{row}", "")).collect()
        }
        Value::String(text) => format!(" {}", text.escape_debug()),
        other => format!(" {other}"),
    }
}

impl Inspect {
    pub fn run(&self) -> Result<Report> {
        let json = crfkit::inspect(&self.model)?;
        Ok(Report { text: outline(&json, 0).trim_start().into(), json })
    }
}
