//! The rows and the summary of `time`, on made-up models whose times are known.

use serde_json::{Value, json};

use crate::support::{Ran, each, pipe, run};

/// A matrix product in a module. With `~` before the path, that module is inferred.
type Product = (String, u32);

/// `time` on one run of compile `traced`, beside the graph of compile 0/0. Each product takes its microseconds.
fn time_of(traced: &str, products: &[Product], flags: &[&str]) -> Ran {
    let span = |name: &str, start: u32, us: u32| json!({"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1, "ts": start, "dur": us});
    let total = products.iter().map(|(_, us)| us).sum();
    let mut events = vec![span(&format!("Torch-Compiled Region: {traced}"), 0, total)];
    let mut nodes = vec![json!({"name": "x", "op": "placeholder"})];
    let mut start = 0;
    for (at, (path, us)) in products.iter().enumerate() {
        let module = json!({"path": path.trim_start_matches('~'), "inferred": path.starts_with('~')});
        let target = "torch.ops.aten.mm.default";
        let frame = json!({"file": "/home/someone/projects/experiments/ranking/models/model.py", "line": at + 1});
        nodes.push(json!({"name": format!("mm_{at}"), "target": target, "args": ["x"], "nn_module_stack": [module], "stack": [frame]}));
        events.push(span("aten::mm", start, *us));
        start += us;
    }
    nodes.push(json!({"name": "output", "op": "output", "args": ["x"]}));
    let graphs = [json!({"kind": "forward", "compile_id": "0/0", "nodes": nodes})];
    let dump = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&dump, json!({"graphview": 1, "graphs": graphs}).to_string()).unwrap();
    pipe(json!({"traceEvents": events}).to_string(), &[&["time", dump.path().to_str().unwrap(), "-"], flags].concat())
}

/// Six layers, of which the fifth has a slow `up`.
fn layers() -> Vec<Product> {
    let of_layer = |(at, up): (usize, u32)| [(format!("layers.{at}.up"), up), (format!("layers.{at}.down"), 50)];
    [100, 110, 95, 105, 300, 100].into_iter().enumerate().flat_map(of_layer).collect()
}

#[track_caller]
fn time_in_row<'a>(printed: &'a str, label: &str) -> &'a str {
    let row = printed.lines().find(|line| line.ends_with(&format!(" {label}")));
    row.unwrap_or_else(|| panic!("no {label} in {printed}")).split_whitespace().next().unwrap()
}

#[test]
fn alike_layers_share_a_row_and_the_slow_one_stands_apart() {
    let printed = time_of("0/0", &layers(), &[]).stdout;
    let labels = ["layers.0–3 ×4", "layers.0–3.up", "layers.4.up", "layers.5"];
    assert_eq!(labels.map(|label| time_in_row(&printed, label)), ["610.0", "410.0", "300.0", "150.0"]);
    assert!(printed.contains("slowest   layers.4.up (27.0%)") && !printed.contains("layers.1"), "{printed}");
}

#[test]
fn all_and_json_have_each_layer() {
    assert_eq!(time_in_row(&time_of("0/0", &layers(), &["--all"]).stdout, "layers.1.up"), "110.0");
    assert!(each(&time_of("0/0", &layers(), &["--json"]).json()["rows"], "name").contains(&json!("layers.1.up")));
}

#[test]
fn a_list_inside_folded_layers_is_folded_too() {
    let experts = |layer| (0..3).map(move |expert| (format!("layers.{layer}.experts.{expert}.up"), 10));
    let printed = time_of("0/0", &Vec::from_iter((0..2).flat_map(experts)), &[]).stdout;
    assert_eq!(time_in_row(&printed, "layers.0–1.experts.0–2 ×3"), "60.0");
}

#[test]
fn a_row_is_marked_only_if_much_of_its_time_is_inferred() {
    let products = [("up", 97), ("~up", 3), ("down", 20), ("~down", 30)].map(|(path, us)| (path.to_owned(), us));
    let rows = time_of("0/0", &products, &["--json"]).json()["rows"].take();
    assert_eq!(each(&rows, "name"), ["", "up", "down"]);
    assert_eq!(each(&rows, "inferred"), [false, false, true]);
    assert_eq!(each(&rows, "inferred_us"), [0.0, 3.0, 30.0]);
}

#[test]
fn a_trace_of_compiles_that_the_log_lacks_is_refused() {
    let ran = time_of("0/1", &layers(), &[]);
    assert!(ran.status == 2 && ran.stderr.contains("<stdin> is a trace of compile 0/1, which "), "{}", ran.stderr);
}

#[test]
fn a_slowest_kernel_that_is_fused_names_its_modules_and_lines() {
    let mut dump: Value = run(&["convert", "time/ranker.log.gz", "time/ranker.trace.json.gz"]).json();
    let profile = dump["facts"].as_array_mut().unwrap().iter_mut().find(|fact| fact["kind"] == "profile").unwrap();
    // The first kernel looks up the table and normalises the result.
    for ns in ["/graphs/0/calls/0/ns", "/graphs/0/ns"] {
        let ns = profile.pointer_mut(ns).unwrap();
        *ns = json!(ns.as_u64().unwrap() + 9_000_000_000);
    }
    let printed = pipe(dump.to_string(), &["time"]).stdout;
    let slowest = printed.lines().find(|line| line.starts_with("slowest")).unwrap();
    assert!(slowest.contains("~blocks.0.norm + table (fused, 93.3%) and ~"), "{slowest}");
    assert!(slowest.contains("ranker.py:14 + ") && slowest.ends_with("(fused, 93.3%)"), "{slowest}");
}

#[test]
fn several_traces_are_said_to_be_added_up() {
    let ran = run(&["time", "time/ranker.trace.json.gz", "time/denoiser.trace.json.gz", "--json"]);
    assert!(ran.json()["steps"] == 6 && ran.stderr.contains("2 traces are added up"), "{}", ran.stderr);
}

#[test]
fn the_slowest_line_is_short_and_a_member_of_a_bare_sequential_is_called_a_module() {
    let printed = time_of("0/0", &[("0".into(), 75), ("1".into(), 25)], &[]).stdout;
    assert!(printed.contains("slowest   module 0 (75.0%) and model.py:1 (75.0%)"), "{printed}");
}
