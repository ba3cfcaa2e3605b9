//! The reason and the user's line, from the text of a graph break, recompile, cache hit or error.

use std::sync::Arc;

use super::traceback;
use crate::model::{EventKind, Frame};
use crate::text::{clip, python};

const LONGEST_REASON: usize = 200;
/// Enough for a failed call, whose tensors each print on a line or two.
const MESSAGE_LINES: usize = 40;

/// Opens Dynamo's warning that a function has used up its recompiles.
pub const LIMIT_WARNING: &str = "torch._dynamo hit config.";

pub fn describe(kind: EventKind, text: &str) -> (Option<Arc<str>>, Option<Frame>) {
    let (reason, place) = match kind {
        EventKind::GraphBreak => graph_break(text),
        EventKind::Recompile => recompile(text),
        EventKind::CacheHit => (Some(cache_hit(text)), None),
        EventKind::Error if text.starts_with(LIMIT_WARNING) => recompile_limit(text),
        EventKind::Error => error(text),
    };
    (reason.as_deref().and_then(one_line), place)
}

/// The reason for a failure of which only the exception's class and message are known.
pub fn failure(class: &str, message: &str) -> Option<Arc<str>> {
    let class = class.trim_start_matches("<class '").trim_end_matches("'>");
    one_line(&explained(&format!("{class}: {message}")))
}

pub fn one_line(text: &str) -> Option<Arc<str>> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    (!words.is_empty()).then(|| clip(&words, LONGEST_REASON).into())
}

fn after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    text.split_once(mark).map(|(_, rest)| rest)
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// `/a/model.py:57`
fn place(text: &str, function: Option<&str>) -> Option<Frame> {
    let (file, rest) = text.lines().next()?.rsplit_once(':')?;
    Some(Frame {
        file: file.trim().into(),
        line: rest.trim().parse().ok()?,
        function: function.map(Into::into),
        code: None,
    })
}

fn graph_break(text: &str) -> (Option<String>, Option<Frame>) {
    // What follows "Traceback" is torch's own stack.
    let (message, internal) = text.split_once("Traceback (most recent").unwrap_or((text, ""));
    let frames = traceback::frames(message);
    let stated = after(message, "in user code at ").and_then(|rest| place(rest, None));
    let same_place =
        |frame: &&Frame| stated.as_ref().is_none_or(|place| (&place.file, place.line) == (&frame.file, frame.line));
    let frame = frames.iter().rfind(same_place).cloned().or(stated);

    let reason = match after(message, "Reason: ") {
        Some(rest) => {
            // Newer versions open with the bytecode that failed, and give the cause below it.
            let is_preamble = |line: &&str| line.starts_with("Encountered graph break") && line.ends_with(':');
            Some(explained(
                &filled_lines(rest).skip_while(is_preamble).take(MESSAGE_LINES).collect::<Vec<_>>().join("\n"),
            ))
        }
        None => {
            let first = filled_lines(after(message, "Graph break:").unwrap_or(message)).next().unwrap_or("");
            let first = first.trim_end_matches("from user code at:").trim();
            if first.is_empty() { exception(internal) } else { Some(first.to_owned()) }
        }
    };
    (reason, frame)
}

fn recompile(text: &str) -> (Option<String>, Option<Frame>) {
    let frame = after(text, "Recompiling function ").and_then(|rest| {
        let (function, rest) = rest.split_once(" in ")?;
        place(rest.split("', ").next()?, Some(function))
    });
    let failures = after(text, "guard failure").and_then(|rest| after(rest, ":")).unwrap_or(text);
    let listed: Option<Vec<String>> = serde_json::from_str(failures).ok();
    let first = listed.as_ref().and_then(|list| list.first()).map_or(failures, String::as_str);
    let reason = filled_lines(first).find(|line| !line.ends_with("failures:")).map(|line| {
        let line = line.trim_start_matches("- ");
        // torch 2.1 prints a tuple.
        python::unquote(
            line.strip_suffix("\")").filter(|_| text.starts_with('(') || text.starts_with(" (")).unwrap_or(line),
        )
        .into_owned()
    });
    (reason.map(|reason| bare_guard(&reason).to_owned()), frame)
}

