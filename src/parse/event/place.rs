//! The ways in which torch's messages name a line.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::model::Frame;
use crate::parse::traceback;
use crate::text::{groups, pattern};

static NOTED_LINE: LazyLock<Regex> = pattern!(r"(?-u)^(?:at )?\(?(\S+):(\d+) in ([\w<>]+)");
/// torch names its own files from its folder on.
const TORCH_FOLDERS: [&str; 7] = ["nn", "fx", "utils", "autograd", "export", "distributed", "optim"];

pub fn frame(file: &str, line: &str, function: Option<&str>) -> Option<Frame> {
    let function = function.map(Into::into);
    Some(Frame { file: file.trim().into(), line: line.trim().parse().ok()?, function, code: None })
}

/// `/a/model.py:57`, up to the end of the line.
pub fn file_and_line(text: &str, function: Option<&str>) -> Option<Frame> {
    let (file, line) = text.lines().next()?.rsplit_once(':')?;
    frame(file, line, function)
}

/// Whether a person wrote this frame's file, and not torch's compilers.
fn is_written(frame: &Frame) -> bool {
    let is_serialised_script = frame.file.starts_with("code/__torch__");
    let is_inductors = traceback::is_output_code(frame) || frame.file.contains("torchinductor_");
    !(frame.is_generated() || is_serialised_script || is_inductors)
}

pub fn innermost_users(frames: &[Frame]) -> Option<Frame> {
    frames.iter().rfind(|frame| frame.is_users() && is_written(frame)).cloned()
}

/// The user's innermost frame, or else a library's. Python's own modules only pass calls on.
pub fn innermost_outside_torch(frames: &[Frame]) -> Option<Frame> {
    let is_library = |frame: &&Frame| frame.file.contains("-packages") && !frame.is_torch() && is_written(frame);
    innermost_users(frames).or_else(|| frames.iter().rfind(is_library).cloned())
}

/// The line in a guard's comment, `if n % 8:  # model.py:8 in encode (…)`. Of several, the last is the guard's own.
pub fn noted(comment: &str) -> Option<Frame> {
    let parts: Vec<&str> = comment.split("  # ").map(str::trim).collect();
    let frames = parts.iter().enumerate().filter_map(|(index, part)| {
        let [file, line, function] = groups(&NOTED_LINE, part)?;
        let code = (index == 1).then(|| parts[0].into());
        Some(Frame { code, ..frame(file, line, Some(function))? })
    });
    frames.rev().find(|frame| !frame.is_torch() && !frame.is_generated() && !is_shortened_torch_file(&frame.file))
}

fn is_shortened_torch_file(file: &str) -> bool {
    file.split_once('/').is_some_and(|(folder, _)| folder.starts_with('_') || TORCH_FOLDERS.contains(&folder))
}

/// A comment's path lacks the characters that it shares with torch's own. A `whole` path near it has them too.
pub fn completed(frame: Frame, whole: &str) -> Frame {
    let start = match frame.file.split_once('/') {
        _ if whole.ends_with(&*frame.file) => Some(whole.len() - frame.file.len()),
        Some((folder, _)) if !folder.is_empty() => whole.find(&format!("{folder}/")),
        _ => None,
    };
    match start {
        Some(start) => Frame { file: format!("{}{}", &whole[..start], frame.file).into(), ..frame },
        None => frame,
    }
}
