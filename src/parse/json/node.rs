//! Nodes from JSON. Fields stay raw text until they are needed, so that repeated ones are parsed once.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::lenient;
use crate::input::limits;
use crate::model::{
    Ancestor, Dim, Frame, GraphBuilder, ModuleCall, Name, Node, Op, Shared, State, Value, dtype_abbreviation,
};
use crate::parse::interner::Interner;
use crate::parse::{module_stack, target, traceback};
use crate::text::{clip, python};

#[derive(Deserialize)]
struct Fields<'a> {
    name: Name,
    #[serde(alias = "opcode")]
    op: Option<Name>,
    #[serde(borrow)]
    target: Option<&'a RawValue>,
    args: Option<&'a RawValue>,
    kwargs: Option<&'a RawValue>,
    inputs: Option<&'a RawValue>,
    dtype: Option<&'a RawValue>,
    shape: Option<&'a RawValue>,
    strides: Option<&'a RawValue>,
    device: Option<&'a RawValue>,
    #[serde(rename = "type")]
    type_name: Option<&'a RawValue>,
    stack: Option<&'a RawValue>,
    stack_trace: Option<&'a RawValue>,
    nn_module_stack: Option<&'a RawValue>,
    meta: Option<&'a RawValue>,
    outputs: Option<&'a RawValue>,
    from: Option<&'a RawValue>,
    seq_nr: Option<i64>,
    depth: Option<usize>,
    backward: Option<bool>,
    parameter: Option<Arc<str>>,
    buffer: Option<Arc<str>>,
    state_inferred: Option<bool>,
}

/// A node that is not yet tied to its inputs, or the text of one that could not be read.
pub enum Draft {
    Node(Node, Option<SmallVec<[Name; 2]>>),
    Unparsed(String),
}

impl Draft {
    pub fn add_to(self, graph: &mut GraphBuilder) {
        match self {
            Self::Node(node, Some(inputs)) => graph.push_reading(node, &inputs),
            Self::Node(node, None) => graph.push(node),
            Self::Unparsed(text) => graph.push_unparsed(&text, None),
        }
    }
}

#[derive(Default)]
pub struct NodeReader {
    /// The graph's number in its file, which `from` counts against.
    number: usize,
    targets: Interner<Arc<str>>,
    values: Interner<Option<Arc<Value>>>,
    stacks: Interner<Shared<Frame>>,
    modules: Interner<Shared<ModuleCall>>,
    value_key: String,
}

impl NodeReader {
    pub fn new(number: usize) -> Self {
        Self { number, ..Self::default() }
    }

    /// Reads JSON values that commas or white space part.
    pub fn read(&mut self, json: &[u8]) -> Vec<Draft> {
        let drafts = std::str::from_utf8(json).ok().and_then(|text| self.read_valid(text));
        drafts
            .or_else(|| self.read_valid(&lenient::repaired(json)))
            .unwrap_or_else(|| vec![Draft::Unparsed(clip(&String::from_utf8_lossy(json), 200).into_owned())])
    }

    fn read_valid(&mut self, mut text: &str) -> Option<Vec<Draft>> {
        let mut drafts = Vec::new();
        loop {
            text = text.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
            let mut values = serde_json::Deserializer::from_str(text).into_iter::<Fields<'_>>();
            let len = match values.next() {
                None => return Some(drafts),
                Some(Ok(fields)) => {
                    let whole = &text[..values.byte_offset()];
                    let too_deep = || {
                        Draft::Unparsed(format!("{}  # nested more than {} deep", clip(whole, 80), limits::JSON_DEPTH))
                    };
                    drafts.push(if is_too_deep(whole) { too_deep() } else { self.draft(fields) });
                    values.byte_offset()
                }
                Some(Err(error)) => {
                    let mut skipped = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
                    skipped.next()?.ok()?;
                    let words: Vec<&str> = text[..skipped.byte_offset()].split_ascii_whitespace().collect();
                    let cause = error.to_string();
                    drafts.push(Draft::Unparsed(format!(
                        "{}  # {}",
                        words.join(" "),
                        cause.split(" at line ").next()?
                    )));
                    skipped.byte_offset()
                }
            };
            text = &text[len..];
        }
    }

    fn draft(&mut self, fields: Fields<'_>) -> Draft {
        let value = self.value(&fields);
        let mut node = Node::new(fields.name, fields.op.and_then(|op| Op::from_name(&op)));
        node.value = value;
        node.target = fields.target.map(|raw| match expression(raw) {
            printed if node.op == Some(Op::CallFunction) && printed.starts_with(['<', 'a', 'p', '_']) => {
                self.targets.text(&target::from_printed(&printed))
            }
            printed => self.targets.text(&printed),
        });
        node.args = fields.args.map(expressions).unwrap_or_default().into_boxed_slice();
        node.kwargs = fields.kwargs.filter(|raw| raw.get() != "{}").map(keywords).unwrap_or_default();
        node.backward = fields.backward.unwrap_or(false);
        if let Some(meta) = fields.meta {
            apply_meta(&mut node, &parsed(meta.get()));
        }
        if let Some(stack) = fields.stack.or(fields.stack_trace) {
            node.stack = self.stacks.get(stack.get(), |raw| frames(&parsed(raw)));
        }
        if let Some(stack) = fields.nn_module_stack {
            node.modules = self.modules.get(stack.get(), |raw| module_stack::from_json(&parsed(raw)));
        }
        if let Some(outputs) = fields.outputs {
            node.details_mut().outputs = Some(expressions(outputs).into_vec());
        }
        if let Some(from) = fields.from {
            node.details_mut().from = self.ancestors(&parsed(from.get()));
        }
        if fields.seq_nr.is_some() {
            node.details_mut().seq_nr = fields.seq_nr;
        }
        if let Some(depth) = fields.depth.filter(|&depth| depth > 0) {
            node.details_mut().depth = depth;
        }
        let is_buffer = fields.buffer.is_some();
        if let Some(path) = fields.parameter.or(fields.buffer) {
            node.details_mut().state =
                Some(State { path, is_buffer, inferred: fields.state_inferred.unwrap_or(false) });
        }
        Draft::Node(node, fields.inputs.map(expressions))
    }

