//! What Inductor says of its kernels: in the comments of its output code, and in its provenance tables.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::model::Name;
use crate::text::python;

/// Lines count from 1.
#[derive(Default)]
pub struct OutputCode {
    /// From `# AOT ID: ['0_backward']`.
    pub is_backward: bool,
    pub definitions: Vec<Definition>,
    /// In the order in which they run.
    pub calls: Vec<Call>,
}

/// Calls with the same code share a definition, whose comments describe the first.
pub struct Definition {
    pub kernel: Name,
    /// With its comments.
    pub lines: RangeInclusive<usize>,
    /// Nodes of the post-grad graph.
    pub nodes: Vec<Name>,
    /// Each `x => y`: a node of the traced graph, and a post-grad node that was made from it.
    pub origins: Vec<(Name, Name)>,
}

pub struct Call {
    /// `triton_poi_fused_mul_1`, `extern_kernels.mm`, `torch.ops.aten.sort.default`
    pub kernel: Name,
    /// `extern_kernels.mm:4`, which the provenance tables call it.
    pub handle: Option<Name>,
    /// With its comments.
    pub lines: RangeInclusive<usize>,
    /// Mostly names in the traced graph, but a node that has no origin there goes by its own.
    pub source_nodes: Vec<Name>,
}

impl Call {
    /// `mm` for a call of torch's own operator, which one node of the graph makes.
    pub fn library_operator(&self) -> Option<&str> {
        let rest = self.kernel.strip_prefix("extern_kernels.");
        rest.or_else(|| self.kernel.strip_prefix("torch.ops.")?.split('.').nth(1))
    }
}

/// The comments since the last definition or call.
#[derive(Default)]
struct Comments {
    first_line: Option<usize>,
    handle: Option<Name>,
    source_nodes: Vec<Name>,
    nodes: Vec<Name>,
    origins: Vec<(Name, Name)>,
}

impl Comments {
    fn read(&mut self, comment: &str, number: usize) {
        if let Some((_, rest)) = comment.split_once("Source Nodes: [") {
            self.source_nodes = names(rest.split(']').next().unwrap_or(rest)).collect();
        } else if let Some(handle) = comment.strip_prefix("[Provenance debug handles] ") {
            self.handle = Some(handle.into());
        } else if let Some((node, rest)) = comment.strip_prefix('%').and_then(|line| line.split_once(" : ")) {
            self.nodes.extend((!rest.contains("PlaceHolder[")).then(|| node.into()));
        } else if let Some((origin, made)) = comment.split_once("=> ") {
            self.nodes.extend(names(made));
            self.origins.extend(names(made).map(|node| (origin.trim().into(), node)));
        } else if !comment.starts_with("kernel path: ") {
            return;
        }
        self.first_line.get_or_insert(number);
    }
}

fn names(list: &str) -> impl Iterator<Item = Name> {
    list.split(',').map(str::trim).filter(|name| python::is_name(name)).map(Name::from)
}

pub fn output_code(text: &str) -> OutputCode {
    let (mut code, mut comments) = (OutputCode::default(), Comments::default());
    let mut lines = (1..).zip(text.lines().map(str::trim));
    let mut defined = rustc_hash::FxHashSet::default();
    while let Some((number, line)) = lines.next() {
        if let Some(id) = line.strip_prefix("# AOT ID: ") {
            code.is_backward = id.contains("backward");
        } else if let Some(comment) = line.strip_prefix('#') {
            comments.read(comment.trim(), number);
        } else if let Some((kernel, rest)) = line.split_once(" = async_compile.") {
            let is_open = rest.matches("'''").count() == 1;
            let closing = is_open.then(|| lines.find(|(_, line)| line.contains("'''"))).flatten();
            let Comments { first_line, nodes, origins, .. } = std::mem::take(&mut comments);
            let lines = first_line.unwrap_or(number)..=closing.map_or(number, |(last, _)| last);
            code.definitions.push(Definition { kernel: kernel.into(), lines, nodes, origins });
            defined.insert(kernel);
        } else if let Some(kernel) = callee(line).filter(|name| defined.contains(name) || is_library(name)) {
            let Comments { first_line, handle, source_nodes, .. } = std::mem::take(&mut comments);
            let lines = first_line.unwrap_or(number)..=number;
            code.calls.push(Call { kernel: kernel.into(), handle, lines, source_nodes });
        }
    }
    code
}

fn is_library(name: &str) -> bool {
    name.starts_with("extern_kernels.") || name.starts_with("torch.ops.")
}

/// `f` in `f(…)`, `f.run(…)` and `buf1 = f(…)`.
pub fn callee(line: &str) -> Option<&str> {
    let head = line.split_once('(')?.0;
    let name = head.rsplit_once(" = ").map_or(head, |(_, name)| name);
    Some(name.strip_suffix(".run").unwrap_or(name))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// From a post-grad node to nodes of the traced graph.
    #[serde(rename = "postToPre")]
    pub origins: BTreeMap<Name, Vec<Name>>,
    /// From a kernel, or the handle of one call of it, to post-grad nodes.
    #[serde(rename = "cppCodeToPost")]
    pub kernels: BTreeMap<Name, Vec<Name>>,
}

/// Older versions log only the second table, by itself. A damaged document says nothing.
pub fn provenance(document_name: &str, text: &str) -> Provenance {
    if document_name.ends_with("kernel_to_post_grad_nodes") {
        return Provenance { kernels: serde_json::from_str(text).unwrap_or_default(), ..Provenance::default() };
    }
    serde_json::from_str(text).unwrap_or_default()
}
