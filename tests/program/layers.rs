//! Layers that are alike are folded, and one that differs stands apart.

use serde_json::{Value, json};

use crate::support::{each, pipe, run};

/// A graph of `count` layers, each of which reads its weight, transposes it, and calls the global function `rope`.
pub fn model(count: usize) -> Value {
    let tensor = |name: String, op: &str, target: &str, args: Vec<String>, stack: &[&str]| {
        let entry = |path: &&str| json!({"path": path, "type": if path.ends_with(char::is_numeric) { "Block" } else { "Part" }});
        let stack = Value::from_iter(stack.iter().map(entry));
        json!({"name": name, "op": op, "target": target, "args": args, "dtype": "bf16", "shape": [4, 4], "nn_module_stack": stack})
    };
    let call = |name: String, operator: &str, args: Vec<String>, stack: &[&str]| {
        tensor(name, "call_function", &format!("torch.ops.aten.{operator}.default"), args, stack)
    };
    let weight = |layer: usize| format!("l_self_modules_layers_modules_{layer}_modules_proj_parameters_weight_");
    let mut nodes = vec![tensor("x".into(), "placeholder", "x", vec![], &[])];
    for layer in 0..count {
        let stack = [format!("layers.{layer}"), format!("layers.{layer}.proj")];
        nodes.push(tensor(weight(layer), "placeholder", &weight(layer), vec![], &[&stack[0], &stack[1]]));
    }
    let mut last = "start".to_owned();
    nodes.push(call(last.clone(), "relu", vec!["x".into()], &[]));
    for layer in 0..count {
        let [block, proj] = [format!("layers.{layer}"), format!("layers.{layer}.proj")];
        let [t, mm, view, sin] = ["t", "mm", "view", "sin"].map(|name| format!("{name}_{layer}"));
        nodes.push(call(t.clone(), "t", vec![weight(layer)], &[&block, &proj]));
        nodes.push(call(mm.clone(), "mm", vec![last, t], &[&block, &proj]));
        nodes.push(call(view.clone(), "view", vec![mm], &[&block]));
        nodes.push(call(sin.clone(), "sin", vec![view], &[&block, "rope"]));
        last = sin;
    }
    nodes.push(json!({"name": "output", "op": "output", "args": [last]}));
    json!({"graphview": 1, "graphs": [{"name": "model", "kind": "dynamo", "nodes": nodes}]})
}

/// The model of ten layers, in which `values` gives the statistics of each layer's last node.
pub fn model_with_values(values: impl Fn(usize) -> Value) -> Value {
    let nodes: serde_json::Map<_, _> = (0..10).map(|layer| (format!("sin_{layer}"), values(layer))).collect();
    let mut model = model(10);
    model["facts"] = json!([{"kind": "values", "graph": 1, "call": 1, "nodes": nodes}]);
    model
}

fn paths(output: &str) -> Vec<&str> {
    output
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .filter(|path| path.starts_with("layers."))
        .collect()
}

fn layer_rows(model: &Value) -> Vec<String> {
    let printed = pipe(model.to_string(), &["modules"]).stdout;
    paths(&printed).into_iter().filter(|path| path.matches('.').count() == 1).map(str::to_owned).collect()
}

#[test]
fn parameters_do_not_part_the_layers_and_a_function_stays_under_its_caller() {
    let printed = pipe(model(80).to_string(), &["modules"]).stdout;
    assert_eq!(paths(&printed), ["layers.0–79", "layers.0–79.proj", "layers.0–79.rope"]);
    assert!(pipe(model(2).to_string(), &["show"]).stdout.contains("▾ layers.1.rope"));
}

#[test]
fn the_layer_in_which_a_nan_starts_stands_apart() {
    let nans = |layer| json!({"nan": if layer < 4 { 0 } else if layer == 4 { 1 } else { 16 }});
    assert_eq!(layer_rows(&model_with_values(nans)), ["layers.0–3", "layers.4", "layers.5–9"]);
}

#[test]
fn a_layer_with_far_larger_values_stands_apart_and_slow_growth_does_not() {
    let growing = |layer: usize| json!({"max": if layer == 7 { 6e4 } else { 1.0 + layer as f64 }});
    assert_eq!(layer_rows(&model_with_values(growing)), ["layers.0–6", "layers.7", "layers.8–9"]);
}

#[test]
fn a_layer_with_a_finding_stands_apart() {
    let mut model = model(10);
    model["events"] = json!([{"kind": "mismatch", "graph": 1, "node": "mm_2"}]);
    assert_eq!(layer_rows(&model), ["layers.0–1", "layers.2", "layers.3–9"]);
}

#[test]
fn a_sum_of_gradients_does_not_break_a_heading() {
    let node = |name: &str, target: &str, args: &[&str], module: Option<&str>| json!({"name": name, "op": "call_function", "target": target, "args": args, "nn_module_stack": Vec::from_iter(module)});
    let nodes = json!([
        {"name": "tangents_1", "op": "placeholder"},
        node("mul", "aten.mul.Tensor", &["tangents_1"], Some("norm")),
        node("add", "aten.add.Tensor", &["tangents_1", "mul"], None),
        node("neg", "aten.neg.default", &["add"], Some("norm")),
    ]);
    let dump =
        json!({"graphview": 1, "graphs": [{"name": "backward", "kind": "backward", "nodes": nodes}]}).to_string();
    assert_eq!(pipe(&dump, &["show"]).stdout.matches('▾').count(), 1);
    let stack = &pipe(&dump, &["convert"]).json()["graphs"][0]["nodes"][2]["nn_module_stack"];
    assert_eq!(*stack, json!([{"path": "norm", "inferred": true}]));
}

#[test]
fn a_view_is_a_slice_or_a_part_of_a_split_and_no_gather() {
    let names = |found: Value| each(&found["matches"], "name");
    let found = run(&["find", "torch-2.16/train.log", "-g", "1", "is:view module:layers.0", "--json"]).json();
    assert_eq!(names(found), ["view", "unbind", "q", "k", "v", "reshape"]);

    let code = "def forward(self, x: \"f32[4, 4]\", index: \"i64[2]\"):\n    row: \"f32[4]\" = x[0]\n    \
        picked: \"f32[2, 4]\" = x[index]\n    listed: \"f32[2, 4]\" = x[[0, 1]]\n    return (row, picked, listed)\n";
    assert_eq!(names(pipe(code, &["find", "is:view", "--json"]).json()), ["row"]);
}