    fn value(&mut self, fields: &Fields<'_>) -> Option<Arc<Value>> {
        let parts = [fields.dtype, fields.shape, fields.strides, fields.device, fields.type_name];
        self.value_key.clear();
        self.value_key.extend(parts.iter().flat_map(|part| [part.map_or("", RawValue::get), "\0"]));
        self.values.get(&self.value_key, |_| {
            let text = |raw: &RawValue| Name::from(expression(raw));
            let dims = |raw| expressions(raw).iter().map(|dim| Dim::from_text(dim)).collect();
            let value = Value {
                dtype: fields.dtype.map(text).map(|dtype| dtype_abbreviation(&dtype).map_or(dtype, Name::from)),
                shape: fields.shape.map(dims),
                strides: fields.strides.map(dims),
                device: fields.device.map(text),
                type_name: fields.type_name.map(text),
            };
            (value != Value::default()).then(|| Arc::new(value))
        })
    }

    fn ancestors(&self, from: &Json) -> Vec<Ancestor> {
        let ancestor = |item: &Json| {
            let graph = isize::try_from(item["graph"].as_u64()?).ok()?;
            Some(Ancestor { graphs_back: self.number as isize - graph, name: item["name"].as_str()?.into() })
        };
        from.as_array().into_iter().flatten().filter_map(ancestor).collect()
    }
}

/// Takes what is useful from a copy of `node.meta`.
pub fn apply_meta(node: &mut Node, meta: &Json) {
    let stack = frames(&meta["stack_trace"]);
    if !stack.is_empty() {
        node.stack = stack;
    }
    let stacks = ["nn_module_stack", "fwd_nn_module_stack"].map(|key| module_stack::from_json(&meta[key]));
    if let Some(modules) = stacks.into_iter().find(|modules| !modules.is_empty()) {
        node.modules = modules;
    }
    if let Some(seq_nr) = meta["seq_nr"].as_i64() {
        node.details_mut().seq_nr = Some(seq_nr);
    }
}

fn is_too_deep(json: &str) -> bool {
    let may_be = json.len() > 2 * limits::JSON_DEPTH
        && memchr::memchr2_iter(b'[', b'{', json.as_bytes()).count() > limits::JSON_DEPTH;
    may_be && serde_json::from_str::<Json>(json).is_err_and(|error| error.to_string().starts_with("recursion"))
}

fn parsed(raw: &str) -> Json {
    serde_json::from_str(raw).unwrap_or_default()
}

fn frames(stack: &Json) -> Shared<Frame> {
    match stack {
        Json::String(text) => traceback::frames(text).into(),
        Json::Array(items) => items.iter().filter_map(|item| Frame::deserialize(item).ok()).collect::<Vec<_>>().into(),
        _ => Shared::default(),
    }
}

/// A string is Python already; any other value is spelled as Python would.
fn expression(raw: &RawValue) -> Cow<'_, str> {
    match raw.get().strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => plain.into(),
        // Half a surrogate pair has no text, and stays an escape.
        escaped => serde_json::from_str(raw.get())
            .map_or(escaped.unwrap_or(raw.get()).into(), |value| as_python(&value).into()),
    }
}

fn as_python(value: &Json) -> String {
    match value {
        Json::Null => "None".to_owned(),
        Json::Bool(yes) => if *yes { "True" } else { "False" }.to_owned(),
        Json::Number(number) => number.to_string(),
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(as_python).collect::<Vec<_>>().join(", ")),
        Json::Object(map) => {
            let entries = map.iter().map(|(key, value)| format!("{}: {}", python::quote(key), as_python(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

/// A list, or Python's print of a tuple.
fn expressions(raw: &RawValue) -> SmallVec<[Name; 2]> {
    if let Ok(items) = serde_json::from_str::<SmallVec<[&RawValue; 8]>>(raw.get()) {
        let mut texts = SmallVec::with_capacity(items.len());
        texts.extend(items.into_iter().map(|item| Name::from(expression(item))));
        return texts;
    }
    let text = expression(raw);
    let items = python::items(unwrap_size(&text));
    items.map_or_else(|| [Name::from(&*text)].into_iter().collect(), |items| items.map(Name::from).collect())
}

fn unwrap_size(text: &str) -> &str {
    text.strip_prefix("torch.Size").and_then(|call| python::inside(call, b'(')).unwrap_or(text)
}

/// An object, or Python's print of a dict.
fn keywords(raw: &RawValue) -> Box<[(Name, Name)]> {
    match parsed(raw.get()) {
        Json::Object(map) => map.iter().map(|(key, value)| (key.into(), as_python(value).into())).collect(),
        Json::String(text) => {
            python::entries(&text).into_iter().flatten().map(|(key, value)| (key.into(), value.into())).collect()
        }
        _ => Box::default(),
    }
}
