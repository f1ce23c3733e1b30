//! The WebAssembly component that makes the decisions: loading it, calling it and swapping it. `policy` does the same for
//! the second kind of component.

mod cache;
mod engine;
mod exports;
mod file;
mod images;
mod instance;
mod loader;
pub(crate) mod policy;
mod provider;
mod slot;
mod smoke;

pub(crate) use self::engine::{MAX_LOG_LINES, escape_invisible, in_background, one_line};
pub(crate) use self::file::{FileWatcher, Pin};
pub(crate) use self::images::{Images, without_image_data};
pub(crate) use self::instance::{Component, Guest};
pub use self::loader::{EMBEDDED, IMPORTS, Loader};
pub(crate) use self::provider::{Translator, Translators, translators};
pub(crate) use self::slot::Slot;