/// `tag == 'a'` for `0/0: tag == 'a'  # return x + len(tag)  # m.py:22 in tagged`.
fn bare_guard(guard: &str) -> &str {
    let is_compile_id = |id: &str| id.contains('/') && id.bytes().all(|b| b.is_ascii_digit() || b"!/_".contains(&b));
    let guard = guard.split_once(": ").filter(|(id, _)| is_compile_id(id)).map_or(guard, |(_, guard)| guard);
    guard.split("  # ").next().unwrap_or(guard)
}

fn recompile_limit(text: &str) -> (Option<String>, Option<Frame>) {
    let setting = filled_lines(&text[LIMIT_WARNING.len()..]).next().unwrap_or_default();
    let frame = after(text, "function: '").and_then(|rest| {
        let (function, rest) = rest.lines().next()?.split_once("' (")?;
        place(rest.trim_end().strip_suffix(')')?, Some(function))
    });
    (Some(format!("hit {setting}, so the function is not compiled again")), frame)
}

fn cache_hit(text: &str) -> String {
    let cache = if text.to_ascii_lowercase().contains("autograd") { "AOTAutograd's" } else { "Inductor's FX graph" };
    format!("taken from {cache} cache")
}

/// How to get the graphs that a cache hit skipped.
pub const CACHE_ADVICE: &str =
    "cached stages are not run again; to see their graphs, set TORCHINDUCTOR_FORCE_DISABLE_CACHES=1";

fn error(text: &str) -> (Option<String>, Option<Frame>) {
    let last = text.rfind("Traceback (most recent").map_or(text, |at| &text[at..]);
    let frames = traceback::frames(last);
    let frame = frames.iter().rfind(|frame| frame.is_users());
    let frame = frame.or_else(|| frames.iter().rfind(|frame| !frame.is_generated() && !frame.is_torch()));
    (exception(last).or_else(|| filled_lines(text).next().map(str::to_owned)), frame.cloned())
}

/// The `Type: message` that ends a traceback.
fn exception(traceback: &str) -> Option<String> {
    let is_exception = |line: &&str| {
        let class = line.split(": ").next().unwrap_or(line).trim_end_matches(':');
        class.split('.').all(python::is_name) && class.contains(char::is_uppercase)
    };
    let lines = traceback.lines().skip(1).skip_while(|line| !is_exception(line));
    let message: Vec<&str> = lines.filter(|line| !line.trim().is_empty()).take(MESSAGE_LINES).collect();
    (!message.is_empty()).then(|| explained(&message.join("\n")))
}

/// A message's first line, with the second if that goes on with it or explains it.
fn explained(message: &str) -> String {
    let mut lines = filled_lines(message);
    let first = lines.next().unwrap_or_default();
    let (first, second) = (first.strip_prefix("torch._dynamo.exc.").unwrap_or(first), lines.next().unwrap_or_default());
    // A failed call is quoted whole, with every fake tensor, ahead of what was wrong with it.
    let mut call = std::iter::once(second).chain(lines).filter(|_| second.contains("fake tensors"));
    if let Some((_, cause)) = call.find_map(|line| line.rsplit_once("): got ")) {
        return format!("{}: {cause}", first.split(':').next().unwrap_or(first));
    }
    match (second.strip_prefix("Explanation: "), first.split_once(": Failed running call_")) {
        (Some(explanation), _) => format!("{first}: {}", first_sentence(explanation)),
        (None, Some((class, _))) if first.ends_with(':') => format!("{class}: {second}"),
        _ if first.ends_with(':') => format!("{first} {second}"),
        _ => first.to_owned(),
    }
}

/// The dot of `e.g.` ends no sentence.
fn first_sentence(text: &str) -> &str {
    let is_end = |&at: &usize| text[at + 2..].starts_with(char::is_uppercase) && !text[..at].ends_with("e.g");
    text.match_indices(". ").map(|(at, _)| at).find(is_end).map_or(text.trim_end_matches('.'), |at| &text[..at])
}
