//! The module tree.

use serde_json::{Value, json};

use crate::support::{each, pipe, run};

const TRAIN: &str = "torch-2.16/train.log";

#[track_caller]
fn module(listed: &Value, path: &str) -> Value {
    listed["modules"].as_array().unwrap().iter().find(|module| module["path"] == path).unwrap().clone()
}

/// The output's lines, with single spaces.
fn rows(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// One node in each of `layers.0`, `layers.1`, …
fn layers(targets: &[&str]) -> String {
    let node = |(at, target)| {
        let stack = json!([{"path": format!("layers.{at}"), "type": "net.Layer"}]);
        json!({"name": format!("n{at}"), "op": "call_function", "target": target, "nn_module_stack": stack})
    };
    Value::from_iter(targets.iter().enumerate().map(node)).to_string()
}

#[test]
fn each_figure_includes_the_children() {
    let listed = run(&["modules", TRAIN, "--json"]).json();
    let figures = |path| ["nodes", "parameter_bytes"].map(|key| module(&listed, path)[key].as_u64().unwrap());
    assert_eq!(figures(""), [91, 63_232]);
    assert_eq!(figures("layers.1.attn.qkv"), [1, (96 * 32 + 96) * 2]);
    assert_eq!(figures("layers.1.attn"), [12, (96 * 32 + 96 + 32 * 32 + 32) * 2]);
    assert_eq!(module(&listed, "layers.0.mlp")["saved_bytes"], 2 * 16 * 128 * 2);
}

#[test]
fn stated_and_inferred_modules_give_the_same_tree() {
    let [stated, inferred] = ["torch-2.16/dump.json.zst", TRAIN].map(|dump| run(&["modules", dump, "--json"]).json());
    for key in ["path", "nodes", "parameter_bytes"] {
        assert_eq!(each(&stated["modules"], key), each(&inferred["modules"], key), "{key}");
    }
    let [stated, inferred] = [&stated, &inferred].map(|listed| module(listed, "layers.0"));
    assert_eq!([&stated["type"], &stated["inferred"]], [&json!("model.Block"), &json!(false)]);
    assert_eq!([&inferred["type"], &inferred["inferred"]], [&Value::Null, &json!(true)]);
}

#[test]
fn a_module_that_is_called_twice_shows_both_calls() {
    let rows = rows(&run(&["modules", TRAIN]).stdout);
    assert_eq!(
        rows[4..8],
        ["~layers.0–1 ×2 66 49.2 KiB 34.2 KiB", "~layers.0–1.norm 2 calls 32 128 B 4.2 KiB", "call 1 16", "call 2 16"]
    );
}

#[test]
fn layers_that_repeat_fold_and_one_that_differs_stands_out() {
    let rows = rows(&pipe(layers(&["sin", "sin", "sin", "cos", "sin", "sin"]), &["modules"]).stdout);
    assert_eq!(rows[3..], ["layers.0–2 ×3 Layer 3 ?", "layers.3 Layer 1 ?", "layers.4–5 ×2 Layer 2 ?"]);
}

#[test]
fn json_lists_every_layer() {
    let input = layers(&["sin"; 20_000]);
    assert_eq!(pipe(&input, &["modules", "--json"]).json()["modules"].as_array().unwrap().len(), 20_002);
    assert_eq!(rows(&pipe(&input, &["modules"]).stdout)[3..], ["layers.0–19999 ×20000 Layer 20,000 ?"]);
}

#[test]
fn a_parameter_that_is_fetched_twice_counts_once_and_a_buffer_never() {
    let fetch = |name, target| json!({"name": name, "op": "get_attr", "target": target, "dtype": "f32", "shape": [8]});
    let nodes = json!([fetch("a", "bn.weight"), fetch("b", "bn.weight"), fetch("c", "bn.running_mean")]);
    assert_eq!(module(&pipe(nodes.to_string(), &["modules", "--json"]).json(), "bn")["parameter_bytes"], 32);
}

#[test]
fn parameters_that_the_graph_hides_are_unknown() {
    let listed = run(&["modules", "torch-2.4/train.log.zst", "--json"]).json();
    assert_eq!(module(&listed, "layers.0.norm")["parameter_bytes"], 64);
    assert_eq!(module(&listed, "layers.0.attn")["parameter_bytes"], Value::Null);
}

#[test]
fn first_prints_the_stack_of_the_first_call_that_has_one() {
    assert_eq!(run(&["modules", "torch-2.16/dump.json.zst", "--first"]).stdout, "embed  Embedding\n");
    let first = run(&["modules", TRAIN, "--first", "--json"]).json();
    assert_eq!((&first["node"], each(&first["modules"], "path")), (&json!("x"), vec![json!("embed")]));
    assert_eq!(run(&["modules", "torch-2.16/corners.log", "--first"]).status, 1);
}

#[test]
fn a_path_of_any_depth_is_read() {
    let path = ["a"; 50_000].join(".");
    let nodes = json!([{"name": "n", "op": "call_module", "target": path}]);
    assert_eq!(module(&pipe(nodes.to_string(), &["modules", "--json"]).json(), &path)["nodes"], 1);
}
