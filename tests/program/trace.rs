//! `trace` on nodes and kernels.

use serde_json::{Value, json};

use crate::support::{each, pipe, run, text};

const TRAIN: &str = "torch-2.16/train.log";
const INDUCTOR_TRACE: &str = "torch-2.16/inductor.trace.log.zst";
const CAPTURE: &str = "torch-2.16/inductor.capture.json.zst";

fn trace(args: &[&str]) -> Value {
    run(&[&["trace", "--json"], args].concat()).json()
}

/// The nodes in one graph, and whether they are exact.
#[track_caller]
pub fn step(trace: &Value, graph: u64) -> Value {
    let found = trace["steps"].as_array().unwrap().iter().find(|step| step["graph"] == graph);
    found.map_or(Value::Null, |step| json!([step["nodes"], step["exact"]]))
}

fn lines(trace: &Value) -> Value {
    json!(each(&trace["sources"], "line"))
}

#[test]
fn a_log_gives_candidates_from_the_right_turn_of_a_loop() {
    let traced = trace(&[TRAIN, "wide_2", "--graph", "1"]);
    assert_eq!(step(&traced, 1), json!([["wide_2"], true]));
    assert_eq!(step(&traced, 3), json!([["_to_copy_4"], false]));
    assert_eq!(each(&traced["steps"], "kind"), ["dynamo", "joint", "forward", "backward"]);
    assert_eq!(traced["sources"], json!([{"file": "/home/user/project/model.py", "line": 14}]));
    assert!(run(&["trace", TRAIN, "wide_2"]).stdout.contains("~ _to_copy_4"));
}

#[test]
fn a_backward_node_leads_to_its_forward_nodes() {
    let traced = trace(&[TRAIN, "mul_12", "--graph", "4"]);
    assert_eq!(step(&traced, 1), json!([["mul_8", "to_3", "mul_9"], false]));
    assert_eq!(lines(&traced), json!([16]));
}

#[test]
fn inputs_and_saved_values_keep_their_position() {
    assert_eq!(step(&trace(&[TRAIN, "l_tokens_", "--graph", "1"]), 3), json!([["primals_2"], false]));
    assert_eq!(step(&trace(&[TRAIN, "rsqrt_3", "--graph", "4"]), 3), json!([["rsqrt_3"], false]));
}

#[test]
fn equal_names_are_no_link() {
    let at = |line: u32, name: &str| json!({"name": name, "stack": [{"file": "m.py", "line": line}]});
    let dump = json!({"graphview": 1, "graphs": [
        {"kind": "dynamo", "compile_id": "0/0", "nodes": [at(1, "add"), at(2, "add_1")]},
        {"kind": "forward", "compile_id": "0/0", "nodes": [at(1, "add_1"), at(2, "add")]},
    ]});
    let traced = pipe(dump.to_string(), &["trace", "-", "add", "--json"]).json();
    assert_eq!(step(&traced, 2), json!([["add_1"], false]));
}

#[test]
fn a_capture_is_exact_in_both_directions() {
    let down = trace(&[CAPTURE, "wide"]);
    assert_eq!(step(&down, 2), json!([["convert_element_type"], true]));
    assert_eq!(step(&down, 5), json!([["convert_element_type"], true]));
    assert_eq!(
        down["kernels"][0],
        json!({"name": "cpp_fused__to_copy_add_embedding_mean_mul_pow_rsqrt_0:1", "exact": true})
    );

    let up = trace(&[CAPTURE, "convert_element_type_126", "--graph", "6"]);
    assert_eq!(step(&up, 1), json!([["wide"], true]));
    assert_eq!(step(&up, 2), json!([["convert_element_type_126"], true]));
    assert_eq!(step(&up, 3), json!([["convert_element_type"], true]));
    assert_eq!(step(&up, 5), json!([["convert_element_type"], true]));
}

#[test]
fn sequence_numbers_link_a_gradient_and_cycles_end() {
    let stack = json!([{"file": "m.py", "line": 3}]);
    let call =
        |name: &str, seq_nr: u32, input: &str| json!({"name": name, "args": [input], "seq_nr": seq_nr, "stack": stack});
    let dump = json!({"graphview": 1, "graphs": [
        {"kind": "forward", "nodes": [call("sin", 7, "1"), call("exp", 8, "sin")]},
        {"kind": "backward", "nodes": [{"name": "tangents_1", "op": "placeholder"}, call("mul", 8, "tangents_1")]},
        {"kind": "fx", "nodes": [{"name": "a", "from": [{"graph": 3, "name": "a"}, {"graph": 9, "name": "b"}]}]},
    ]});
    assert_eq!(step(&pipe(dump.to_string(), &["trace", "-", "mul", "--json"]).json(), 1), json!([["exp"], true]));
    assert_eq!(pipe(dump.to_string(), &["trace", "-", "a"]).status, 0);
}

