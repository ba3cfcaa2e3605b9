//! A Python file's lines, and the function around one of them.

use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::input::limits;
use crate::os;
use crate::text::python;

pub struct SourceFile {
    /// Absent for text that a dump holds.
    pub path: Option<PathBuf>,
    pub text: Arc<str>,
    line_starts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// `Norm.forward`
    pub name: String,
    pub lines: RangeInclusive<u32>,
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether a line's indentation says which block it is in.
fn is_structural(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with(['#', ')', ']', '}'])
}

/// The name after `def` or `class`, and whether it is a function's.
fn definition(line: &str) -> Option<(&str, bool)> {
    let (keyword, rest) = line.trim_start().trim_start_matches("async ").split_once(' ')?;
    matches!(keyword, "def" | "class").then(|| (&rest[..python::name_len(rest.as_bytes())], keyword == "def"))
}

impl SourceFile {
    pub fn new(path: Option<PathBuf>, text: &Arc<str>) -> Self {
        let after_newlines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let line_starts = std::iter::once(0).chain(after_newlines).filter(|&at| at < text.len()).collect();
        Self { path, text: text.clone(), line_starts }
    }

    /// Opens only a regular file under the size limit: a dump may name any path.
    pub fn read(path: &Path) -> Option<Self> {
        let is_fit = |metadata: std::fs::Metadata| metadata.is_file() && metadata.len() <= limits::SOURCE_FILE_BYTES;
        path.metadata().is_ok_and(is_fit).then_some(())?;
        let mut bytes = Vec::new();
        os::open_without_blocking(path).ok()?.take(limits::SOURCE_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(Self::new(Some(path.to_owned()), &text.trim_start_matches('\u{feff}').into()))
    }

    pub fn line_count(&self) -> u32 {
        self.line_starts.len() as u32
    }

    /// Counted from 1, and without its ending.
    pub fn line(&self, number: u32) -> Option<&str> {
        let start = *self.line_starts.get((number as usize).checked_sub(1)?)?;
        let end = self.line_starts.get(number as usize).copied().unwrap_or(self.text.len());
        Some(self.text[start..end].trim_end_matches(['\n', '\r']))
    }

    fn structural(&self, numbers: impl Iterator<Item = u32>) -> impl Iterator<Item = (u32, &str)> {
        numbers.filter_map(|number| Some((number, self.line(number)?))).filter(|(_, line)| is_structural(line))
    }

    /// The innermost function that holds line `number`.
    pub fn function_at(&self, number: u32) -> Option<Function> {
        let (mut depth, mut names, mut start) = (usize::MAX, Vec::new(), None);
        for (at, line) in self.structural((1..=number.min(self.line_count())).rev()) {
            if indent(line) < depth {
                depth = indent(line);
                let Some((name, is_function)) = definition(line) else { continue };
                start = start.or(is_function.then_some((at, depth)));
                names.extend(start.map(|_| name));
            }
            if depth == 0 {
                break;
            }
        }
        let (first, depth) = start?;
        let next = self.structural(first + 1..=self.line_count()).find(|(_, line)| indent(line) <= depth);
        let body = first..=next.map_or(self.line_count(), |(next, _)| next - 1);
        let last =
            body.rev().find(|&at| self.line(at).is_some_and(|line| !line.trim().is_empty() && indent(line) > depth));
        names.reverse();
        Some(Function { name: names.join("."), lines: first..=last.unwrap_or(first).max(number) })
    }
}
