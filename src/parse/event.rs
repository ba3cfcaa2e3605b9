//! The reason and the user's line, from the text of a graph break, recompile, cache hit or error.

use std::sync::Arc;

use super::traceback;
use crate::model::{EventKind, Frame};
use crate::text::{clip, python};

const LONGEST_REASON: usize = 400;

pub fn describe(kind: EventKind, text: &str) -> (Option<Arc<str>>, Option<Frame>) {
    let (reason, place) = match kind {
        EventKind::GraphBreak => graph_break(text),
        EventKind::Recompile => recompile(text),
        EventKind::CacheHit => (Some(cache_hit(text)), None),
        EventKind::Error => error(text),
    };
    let reason = reason.filter(|reason| !reason.is_empty());
    (reason.map(|reason| clip(reason.trim(), LONGEST_REASON).into()), place)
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
            let mut lines = filled_lines(rest);
            let headline = lines.find(|line| !(line.starts_with("Encountered graph break") && line.ends_with(':')));
            let explanation = lines.next().and_then(|line| line.strip_prefix("Explanation: "));
            headline.map(|headline| match explanation.and_then(|text| text.split(". ").next()) {
                Some(sentence) => format!("{headline}: {sentence}"),
                None => headline.to_owned(),
            })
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
    (reason, frame)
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
    let mut lines = traceback.lines().skip(1).skip_while(|line| !is_exception(line));
    let first = lines.next()?.trim();
    let first = first.strip_prefix("torch._dynamo.exc.").unwrap_or(first);
    let cause = lines.map(str::trim).find(|line| !line.is_empty()).filter(|_| first.ends_with(':'));
    Some(cause.map_or_else(|| first.to_owned(), |cause| format!("{first} {cause}")))
}
