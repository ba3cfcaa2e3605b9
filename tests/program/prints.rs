//! The rarer forms in which a graph is printed, and text that only looks like one.

use serde_json::{Value, json};

use crate::support::{each, node, pipe, text};

fn graphs(input: impl AsRef<[u8]>) -> Value {
    pipe(input, &["convert"]).json()["graphs"].take()
}

fn printed(name: &str) -> Value {
    graphs(text(&format!("prints/{name}.txt")))
}

fn with_prefix(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

const GLOG: &str = "V0412 10:15:01.120000 4242 torch/_inductor/";

#[test]
fn code_that_frees_nothing_is_known_by_the_names_of_its_nodes() {
    assert_eq!(each(&printed("code-no-free")[0]["nodes"], "name"), ["primals_1", "primals_2", "mul", "output"]);
    let count = |body: &str| pipe(format!("def forward(self, x):\n{body}"), &["list"]).stdout.lines().skip(1).count();
    assert_eq!(count("    ones = torch.ones(3)\n    return (ones, x)\n"), 1);
    assert_eq!(count("    y = torch.ops.aten.mul.Tensor(x, x)\n    return y\n"), 0);
    assert_eq!(count("    relu = torch.relu(x)\n    return relu\n"), 0);
}

#[test]
fn a_class_names_its_graph_past_a_long_init() {
    let repro = text("prints/long-init.txt");
    assert_eq!(each(&graphs(&repro), "name"), ["Repro"]);
    assert_eq!(each(&graphs(repro.replace("Repro", "Stages")), "name"), ["Stages"]);
    let unrelated = format!("class Net(torch.nn.Module):\n{}{}", "...\n".repeat(9), text("prints/code-no-free.txt"));
    assert_eq!(each(&graphs(unrelated), "name"), ["graph"]);
}

#[test]
fn a_lowered_graph_is_a_subgraph_amid_its_parent() {
    let print = text("prints/lowered-graph.txt");
    let on_one_line = print.replace("lowered graph():\n", "lowered graph():");
    for print in [with_prefix(&format!("{GLOG}x.py:1] "), &print), on_one_line, print] {
        let found = graphs(&print);
        assert_eq!(each(&found, "name"), ["graph", "lowered_module_0"]);
        assert_eq!((each(&found, "complete"), &found[1]["parent"]), (vec![json!(true); 2], &json!(1)));
        assert_eq!(each(&found[1]["nodes"], "name"), ["wave", "aten_abs_default", "output"]);
        assert_eq!(node(&found[0], "executorch_call_delegate")["inputs"], json!(["lowered_module_0", "wave"]));
        assert_eq!(node(&found[0], "lowered_module_0")["kwargs"], json!({"backend_id": "'XnnpackBackend'"}));
        assert_eq!(each(&pipe(&print, &["list", "--json"]).json()["graphs"], "nodes"), [6, 3]);
    }
}

#[test]
fn the_onnx_exporters_model() {
    let found = printed("onnx-ir");
    assert_eq!((each(&found, "kind"), each(&found, "complete")), (vec![json!("onnx")], vec![json!(true)]));
    let graph = &found[0];
    let linear = node(graph, "linear");
    assert_eq!((&linear["target"], &linear["inputs"]), (&json!("onnx::Gemm"), &json!(["x", "mix.weight", "mix.bias"])));
    assert_eq!((&linear["dtype"], &linear["shape"]), (&json!("f32"), &json!(["batch", 2])));
    assert_eq!(linear["kwargs"]["transB"], "1");
    assert_eq!(node(graph, "split_split_0")["outputs"], json!(["split_split_0", "split_split_1"]));
    let in_branch = node(graph, "add_true_graph_0");
    assert_eq!((&in_branch["depth"], &in_branch["inputs"]), (&json!(1), &json!(["sin", "split_split_1"])));
    assert_eq!(node(graph, "clamp")["args"], json!(["mul", "None", "val_4"]));
    assert_eq!(node(graph, "output")["inputs"], json!(["matmul", "_to_copy"]));

    let model = text("prints/onnx-ir.txt");
    assert_eq!(graphs(with_prefix("worker | ", &model.replace('\u{fe0f}', ""))), found);
    let tail = graphs(&model[model.find("    5 |").unwrap()..]);
    assert_eq!(each(&tail[0]["nodes"], "name"), ["mul", "clamp", "matmul", "_to_copy", "output"]);
}

#[test]
fn torchscript_without_inputs() {
    let graph = &printed("ts-no-inputs")[0];
    assert_eq!((&graph["kind"], &graph["complete"]), (&json!("torchscript"), &json!(true)));
    assert_eq!(each(&graph["nodes"], "name"), ["none", "side", "mask", "output"]);
}

#[test]
fn a_tracing_checks_diff_is_two_graphs() {
    let diff = text("prints/trace-diff.txt");
    let header = "\t\t  graph(%self : __torch__.vocoder.Warmup,\n";
    let mangled = "\t\t- graph(%self : __torch__.A,\n\t\t+ graph(%self : __torch__.mangle_1.A,\n\t\t?   +++\n";
    let other_return = diff.replace("\t\t    return (%4)", "\t\t-   return (%4)\n\t\t+   return (%level)");
    for diff in [diff.replace(header, mangled), with_prefix("E   ", &diff), other_return, diff] {
        let found = graphs(diff);
        assert_eq!(
            (each(&found, "name"), each(&found, "complete")),
            (vec![json!("trace"), json!("check")], vec![json!(true); 2])
        );
        for (graph, target) in [(&found[0], "aten::exp"), (&found[1], "aten::cos")] {
            assert_eq!(each(&graph["nodes"], "name"), ["self", "wave", "level.1", "level", "4", "output"]);
            assert_eq!(node(graph, "level")["target"], target);
        }
    }
}

#[test]
fn an_artifact_of_any_name_is_a_graph_if_it_starts_as_one() {
    let trace = text("prints/trace-pass.txt");
    let found = graphs(&trace);
    assert_eq!(each(&found, "name")[1], "normalization_aten_pass_post_grad");
    assert_eq!((&found[1]["compile_id"], &found[1]["kind"]), (&json!("0/0"), &json!("post_grad")));
    let quoting = trace.replacen("3d471b232f46f092e8c116cf870f61a7\"}\n", "0\"}\n\tThe pass failed on:\n", 1);
    assert_eq!(each(&graphs(quoting), "name"), ["before_post_grad_graph", "inductor_post_grad_graph"]);
}

#[test]
fn a_graph_quoted_in_a_cache_key_is_not_listed() {
    let code = text("torch-2.16/fx-code.txt");
    let key = format!("FX graph cache hash details for key f4:\n[ab] gm: GraphModule()\n\n{code}");
    let log = with_prefix(&format!("{GLOG}codecache.py:12] [0/0] "), &key)
        + &with_prefix(&format!("{GLOG}autograd_cache.py:34] [0/0] [__aot_graphs] "), &code);
    let listed = pipe(log, &["list", "--json"]).json();
    assert_eq!(listed["graphs"].as_array().unwrap().len(), 1);
    assert!(listed["graphs"][0]["input_line"].as_u64().unwrap() > key.lines().count() as u64);
}

#[test]
fn a_percent_sign_in_a_string_names_no_input() {
    let print = "graph():
    %x : [num_users=1] = placeholder[target=x]
    %y : [num_users=1] = placeholder[target=y]
    %say : [num_users=1] = call_function[target=say](args = (%y, mask: %x, %x is 50% full, %d), kwargs = {})
    %pack : [num_users=1] = call_function[target=pack](args = ([%say],), kwargs = {first: %x, rest: {last: %y}})
    return pack
";
    let graph = &graphs(print)[0];
    assert_eq!(node(graph, "say")["inputs"], json!(["y"]));
    assert_eq!(node(graph, "say")["args"], json!(["y", "'mask: %x'", "'%x is 50% full'", "'%d'"]));
    assert_eq!((&node(graph, "pack")["inputs"], &graph["complete"]), (&json!(["say", "x", "y"]), &json!(true)));
}

#[test]
fn an_attribute_is_not_the_value_of_that_number() {
    let script = text("prints/script-constant.txt");
    assert_eq!(each(&pipe(&script, &["find", "-", "/^3$/", "--json"]).json()["matches"], "name"), ["3", "5"]);
    assert!(pipe(&script, &["show"]).stdout.contains("prim::Constant(value=3)"));

    let concat = |name: &str| {
        format!("graph(%{name} : Tensor):\n  %y : Tensor = onnx::Concat[axis=1](%{name})\n  return (%y)\n")
    };
    assert!(pipe(concat("1"), &["context", "y"]).stdout.contains("(args = (%1,), kwargs = {axis: 1})"));
    let compared = pipe(concat("1") + &concat("2"), &["diff", "-", "-g", "1", "--against", "2"]);
    assert_eq!(compared.status, 0, "{}", compared.stdout);
}

#[test]
fn an_excerpt_of_an_onnx_model_is_found_however_its_arrows_were_pasted() {
    let whole = text("prints/onnx-ir.txt");
    let excerpt: String = whole.split_inclusive('\n').filter(|line| line.contains('⬅')).take(3).collect();
    let bare = excerpt.replace('\u{fe0f}', "");
    let pastes =
        [excerpt.replace(' ', "\u{a0}"), excerpt.replace('⬅', "\x1b[1m⬅\x1b[0m"), bare.replace(' ', "\u{a0}"), bare];
    let nodes = |paste: &str| each(&pipe(paste, &["list", "--json"]).json()["graphs"], "nodes");
    assert_eq!(nodes(&excerpt).len(), 1);
    for paste in pastes {
        assert_eq!(nodes(&paste), nodes(&excerpt), "{paste}");
    }
}