#[test]
fn a_subgraph_is_followed_too() {
    let traced = trace(&["torch-2.16/corners.log", "sin", "--graph", "13"]);
    assert_eq!(step(&traced, 21), json!([["sin"], false]));
}

#[test]
fn the_provenance_table_makes_a_kernel_exact() {
    let traced = trace(&[INDUCTOR_TRACE, "cpp_fused__to_copy_add_embedding_mean_mul_pow_rsqrt_0"]);
    assert_eq!(lines(&traced), json!([14, 15, 16, 58]));
    let calls = json!([["x", "wide", "pow_1", "mean", "add", "scale", "mul", "to", "mul_1"], true]);
    assert_eq!((step(&traced, 1), step(&traced, 3)), (calls.clone(), calls));
    assert_eq!(step(&traced, 12), Value::Null);
    assert_eq!(step(&trace(&[INDUCTOR_TRACE, "extern_kernels.addmm:2"]), 9), json!([["addmm"], true]));
}

#[test]
fn without_it_a_kernel_lies_between_the_library_calls() {
    let traced = trace(&["torch-2.16/inductor.log.zst", "cpp_fused__unsafe_view_gelu_5"]);
    let found = step(&traced, 5);
    assert!(found[0].as_array().unwrap().contains(&json!("erf")) && found[1] == false, "{found}");
    assert_eq!((lines(&traced), &traced["sources_exact"]), (json!([47]), &json!(false)));
}

#[test]
fn a_triton_kernel_names_its_nodes_in_comments() {
    let call = |name: &str, line: u32| json!({"name": name, "stack": [{"file": "m.py", "line": line}]});
    let code = "# Topologically Sorted Source Nodes: [add, y], Original ATen: [aten.addmm, aten.relu]
# Source node to ATen node mapping:
#   add => add_tensor
#   y => relu
# Graph fragment:
#   %mm : Tensor \"f32[2][1]cuda:0\" = PlaceHolder[target=mm]
#   %relu : [num_users=1] = call_function[target=torch.ops.aten.relu.default](args = (%add_tensor,), kwargs = {})
triton_poi_fused_relu_0 = async_compile.triton('triton_poi_fused_relu_0', '''
def triton_poi_fused_relu_0(in_out_ptr0):
''', device_str='cuda')
def call(args):
    triton_poi_fused_relu_0.run(buf0)
    triton_poi_fused_relu_0.run(buf1)
";
    let dump = json!({"graphview": 1, "graphs": [
        {"kind": "dynamo", "nodes": [call("x", 1), call("y", 2), call("add", 3)]},
        {"kind": "post_grad", "nodes": [call("mm", 1), call("add_tensor", 1), call("relu", 2), call("add", 3)]},
    ], "documents": [{"name": "output_code", "graph": 2, "text": code}]});
    let traced = pipe(dump.to_string(), &["trace", "-", "triton_poi_fused_relu_0", "--json"]).json();
    assert_eq!(step(&traced, 2), json!([["add_tensor", "relu"], true]));
    assert_eq!((step(&traced, 1), lines(&traced)), (json!([["y"], true]), json!([1, 2])));
    let printed = pipe(dump.to_string(), &["trace", "-", "triton_poi_fused_relu_0"]).stdout;
    assert!(printed.contains("2 calls; the dump names only the first one's nodes"), "{printed}");
}

#[test]
fn a_wrong_name_gets_the_nearest() {
    for (input, typed, advice) in [
        (INDUCTOR_TRACE, "cpp_fused_clone_permute_view_4", "did you mean cpp_fused_clone_permute_view_3"),
        (TRAIN, "wdie", "did you mean wide"),
        (TRAIN, "triton_poi_fused_mul_1", "no generated code"),
    ] {
        let ran = run(&["trace", input, typed]);
        assert!(ran.status == 1 && ran.stderr.contains(advice), "{}", ran.stderr);
    }
    assert_eq!(pipe(text(TRAIN), &["trace", "wide"]).status, 0);
}
