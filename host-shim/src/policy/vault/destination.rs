//! Where a call's text goes, as far as OpenClaw's tools and the names of arguments tell.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::environment::absolute;

const FILE_TOOLS: [&str; 4] = ["read", "ls", "write", "edit"];
const PATCH_TOOL: &str = "apply_patch";
/// These show their text to the chat's own reader.
const REPLY_TOOLS: [&str; 4] = ["ask_user", "progress_card", "heartbeat_respond", "sessions_yield"];
const PATH_FIELDS: [&str; 3] = ["path", "file_path", "filePath"];
const PATCH_HEADINGS: [&str; 3] = ["*** Add File:", "*** Update File:", "*** Move to:"];

pub enum Destination {
    Reader,
    /// None if the call does not say which.
    File(Option<PathBuf>),
    /// A patch names each file in a line of its own, and begins the others with a sign.
    Patch(Option<PathBuf>),
    Elsewhere,
}

impl Destination {
    pub fn of(tool: &str, arguments: &Value, workspace: &Path) -> Self {
        let mut paths = PATH_FIELDS.iter().filter_map(|field| arguments[field].as_str());
        match tool {
            _ if FILE_TOOLS.contains(&tool) => Self::File(
                paths
                    .next()
                    .filter(|&first| paths.all(|other| other == first))
                    .and_then(|path| resolve(path, workspace)),
            ),
            PATCH_TOOL => Self::Patch(None),
            _ if REPLY_TOOLS.contains(&tool) => Self::Reader,
            _ => Self::Elsewhere,
        }
    }

    /// Takes the next line of an argument. Gives the file that it is for, and the line as that file would have it.
    pub fn follow<'l>(&mut self, line: &'l str, workspace: &Path) -> Option<(&Path, &'l str)> {
        match self {
            Self::File(file) => Some((file.as_deref()?, line)),
            Self::Patch(file) => {
                if let Some(path) = PATCH_HEADINGS.iter().find_map(|heading| line.trim_start().strip_prefix(heading)) {
                    // An indented one may as well be a line of the file before.
                    *file = resolve(path, workspace).filter(|_| line.starts_with('*'));
                }
                Some((file.as_deref()?, line.strip_prefix(['+', '-']).unwrap_or(line)))
            }
            Self::Reader | Self::Elsewhere => None,
        }
    }
}

/// OpenClaw gives `@` and `file:` a meaning of their own, so such a path is not known.
fn resolve(path: &str, workspace: &Path) -> Option<PathBuf> {
    let path = Some(path.trim()).filter(|path| !path.starts_with('@') && !path.starts_with("file:"))?;
    let whole = if path.starts_with('~') { absolute(path) } else { workspace.join(path) };
    Some(whole.components().fold(PathBuf::new(), |mut resolved, part| {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
        resolved
    }))
}
