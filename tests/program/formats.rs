//! Each format gives the right nodes.

use serde_json::{Value, json};

use crate::support::{each, node, pipe, run};

fn graphs(input: &str) -> Value {
    let ran = run(&["convert", input]);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    ran.json()["graphs"].take()
}

fn context(input: &str, graph: &str, name: &str) -> String {
    run(&["context", input, name, "--graph", graph, "-n", "1"]).stdout.trim_end().to_owned()
}

fn paths(node: &Value) -> Value {
    each(&node["nn_module_stack"], "path").into()
}

#[test]
fn a_statement_becomes_a_whole_node() {
    let all = graphs("torch-2.16/train.log");
    let mut mean = node(&all[0], "mean").clone();
    mean["nn_module_stack"].take();
    let code = "scale = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)";
    let expected = json!({
        "name": "mean", "op": "call_method", "target": "mean", "args": ["pow_1", "-1"], "kwargs": {"keepdim": "True"},
        "inputs": ["pow_1"], "dtype": "f32", "shape": [2, 8, 1], "strides": [8, 1, 1], "device": "cpu",
        "stack": [{"file": "/home/user/project/model.py", "line": 15, "function": "forward", "code": code}],
        "nn_module_stack": null,
    });
    assert_eq!(mean, expected);
    assert_eq!(node(&all[4], "mean")["shape"], json!([2, "s27", 1]));
}

#[test]
fn the_rarer_statements_print_as_torch_does() {
    for (name, call) in [
        ("z_1", "[num_users=2] = call_function[target=operator.iadd](args = (%z, %l_y_), kwargs = {})"),
        (
            "setitem",
            "[num_users=0] = call_function[target=operator.setitem](args = (%z_1, (0, slice(1, 3, None)), 1.0), kwargs = {})",
        ),
        ("neg", "[num_users=1] = call_function[target=operator.neg](args = (%z_2,), kwargs = {})"),
        ("getattr_1", "[num_users=1] = call_function[target=builtins.getattr](args = (%l_y_, T), kwargs = {})"),
        ("ne", "[num_users=1] = call_function[target=operator.ne](args = (%output, inf), kwargs = {})"),
        (
            "picked",
            "[num_users=1] = call_function[target=operator.getitem](args = (%output, (Ellipsis, None, slice(None, None, 2))), kwargs = {})",
        ),
        (
            "soft",
            "[num_users=1] = call_function[target=torch._C._nn.gelu](args = (), kwargs = {input: %picked, approximate: tanh})",
        ),
    ] {
        assert_eq!(context("torch-2.4/corners.log.zst", "1", name), format!("%{name} : {call}"));
    }
    assert_eq!(context("torch-2.4/corners.log.zst", "1", "output_1"), "return (soft, mask, mod)");
}

#[test]
fn subgraphs_follow_their_parent_in_logs_and_traces() {
    for input in ["torch-2.16/corners.log", "torch-2.16/corners.trace.log.zst"] {
        let listed = run(&["list", "--json", input]).json();
        let ninth = &listed["graphs"].as_array().unwrap()[8..15];
        let facts: Vec<_> =
            ninth.iter().map(|graph| (graph["kind"].as_str().unwrap(), graph["parent"].as_u64())).collect();
        assert_eq!(facts[..2], [("dynamo", None), ("dynamo", Some(9))]);
        assert_eq!(facts[5..], [("dynamo", Some(9)), ("joint", None)]);
        assert_eq!((&ninth[1]["name"], &ninth[1]["compile_id"]), (&json!("wrap_body_0"), &json!("4/0")));
    }
}

#[test]
fn a_joint_graphs_placeholders_are_the_unpacked_ones() {
    let joint = &graphs("wild/aot-joint-pytree.txt")[0];
    assert_eq!(each(&joint["nodes"], "name")[..4], ["primals_1", "primals_2", "tangents_1", "mul"]);
    assert_eq!(node(joint, "tangents_1")["shape"], json!([3]));
    assert_eq!(node(joint, "output")["args"], json!(["[neg, mul_1, None]"]));
}

