//! The viewer at the end of a pipe, and around a program under `run`.

use std::fs;

use tempfile::TempDir;

use super::terminal::{Terminal, eventually, graph};

/// In its scripts, `step N` waits until the test has called [`allow`] with N.
fn start(script: &str) -> (TempDir, Terminal) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("one"), graph("one", &["a", "b"])).unwrap();
    fs::write(folder.path().join("two"), graph("two", &["later"])).unwrap();
    fs::write(folder.path().join("step"), "while [ ! -e go$1 ] && [ -e one ]; do sleep 0.02; done").unwrap();
    let terminal = Terminal::shell(folder.path(), &script.replace("step ", "sh step "));
    (folder, terminal)
}

fn allow(folder: &TempDir, step: u32) {
    fs::write(folder.path().join(format!("go{step}")), "").unwrap();
}

#[test]
fn graphs_appear_as_they_arrive_and_keys_work_meanwhile() {
    let (folder, mut terminal) =
        start("(echo warming up; step 1; cat one; step 2; cat two; echo bye) | $GV --save kept");
    terminal.sees("No graphs yet").sees("TORCH_LOGS=graph_code,aot_graphs,graph_breaks,recompiles").sees("warming up");
    allow(&folder, 1);
    terminal.sees("<stdin> · receiving").sees("▶ a").keys("j").sees("▶ b");
    allow(&folder, 2);
    terminal.sees("1/2").sees("pipe closed").sees("▶ b").keys("L").sees("▸ graph 1: fx").sees("bye");
    assert_eq!(terminal.keys("q").is_restored().status(), 0);
    let expected = format!("warming up\n{}{}bye\n", graph("one", &["a", "b"]), graph("two", &["later"]));
    assert_eq!(fs::read_to_string(folder.path().join("kept")).unwrap(), expected);
}

#[test]
fn the_producer_is_not_blocked_even_while_the_editor_has_the_terminal() {
    let (folder, mut terminal) = start(
        "(cat $DATA/torch-2.16/train.log; step 1; yes noise | head -n 2000000; touch go2) \
         | EDITOR='touch go1; step 2; true' $GV --source-root $DATA",
    );
    terminal.sees("model.py:58 · Decoder.forward").keys("e");
    eventually(|| folder.path().join("go2").exists(), || "the producer is stuck".to_owned());
    terminal.sees("pipe closed").sees("▶ x");
}

#[test]
fn quitting_asks_first_and_can_pass_the_output_through() {
    let (folder, mut terminal) = start("(cat one; step 1; echo epoch 2 done) | $GV; echo status $?");
    terminal.sees("▶ a").keys("q").sees("The program is still running.").keys("n").loses("still running");
    terminal.keys("\x03").sees("pass its output through").keys("p").is_restored();
    super::terminal::eventually(|| !terminal.text().contains("Nodes"), || "the viewer is still there".to_owned());
    allow(&folder, 1);
    terminal.sees("epoch 2 done").sees("status 0");
}

#[test]
fn quitting_can_close_the_pipe() {
    let (_folder, mut terminal) = start("(cat one; while echo more; do sleep 0.02; done) | $GV; echo over");
    terminal.sees("▶ a").keys("q").sees("close the pipe").keys("c").is_restored().sees("over");
}

#[test]
fn save_never_overwrites() {
    let (folder, mut terminal) = start("cat one | $GV --save two; echo status $?");
    terminal.sees("--save two: File exists").sees("status 2");
    assert_eq!(fs::read_to_string(folder.path().join("two")).unwrap(), graph("two", &["later"]));
}

#[test]
fn a_crash_in_the_pipe_opens_its_node_and_the_traceback_is_in_the_log() {
    let (_folder, mut terminal) = start("cat $DATA/crashes/interpreter.log | $GV");
    terminal.sees("▶ picked").sees("this node crashed: IndexError: index out of range in self");
    terminal.keys("L/While exec\r").sees("While executing %picked");
}

#[test]
fn run_shows_the_output_and_opens_on_the_crash() {
    let (folder, mut terminal) =
        start("$GV run -- sh -c 'echo loading; step 1; cp $DATA/crashes/eager.jsonl $GRAPHVIEW_CAPTURE_DIR; exit 3'");
    terminal.sees("· running").sees("loading");
    allow(&folder, 1);
    terminal.sees("ended with status 3").sees("▶ picked").sees("crash.py:10 · pick");
}

#[test]
fn the_question_before_quitting_ends_with_the_program() {
    let (folder, mut terminal) = start("(cat one; step 1) | $GV");
    terminal.sees("▶ a").keys("q").sees("The program is still running.");
    allow(&folder, 1);
    assert_eq!(terminal.is_restored().status(), 0);
}

#[test]
fn source_that_arrives_after_its_graph_is_shown() {
    let (folder, mut terminal) = start("step 1; (step 2; cat source) | $GV graph -");
    let node = r#"{"name": "a", "op": "call_function", "stack": [{"file": "/gone/m.py", "line": 1, "code": "a = 1"}]}"#;
    fs::write(folder.path().join("graph"), format!("{{\"graphview\": 1, \"graphs\": [{{\"nodes\": [{node}]}}]}}\n"))
        .unwrap();
    fs::write(folder.path().join("source"), r#"{"graphview": 1, "sources": {"/gone/m.py": "a = 1\nlate = 2\n"}}"#)
        .unwrap();
    allow(&folder, 1);
    terminal.sees("m.py is not here");
    allow(&folder, 2);
    terminal.sees("late = 2");
}

#[test]
fn an_input_that_is_still_arriving_is_not_said_to_have_no_event() {
    let (folder, mut terminal) = start("(cat one; step 1) | $GV");
    terminal.sees("receiving").keys("!").sees("no event so far").keys("x").sees("no error so far");
    allow(&folder, 1);
    terminal.sees("pipe closed").keys("x").sees("the input has no error");
}

#[test]
fn a_node_that_is_asked_for_may_come_later() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("one"), graph("one", &["a"])).unwrap();
    fs::write(folder.path().join("two"), graph("two", &["b", "c"])).unwrap();
    let script = "(cat one; until [ -e go ]; do sleep 0.02; done; cat two) | $GV --node c";
    let mut terminal = Terminal::shell(folder.path(), script);
    terminal.sees("the input is still being read");
    fs::write(folder.path().join("go"), "").unwrap();
    terminal.sees("2/2").sees("▶ c").loses("still being read");
}
