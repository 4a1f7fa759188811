//! Results go to stdout, as text, CSV or JSON Lines. Everything else goes to stderr.

mod draft;
pub mod findings;
mod timecodes;
mod words;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

pub use draft::{Draft, FOR_ALL, FOR_OWNER, save};
use serde_json::Value;
pub use timecodes::{Timecode, Timecodes};
pub use words::{clock, counted, length, printable, short_name, times, titled, utc};

use crate::args::Format;

/// Prints a line on stderr.
pub fn tell(message: impl Display) {
    // With stderr closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}

/// Whether whoever reads the results has seen enough, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// An error with its causes, without gRPC's wrapping.
pub fn describe(error: &anyhow::Error) -> String {
    let word = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<tonic::Status>() {
        Some(status) => status.message().to_owned(),
        None => cause.to_string(),
    };
    let mut causes: Vec<String> = error.chain().map(word).collect();
    causes.dedup();
    causes.join(": ")
}

/// A number with three decimals, which is a millisecond for times.
pub fn rounded(number: impl Into<f64>) -> Value {
    ((number.into() * 1000.0).round() / 1000.0 + 0.0).into()
}

/// A command's results. Rows are for programs and text is for people; the format decides which of them is printed.
pub struct Report {
    format: Format,
    columns: Vec<&'static str>,
    is_beside_work: bool,
}

impl Report {
    /// Prints the header. Once nobody reads any more, printing fails, which ends the command.
    pub fn start(format: Format, columns: &[&'static str]) -> io::Result<Self> {
        Self::start_beside_work(format, columns, false)
    }

    /// With work to do besides printing, the command goes on unread.
    pub fn start_beside_work(format: Format, columns: &[&'static str], has_work: bool) -> io::Result<Self> {
        let report = Self { format, columns: columns.to_vec(), is_beside_work: has_work };
        if format == Format::Csv {
            report.print(&csv_line(columns.iter().map(|&column| column.into()))?)?;
        }
        Ok(report)
    }

    pub fn row(&self, values: impl IntoIterator<Item = Value>) -> io::Result<()> {
        let values = Vec::from_iter(values);
        debug_assert_eq!(values.len(), self.columns.len());
        match self.format {
            Format::Text => Ok(()),
            Format::Csv => self.print(&csv_line(values)?),
            Format::Jsonl => self.print_line(self.columns.iter().copied().zip(values).collect::<Value>()),
        }
    }

    pub fn text(&self, line: impl Display) -> io::Result<()> {
        if self.format == Format::Text { self.print_line(printable(&line.to_string())) } else { Ok(()) }
    }

    fn print_line(&self, line: impl Display) -> io::Result<()> {
        self.print(format!("{line}\n").as_bytes())
    }

    fn print(&self, bytes: &[u8]) -> io::Result<()> {
        match io::stdout().write_all(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && self.is_beside_work => Ok(()),
            printed => printed,
        }
    }
}

fn cell(value: Value) -> Cow<'static, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) if is_formula(&text) => format!("'{text}").into(),
        Value::String(text) => text.into(),
        Value::Array(items) => cell(Vec::from_iter(items.iter().filter_map(Value::as_str)).join("; ").into()),
        other => other.to_string().into(),
    }
}

/// Whether a spreadsheet would run this text.
pub fn is_formula(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@', '\t', '\r'])
}

pub fn csv_line(values: impl IntoIterator<Item = Value>) -> io::Result<Vec<u8>> {
    let mut line = csv::Writer::from_writer(Vec::new());
    line.write_record(values.into_iter().map(|value| cell(value).into_owned()))?;
    line.into_inner().map_err(|error| error.into_error())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_becomes_a_formula_and_numbers_stay_numbers() {
        assert_eq!(
            [cell("=1+1".into()), cell("/a.mp4".into()), cell(rounded(-1.23456)), cell(rounded(-0.0001))],
            ["'=1+1", "/a.mp4", "-1.235", "0.0"]
        );
    }
}