#[test]
fn colour_and_an_expanded_signature_change_nothing() {
    let names = |input| each(&graphs(input)[0]["nodes"], "inputs");
    assert_eq!(names("torch-2.16/colored.txt"), names("torch-2.16/readable.txt"));
    assert_eq!(graphs("torch-2.16/expanded.txt"), graphs("torch-2.16/readable.txt"));
    assert_eq!(node(&graphs("torch-2.16/colored.txt")[0], "embedding")["strides"], json!([256, 32, 1]));
}

#[test]
fn the_four_prints_of_a_symbolic_trace_agree() {
    for input in
        ["fx-ir.txt", "fx-code.txt", "fx-module.txt", "fx-tabular.txt"].map(|name| format!("torch-2.16/{name}"))
    {
        let graph = &graphs(&input)[0];
        assert_eq!(graph["nodes"].as_array().unwrap().len(), 16, "{input}");
        assert_eq!(node(graph, "gain")["args"], json!(["2.0"]));
        assert_eq!(node(graph, "bn")["op"], "call_module");
        assert_eq!(node(graph, "add")["target"], "operator.add");
        assert_eq!(
            (&node(graph, "cat")["args"], &node(graph, "cat")["kwargs"]),
            (&json!(["[relu, neg]"]), &json!({"dim": "1"}))
        );
    }
}

#[test]
fn stated_module_stacks_and_whole_stacks_are_kept() {
    for (input, name) in
        [("dump.json", "wide"), ("nodes.json", "wide"), ("lazy.json", "wide"), ("show-meta.txt", "pow_1")]
    {
        let all = graphs(&format!("torch-2.16/{input}.zst"));
        let found = node(&all[0], name);
        let innermost = found["nn_module_stack"].as_array().unwrap().last().unwrap();
        assert_eq!(innermost, &json!({"path": "layers.0.norm", "type": "model.Norm"}), "{input}");
        assert_eq!(each(&found["stack"], "line")[..2], [60, 46]);
    }
}

#[test]
fn archives_are_rebuilt_as_torch_loads_them() {
    for (version, call, batch) in [("2.4", "max_dim", "2*s0"), ("2.8", "max_dim", "2*s77"), ("2.16", "max_1", "2*s77")]
    {
        let all = graphs(&format!("torch-{version}/cond.pt2"));
        assert_eq!(each(&all, "name"), ["ExportedProgram", "true_graph_0", "false_graph_0"]);
        assert_eq!(node(&all[0], "getitem")["args"], json!([call, "0"]));
        assert_eq!(node(&all[0], "getitem")["shape"], json!([batch]));
        assert_eq!(node(&all[0], "true_graph_0")["op"], "get_attr");
        assert_eq!(node(&all[0], "p_proj_bias")["parameter"], "proj.bias");
        assert_eq!(paths(node(&all[0], "linear")), json!(["", "proj"]));
    }
}

#[test]
fn torchscript_is_flat_with_its_blocks() {
    let graph = &graphs("torch-2.4/ts-control.txt")[0];
    let repeat = node(graph, "total");
    assert_eq!((&repeat["target"], &repeat["outputs"]), (&json!("prim::Loop"), &json!(["total", "count"])));
    assert_eq!(node(graph, "48")["inputs"], json!(["total", "count"]));
    assert_eq!((&node(graph, "i.1")["op"], &node(graph, "total.5")["depth"]), (&json!("placeholder"), &json!(2)));
    assert_eq!(node(graph, "40")["kwargs"], json!({"value": "\"x) : %y\""}));
    assert_eq!(node(graph, "40")["stack"], json!([{"file": "/home/user/project/corners.py", "line": 91}]));
    assert_eq!(paths(node(&graphs("wild/ts-scope.txt")[0], "bounded")), json!(["trunk", "trunk.1"]));
    let onnx = &graphs("wild/ts-onnx-dialect.txt")[0];
    assert_eq!(paths(node(onnx, "/edge/Conv_output_0")), json!(["", "edge"]));
    assert_eq!(node(onnx, "odds")["shape"], json!(["*", 32]));
}

