//! A place in Python source.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::file_name;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// As recorded, on the machine that made the dump.
    #[serde(alias = "filename")]
    pub file: Arc<str>,
    #[serde(alias = "lineno")]
    pub line: u32,
    #[serde(default, alias = "name", skip_serializing_if = "Option::is_none")]
    pub function: Option<Arc<str>>,
    /// The line's text when the dump was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Arc<str>>,
}

const TORCH_FOLDERS: [&str; 9] =
    ["nn/", "fx/", "autograd/", "export/", "utils/", "distributed/", "jit/", "functional.py", "_"];

impl Frame {
    /// `model.py:14`
    pub fn short_place(&self) -> String {
        format!("{}:{}", file_name(&self.file), self.line)
    }

    /// Whether this is generated code, such as `<eval_with_key>.7`.
    pub fn is_generated(&self) -> bool {
        self.file.starts_with('<') && !self.file.starts_with("<ipython") && &*self.file != "<stdin>"
    }

    /// Whether this is torch's own code, installed or in a checkout.
    pub fn is_torch(&self) -> bool {
        let file = &*self.file;
        file.match_indices("torch").any(|(at, _)| {
            let rest = file[at + "torch".len()..].strip_prefix(['/', '\\']);
            let starts_part = at == 0 || file[..at].ends_with(['/', '\\']);
            starts_part
                && rest.is_some_and(|rest| TORCH_FOLDERS.iter().any(|f| rest.starts_with(f.trim_end_matches('/'))))
        })
    }

    fn is_installed(&self) -> bool {
        ["site-packages", "dist-packages", "/lib/python"].iter().any(|folder| self.file.contains(folder))
    }

    pub fn is_users(&self) -> bool {
        !self.is_generated() && !self.is_installed() && !self.is_torch()
    }
}

/// The frame to show first: the user's innermost, else a library's, else torch's, else the innermost.
pub fn user_frame(stack: &[Frame]) -> Option<usize> {
    if stack.len() <= 1 {
        return stack.len().checked_sub(1);
    }
    (stack.iter().rposition(Frame::is_users))
        .or_else(|| stack.iter().rposition(|frame| !frame.is_generated() && !frame.is_torch()))
        .or_else(|| stack.iter().rposition(|frame| !frame.is_generated()))
        .or(Some(stack.len() - 1))
}
