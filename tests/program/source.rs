//! Finding the source, and checking it against the dump.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{command, data, finish, pipe, run, text};

const TRAIN: &str = "torch-2.16/train.log";

fn verdict(found: &Value) -> (&str, Option<u64>) {
    (found["status"].as_str().unwrap(), found["found_line"].as_u64())
}

/// Where `node` of the training step is, if `model.py` has become `edited`.
fn after_edit(dump: &str, edited: &str, node: &str) -> Value {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("model.py"), edited).unwrap();
    pipe(dump, &["source", node, "-g", "1", "--json", "--source-root", root.path().to_str().unwrap()]).json()
}

#[test]
fn prints_the_frames_and_the_function() {
    insta::assert_snapshot!(run(&["source", "torch-2.16/dump.json.zst", "scale", "-g", "1"]).stdout);
    let found = run(&["source", TRAIN, "wide", "--json"]).json();
    assert_eq!(
        (&found["file"], &found["line"], verdict(&found)),
        (&json!("/home/user/project/model.py"), &json!(14), ("exact", Some(14)))
    );
    assert_eq!(
        Path::new(found["path"].as_str().unwrap()).canonicalize().unwrap(),
        data("project/model.py").canonicalize().unwrap()
    );
}

#[test]
fn a_line_that_moved_is_found_and_one_that_changed_is_not_marked() {
    let source = |node| run(&["source", TRAIN, node, "--json", "--source-root", "edited"]).json();
    assert_eq!(verdict(&source("wide")), ("moved", Some(17)));
    assert_eq!(verdict(&source("x_1")), ("changed", None));
    let unchecked = run(&["source", "torch-2.4/ts-control.txt", "total.5", "--json"]).json();
    assert_eq!(verdict(&unchecked), ("unchecked", Some(87)));
}

#[test]
fn the_same_text_elsewhere_is_not_taken_for_the_line() {
    let (log, model) = (text(TRAIN), text("project/model.py"));
    let twin = "\n\nclass Other:\n    def forward(self, x):\n        x = x + self.attn(self.norm(x))\n";
    let changed = model.replace("x = x + self.attn(self.norm(x))", "x = self.attn(x)") + twin;
    assert_eq!(verdict(&after_edit(&log, &changed, "x_1")), ("changed", None));
    assert_eq!(verdict(&after_edit(&log, &format!("{twin}{model}"), "x_1")), ("moved", Some(51)));
    let doubled = model.replace("        wide = x.float()", "        wide = x.float()  # the upcast that a reader should be able to find\n        x += 1\n        wide = x.float()");
    assert_eq!(verdict(&after_edit(&log, &doubled, "wide")), ("moved", Some(16)));
}

#[test]
fn the_longest_suffix_wins_and_the_dumps_folder_is_a_root() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("project")).unwrap();
    for name in ["model.py", "project/model.py"] {
        fs::write(root.path().join(name), text("project/model.py")).unwrap();
    }
    fs::write(root.path().join("train.log"), text(TRAIN)).unwrap();
    let found = run(&["source", root.path().join("train.log").to_str().unwrap(), "wide", "--json"]).json();
    assert_eq!(found["path"], root.path().join("project/model.py").to_str().unwrap());
}

#[test]
fn an_installed_file_is_found_in_the_environment_and_not_by_its_bare_name() {
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().join("env/lib/python3.12/site-packages/torch/nn/modules");
    fs::create_dir_all(&installed).unwrap();
    for path in [folder.path().join("sparse.py"), installed.join("sparse.py")] {
        fs::write(path, "\n".repeat(188) + "return F.embedding(\n").unwrap();
    }
    let source = |environment: &str| {
        let mut command = command(&["source", "embedding", "--json"]);
        finish(command.current_dir(folder.path()).env("VIRTUAL_ENV", environment), text("torch-2.16/readable.txt"))
            .json()
    };
    assert_eq!(verdict(&source("none")), ("missing", None));
    assert!(source("env")["path"].as_str().unwrap().ends_with("site-packages/torch/nn/modules/sparse.py"));
}

#[test]
fn only_regular_files_under_the_limit_are_opened() {
    let folder = tempfile::tempdir().unwrap();
    let (fifo, huge) = (folder.path().join("fifo.py"), folder.path().join("huge.py"));
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    fs::File::create(&huge).unwrap().set_len(9 << 20).unwrap();
    for file in [&fifo, &huge, folder.path()] {
        let dump =
            json!({"nodes": [{"name": "n", "stack": [{"file": file, "line": 1, "code": "y = f(x)"}]}]}).to_string();
        assert_eq!(verdict(&pipe(&dump, &["source", "n", "--json"]).json()), ("missing", None));
        assert!(
            pipe(&dump, &["source", "n"]).stdout.ends_with("--source-root DIR says where to look\n1 ▶1× y = f(x)\n")
        );
    }
}

#[test]
fn embedded_source_makes_a_dump_complete_elsewhere() {
    let dump = run(&["convert", TRAIN, "--embed-source"]).stdout;
    let elsewhere = tempfile::tempdir().unwrap();
    let shown = finish(command(&["source", "wide"]).current_dir(elsewhere.path()), &dump).stdout;
    assert!(shown.contains("as embedded in the dump\n13") && shown.contains("def forward(self, x):"), "{shown}");
    assert_eq!(verdict(&after_edit(&dump, &text("edited/model.py"), "wide")), ("moved", Some(17)));
    assert!(
        pipe(&dump, &["source", "x_1", "--source-root", "edited"])
            .stdout
            .contains("changed: this is model.py as the dump has it")
    );

    let stale = run(&["convert", TRAIN, "--embed-source", "--source-root", "edited"]);
    assert!(stale.json()["sources"].is_null() && stale.stderr.contains("model.py is not embedded: it has changed"));
}

#[test]
fn a_profile_stands_beside_the_lines() {
    let shown =
        run(&["source", "torch-2.4/ts-control.txt", "total.5", "--profile", "torch-2.4/ts-control.profile.txt"]).stdout;
    assert!(shown.lines().any(|line| line.starts_with("87 ▶") && line.contains("57 hits  124.4 µs")), "{shown}");
    let ran = run(&["source", TRAIN, "wide", "--profile", TRAIN]);
    assert!(ran.status == 2 && ran.stderr.contains("no TorchScript profile"));
}

#[test]
fn a_line_does_not_count_the_input_that_it_first_reads() {
    let shown = run(&["source", "crashes/eager.jsonl", "picked"]).stdout;
    assert!(shown.lines().any(|line| line.starts_with("10 ▶1×") && line.ends_with("→ f32[1]")), "{shown}");
}

#[test]
fn a_lines_result_is_not_what_it_saves_for_backward() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("m.py"), "def forward(x):\n    y = norm(x)\n    return norm(y)\n").unwrap();
    let graph = r#"class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[2, 8]"):
        # File: m.py:2 in forward, code: y = norm(x)
        y: "f32[2, 8]" = torch.ops.aten.abs.default(x)
        mean: "f32[2, 1]" = torch.ops.aten.mean.dim(x, [1], True)
        # File: m.py:3 in forward, code: return norm(y)
        z: "bf16[2, 8]" = torch.ops.aten.abs.default(y)
        flipped: "f32[8, 2]" = torch.ops.aten.t.default(y)
        return (z, mean, flipped)
"#;
    let shown = pipe(graph, &["source", "mean", "--source-root", root.path().to_str().unwrap()]).stdout;
    assert!(shown.contains("y = norm(x)  → f32[2,8]") && shown.contains("norm(y)  → bf16[2,8]"), "{shown}");
}
