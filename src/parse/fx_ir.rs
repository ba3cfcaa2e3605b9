//! `print(graph)`: one `%name : [num_users=1] = op[target=…](args = …, kwargs = …)` a line.

use std::sync::{Arc, LazyLock};

use memchr::memmem;
use regex::bytes::Regex;

use super::annotation;
use super::format::{Format, Line, LineParser, Outline, Phase, Start, Verdict};
use super::interner::Interner;
use crate::model::{Graph, GraphBuilder, Kind, Name, Node, Op};
use crate::text::python::{self, Token};

pub static FORMAT: Format =
    Format { kind: Kind::Fx, anchors: &["graph(", "users="], starts, follows, parser: || Box::new(FxIr::default()) };

static HEADER: LazyLock<Regex> = crate::text::pattern!(r"(?-u)\bgraph\((?:[\w*]+(?:, )?)*\)(?: -> .+)?:\s*$");
static NODE: LazyLock<Regex> = crate::text::pattern!(r"(?-u)%\w+ : [^%]*\[(?:num_|#)users=\d+\] = \w+\[target=");

fn starts(line: &[u8]) -> Option<Start> {
    if let Some(header) = HEADER.find(line) {
        return Some(Start::at(header.start()));
    }
    let at = NODE.find(line)?.start();
    // Inductor quotes fragments of its graph in comments.
    (!line[..at].trim_ascii_end().ends_with(b"#")).then(|| Start::headless(at))
}

fn follows(outline: &mut Outline, line: Line<'_>) -> Verdict {
    if outline.phase == Phase::Opening {
        outline.phase = Phase::Body;
        return Verdict::Body;
    }
    let verdict = match line.text {
        [] => return Verdict::Filler,
        [b'%', rest @ ..] if python::name_len(rest) > 0 && memmem::find(rest, b"users=").is_some() => Verdict::Body,
        text if text.starts_with(b"return ") && super::fx_code::ends_return(text, false) => Verdict::Last,
        _ => return Verdict::Stray,
    };
    outline.evident |= verdict == Verdict::Body;
    outline.nodes += 1;
    verdict
}

#[derive(Default)]
struct FxIr {
    targets: Interner<Arc<str>>,
}

impl LineParser for FxIr {
    fn line(&mut self, text: &str, phase: Phase, graph: &mut GraphBuilder) -> bool {
        if phase == Phase::Opening {
            return true;
        }
        if let Some(value) = text.strip_prefix("return ") {
            let mut node = Node::new(graph.unused_name("output"), Some(Op::Output));
            node.target = Some("output".into());
            node.args = [value.into()].into();
            graph.push(node);
            return true;
        }
        let mut node = Node::new(&text[1..=python::name_len(&text.as_bytes()[1..])], None);
        let understood = self.read(text, &mut node, graph.graph());
        let call = text.split_once("](args = ").map_or("", |(_, call)| call);
        graph.push_reading(node, &references(call).collect::<Vec<_>>());
        understood.is_some()
    }
}

impl FxIr {
    fn read(&mut self, text: &str, node: &mut Node, graph: &Graph) -> Option<()> {
        let (head, rest) = text.split_once("[target=")?;
        let (head, op) = head.rsplit_once(" = ")?;
        let annotation = head.split_once(" : ")?.1.rsplit_once('[')?.0.trim();
        node.value = (!annotation.is_empty()).then(|| annotation::parse(annotation));
        node.op = Op::from_name(op);
        let (target, call) = rest.split_once("](").or_else(|| Some((rest.strip_suffix(']')?, "")))?;
        node.target = Some(self.targets.text(target));
        if let Some(default) = call.strip_prefix("default=") {
            node.args = [expression(default.strip_suffix(')')?, graph)].into();
        } else if node.is_call() {
            let (args, kwargs) = call.strip_prefix("args = (")?.strip_suffix("})")?.rsplit_once("), kwargs = {")?;
            node.args = parts(args.trim_end_matches(',')).map(|arg| expression(arg, graph)).collect();
            let pairs = parts(kwargs).filter_map(|pair| pair.split_once(": "));
            node.kwargs = pairs.map(|(key, value)| (key.into(), expression(value, graph))).collect();
        }
        Some(())
    }
}

/// Strings have no quotes here, so only a comma with a space after it parts arguments.
fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let end = python::find_outside(bytes, 0, |at, b| b == b',' && bytes.get(at + 1) == Some(&b' '));
        let part = &text[..end.unwrap_or(text.len())];
        text = end.map_or("", |end| &text[end + 2..]);
        (!part.is_empty() || end.is_some()).then_some(part)
    })
}

/// The names after `%`, and those in a slice, which prints its nodes without one.
fn references(call: &str) -> impl Iterator<Item = &str> {
    let marked = call.split('%').skip(1).map(|rest| &rest[..python::name_len(rest.as_bytes())]);
    let sliced = call.split("slice(").skip(1).flat_map(|rest| python::names(rest.split(')').next().unwrap_or(rest)));
    marked.filter(|name| !name.is_empty()).chain(sliced)
}

/// The argument as Python: without `%`, and in quotes where it can only be a string.
fn expression(text: &str, graph: &Graph) -> Name {
    if text.starts_with(['%', '(', '[', '{']) || text.ends_with(')') {
        return text.replace('%', "").into();
    }
    let mut tokens = python::tokens(text);
    let is_constant = match (tokens.next(), tokens.next()) {
        (Some(Token::Name(name)), None) => graph.find(name).is_none(),
        (Some(_), None) => true,
        _ => text.parse::<f64>().is_ok(),
    };
    if is_constant { text.into() } else { python::quote(text).into() }
}