#[test]
fn generated_code_is_a_document_of_its_compile() {
    for input in ["torch-2.16/inductor.log.zst", "torch-2.16/inductor.trace.log.zst"] {
        let dump = run(&["convert", input]).json();
        let code: Vec<_> = dump["documents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["name"].as_str().unwrap().ends_with("output_code"))
            .collect();
        assert_eq!(code.iter().map(|item| &item["compile_id"]).collect::<Vec<_>>(), ["0/0", "0/0"]);
        let text = code[1]["text"].as_str().unwrap();
        assert!(text.starts_with("# AOT ID: ['0_backward']\nimport torch\n"), "{}", &text[..80]);
        assert!(text.contains("\n    def call(self, args):\n") && !text.contains("written to"));
    }
}

#[test]
fn a_debug_folder_is_one_compile_and_its_other_files_are_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    for stage in ["model__0_backward_3.1", "model__0_forward_1.0"] {
        let inner = folder.path().join("torchinductor").join(stage);
        std::fs::create_dir_all(&inner).unwrap();
        for (name, text) in [
            ("fx_graph_readable.py", "readable.txt"),
            ("fx_graph_transformed.py", "readable.txt"),
            ("weights.bin", "cond.pt2"),
        ] {
            let bytes = crate::support::bytes(&format!("torch-2.16/{text}"));
            std::fs::write(inner.join(name), &bytes[..bytes.len() - 1000 * usize::from(name == "weights.bin")])
                .unwrap();
        }
    }
    let ran = run(&["list", "--json", folder.path().to_str().unwrap()]);
    assert_eq!((ran.status, &*ran.stderr), (0, ""));
    assert_eq!(each(&ran.json()["graphs"], "kind"), ["forward", "post_grad", "backward", "post_grad"]);
}

