//! How a command speaks to its user, and how it ends.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const NOTE: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DIM: Style = Style::new().dimmed();

#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Misused = 2,
    Interrupted = 130,
}

pub fn fail(message: impl Display, exit: Exit) -> Exit {
    anstream::eprintln!("{BAD}error:{BAD:#} {message}");
    exit
}

pub fn note(message: &str) -> io::Result<()> {
    writeln!(anstream::stderr(), "{DIM}note: {message}{DIM:#}")
}
