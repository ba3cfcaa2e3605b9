//! What kind of file the first bytes belong to. The name never decides.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::decode::Wrapping;

/// How many bytes [`kind`] looks at.
pub const HEAD: usize = 8 << 10;
pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Text,
    Json,
    Zip,
    Wrapped(Wrapping),
    /// What it is, and what to do instead.
    Foreign(&'static str),
}

pub const CHECKPOINT: &str = "a checkpoint or another pickle, which holds no readable graph; \
    load the model and call graphview.dump(torch.export.export(model, args), \"dump.json\")";
const WEIGHTS: &str = "a file of weights (safetensors or GGUF), which holds no graph; \
    run the model under `graphview run -- python …` instead";
const ONNX: &str = "a binary ONNX model; view it with Netron, or open the text that \
    torch.onnx.export(…, verbose=True) or report=True writes";
const UNPACK: &str = "an archive other than gzip or zstd; unpack it first";
const BINARY: &str = "a binary file, not a log or a dump; see `graphview --help` for how to make one";

static JSON: LazyLock<Regex> = crate::text::pattern!(r#"(?-u)^\s*(?:\{\s*(?:["}]|$)|\[\s*(?:\{\s*(?:"|$)|$))"#);
static NOTEBOOK: LazyLock<Regex> = crate::text::pattern!(r#"(?-u)^\s*\{\s*"(?:cells"\s*:\s*\[|nbformat")"#);
static JSON_LOG: LazyLock<Regex> =
    crate::text::pattern!(r#"(?-u)^\{(?:"[^"\n]*": ?(?:"[^"\n]*"|[\w.+-]+), ?)*"(?:log|message|msg|MESSAGE)": ?""#);
static FENCED_JSON: LazyLock<Regex> = crate::text::pattern!(r#"(?-u)^\s*```\w*\s*\n\s*(?:\[\s*)?\{\s*""#);
/// Its group is the opening quote.
pub static QUOTED_GRAPH: LazyLock<Regex> = crate::text::pattern!(
    r#"(?m-u)^(?:Out\[\d+\]: *)?(['"])(?:\\n)*(?:def forward\(self|class \S+\(torch\.nn\.Module\):|graph\().*\\n"#
);
static PRINTED_GRAPH: LazyLock<Regex> = crate::text::pattern!(r"(?m-u)^ *return ");

pub fn kind(head: &[u8]) -> FileKind {
    use FileKind::{Foreign, Wrapped};
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    match head {
        [0x1f, 0x8b, ..] => Wrapped(Wrapping::Gzip),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Wrapped(Wrapping::Zstd),
        [b'P', b'K', 3 | 5, 4 | 6, ..] => FileKind::Zip,
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, 1..=0x7f, 0, 1..=0x7f, 0, ..] => {
            Wrapped(Wrapping::Utf16 { big_endian: false })
        }
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, 0, 1..=0x7f, 0, 1..=0x7f, ..] => {
            Wrapped(Wrapping::Utf16 { big_endian: true })
        }
        [0x80, 2..=5, ..] => Foreign(CHECKPOINT),
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] | [b'G', b'G', b'U', b'F', ..] => Foreign(WEIGHTS),
        [0x08, 1..=20, 0x12 | 0x1a | 0x3a, ..] => Foreign(ONNX),
        [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', _, b'1', ..] | [b'7', b'z', 0xbc, ..] => Foreign(UNPACK),
        _ if head.get(257..262) == Some(b"ustar") => Foreign(UNPACK),
        _ if is_binary(head) => Foreign(BINARY),
        _ if text.trim_ascii_start().starts_with(b"{") && NOTEBOOK.is_match(text) => Wrapped(Wrapping::Notebook),
        _ if text.starts_with(b"{") && JSON_LOG.is_match(text) => Wrapped(Wrapping::JsonLog),
        _ if matches!(text.trim_ascii_start(), [b'{' | b'[', ..]) && JSON.is_match(text) => FileKind::Json,
        _ if text.trim_ascii_start().starts_with(b"```") && FENCED_JSON.is_match(text) => Wrapped(Wrapping::Fenced),
        _ if is_quoted_graph(text) => Wrapped(Wrapping::Quoted),
        _ if has_only_returns(text) => Wrapped(Wrapping::CarriageReturns),
        _ => FileKind::Text,
    }
}

/// A leading run of zeros is the hole that log rotation leaves.
fn is_binary(head: &[u8]) -> bool {
    let data = &head[head.iter().take_while(|&&b| b == 0).count()..];
    let controls = data.iter().filter(|b| matches!(b, 0..=6 | 14..=26 | 28..=31)).count();
    controls > 8 && controls * 25 > data.len()
}

/// `print_readable()` returns what it prints, so a string beside a printed graph is only its echo.
fn is_quoted_graph(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"\\n").is_some() && QUOTED_GRAPH.is_match(text) && !PRINTED_GRAPH.is_match(text)
}

/// Lines that end as on the old Mac OS, and are not just a progress bar.
fn has_only_returns(text: &[u8]) -> bool {
    let is_bar = memchr::memmem::find(text, b"/s]").or_else(|| memchr::memmem::find(text, b"%|")).is_some();
    !text.contains(&b'\n') && !is_bar && text.iter().filter(|&&b| b == b'\r').count() > 1
}