#[test]
fn json_in_the_shapes_that_people_write() {
    let nodes = r#"{"name": "x", "op": "placeholder"}, {"name": "y", "op": "call_function", "target": "f", "args": ["x", NaN, -Infinity, null, [1, true]]}"#;
    for text in [
        format!("[{nodes}]"),
        nodes.replace("}, {", "}\n{"),
        format!(r#"{{"nodes": [{nodes}], "unknown": {{"nodes": 1}}}}"#),
        format!(r#"[{{"name": "g", "nodes": [{nodes}]}}]"#),
        format!("\u{feff}{{\"graphs\": [{{\"nodes\": [{nodes}]}}], \"graphview\": 1}}\r\n"),
    ] {
        let dump = pipe(&text, &["convert"]).json();
        assert_eq!(node(&dump["graphs"][0], "y")["args"], json!(["x", "nan", "-inf", "None", "[1, True]"]), "{text}");
        assert_eq!(node(&dump["graphs"][0], "y")["inputs"], json!(["x"]));
    }
    let lines = pipe(
        format!("{{\"name\": \"a\", \"nodes\": []}}\n\n{{\"nodes\": [{nodes}], \"name\": \"b\"}}\n"),
        &["list", "--json"],
    );
    assert_eq!(each(&lines.json()["graphs"], "name"), ["a", "b"]);
}

#[test]
fn a_programs_own_source_is_no_graph() {
    let ran = run(&["list", "wild/negative-source-and-log.txt"]);
    assert_eq!((ran.status, &*ran.stdout), (1, ""));
    assert!(
        ran.stderr.contains("read 26 lines")
            && ran.stderr.contains("TORCH_LOGS=graph_code,aot_graphs,graph_breaks,recompiles"),
        "{}",
        ran.stderr
    );
}

/// Every released version of the dump format has a sample here, which must keep opening whole.
#[test]
fn a_saved_dump_of_each_format_version_opens_whole() {
    let saved: Value = serde_json::from_str(&crate::support::text("saved/version-1.json")).unwrap();
    assert_eq!(run(&["convert", "saved/version-1.json"]).json(), saved);
}

#[test]
fn an_archive_names_its_constant_inputs_and_keeps_dict_arguments() {
    let x = json!({"as_tensor": {"name": "x"}});
    let options = json!({"as_string_to_argument": {"name": {"as_string": "a"}, "of": x}});
    let call =
        json!({"target": "f", "inputs": [{"name": "", "arg": options}], "outputs": [{"as_tensor": {"name": "y"}}]});
    let specs = json!([{"user_input": {"arg": x}}, {"constant_input": {"name": "flag", "value": {"as_bool": true}}}]);
    let graph = json!({"inputs": [x, {"as_bool": true}], "nodes": [call], "outputs": []});
    let program = json!({"graph_module": {"graph": graph, "signature": {"input_specs": specs}}});
    let graph = &pipe(program.to_string(), &["convert"]).json()["graphs"][0];
    assert_eq!(each(&graph["nodes"], "name"), ["x", "flag", "y", "output"]);
    assert_eq!(node(graph, "y")["args"], json!(["{'name': 'a', 'of': x}"]));
}

#[test]
fn json_frames_and_numbers_in_other_spellings() {
    let stack = json!([
        {"file": "a.py", "line": "3"},
        {"file": "b.py", "line": 4.0},
        {"filename": "c.py", "lineno": 5, "name": "f", "line": "y = g(x)"},
        "  File \"d.py\", line 6, in g\n    return -x\n",
    ]);
    let dump = json!({"graphs": [{"kind": "Forward", "nodes": [{"name": "y", "shape": [2.0, "s0"], "stack": stack}]}]});
    let graph = &pipe(dump.to_string(), &["convert"]).json()["graphs"][0];
    let y = node(graph, "y");
    assert_eq!((&graph["kind"], &y["shape"]), (&json!("forward"), &json!([2, "s0"])));
    assert_eq!(each(&y["stack"], "line"), [3, 4, 5, 6]);
    assert_eq!(y["stack"][2]["code"], "y = g(x)");
}

#[test]
fn an_archive_spells_comparisons_and_calls_without_a_result_as_torch_does() {
    let calls = json!([
        {"name": "ge", "target": "_operator.ge", "outputs": [{"as_sym_bool": {"as_name": "ge"}}]},
        {"name": "start", "target": "torch._functorch.predispatch.start", "outputs": [{"as_none": true}]},
    ]);
    let bools = json!({"ge": {"as_expr": {"expr_str": "GreaterThan(Symbol('u0', integer=True), Integer(0))"}}});
    let program = json!({"graph_module": {"graph": {"nodes": calls, "sym_bool_values": bools}}});
    let graph = &pipe(program.to_string(), &["convert"]).json()["graphs"][0];
    assert_eq!(each(&graph["nodes"], "name"), ["ge", "start_unused", "output"]);
    assert_eq!(node(graph, "ge")["type"], "Sym(u0 >= 0)");
}

#[test]
fn a_line_of_settings_starts_no_graph_and_hides_none() {
    let prefix = "I1225 07:25:48.995000 14150 torch/graph_compile.py:1879] [0/0] [__aot_graphs]";
    let lines = [
        "aot_config id: 0, fw_metadata=Meta(code='def forward(self, quoted: \"f32[2]\"):')",
        "def forward(self, x: \"f32[2]\"):",
        "    neg: \"f32[2]\" = torch.ops.aten.neg.default(x);  x = None",
        "    return (neg,)",
        "aot_config id: 1, fw_metadata=Meta(code='def forward(self, quoted: \"f32[2]\"):')",
    ];
    let log = lines.map(|line| format!("{prefix} {line}\n")).concat();
    let graphs = pipe(log, &["list", "--json"]).json()["graphs"].take();
    assert_eq!(each(&graphs, "input_line"), [2]);
    assert_eq!(each(&graphs, "nodes"), [3]);

    let unended = format!("{prefix} aot_config id: 0, fw_metadata=Meta(why='Graph break in user code at m.py:3')");
    assert_eq!(pipe(unended, &["list", "--json"]).json()["events"], json!([]));
}
