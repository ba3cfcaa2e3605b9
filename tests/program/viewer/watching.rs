//! Every way in which a file can change under the viewer.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;

use super::terminal::{NARROW, Terminal, graph};
use crate::support::{PROGRAM, text};

fn watch(folder: &TempDir, args: &[&str]) -> Terminal {
    Terminal::start(NARROW, folder.path(), &[&[PROGRAM], args].concat(), &[])
}

/// A viewer on a dump of `a`, `b` and `c`, with `b` selected.
fn on_b() -> (TempDir, PathBuf, Terminal) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dump.txt");
    fs::write(&path, graph("one", &["a", "b", "c"])).unwrap();
    let mut terminal = watch(&folder, &["dump.txt"]);
    terminal.sees("dump.txt · watching").sees("▶ a").keys("j").sees("▶ b");
    (folder, path, terminal)
}

fn append(path: &PathBuf, text: &str) {
    fs::File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn append_adds_a_graph_and_may_end_within_a_line() {
    let (_folder, path, mut terminal) = on_b();
    let second = graph("two", &["later", "last"]);
    let (head, tail) = second.split_at(second.find("neg(later").unwrap());
    append(&path, head);
    terminal.sees("1/2").sees("▶ b").keys("]").sees("▶ later").sees("cut off");
    append(&path, tail);
    terminal.sees("last f32[2] torch.neg(later)").loses("cut off").sees("▶ later");
}

#[test]
fn truncate_leaves_what_is_left() {
    let (_folder, path, mut terminal) = on_b();
    let first = fs::metadata(&path).unwrap().len();
    append(&path, &graph("two", &["later"]));
    terminal.sees("1/2");
    fs::File::options().write(true).open(&path).unwrap().set_len(first).unwrap();
    terminal.sees("1/1").sees("▶ b");
}

#[test]
fn rewrite_longer_in_place_is_no_append() {
    let (_folder, path, mut terminal) = on_b();
    let longer = graph("one", &["first", "second", "a", "b", "d"]);
    fs::File::options().write(true).open(&path).unwrap().write_all(longer.as_bytes()).unwrap();
    terminal.sees("d f32[2] torch.neg(b)").sees("1/1").sees("▶ b").loses("c f32[2]");
}

#[test]
fn rewrite_of_the_same_length() {
    let (_folder, path, mut terminal) = on_b();
    fs::File::options().write(true).open(&path).unwrap().write_all(graph("one", &["b", "y", "z"]).as_bytes()).unwrap();
    terminal.sees("z f32[2] torch.neg(y)").sees("▶ b");
}

#[test]
fn replace_by_rename_keeps_the_graph_though_its_number_changes() {
    let (folder, path, mut terminal) = on_b();
    fs::write(folder.path().join("new"), graph("zero", &["b"]) + &graph("one", &["fresh", "b"])).unwrap();
    fs::rename(folder.path().join("new"), path).unwrap();
    terminal.sees("2/2").sees("▶ b f32[2] torch.neg(fresh)");
}

#[test]
fn delete_keeps_the_view_and_recreate_replaces_it() {
    let (_folder, path, mut terminal) = on_b();
    fs::remove_file(&path).unwrap();
    terminal.sees("showing the last good view; dump.txt is gone").sees("▶ b");
    fs::write(&path, graph("one", &["again", "b"])).unwrap();
    terminal.sees("▶ b f32[2] torch.neg(again)").loses("last good view");
}

#[test]
fn the_selection_outlasts_a_state_that_lacks_its_node() {
    let (_folder, path, mut terminal) = on_b();
    fs::write(&path, graph("one", &["only"])).unwrap();
    terminal.sees("only f32[2]");
    fs::write(&path, graph("one", &["p", "q", "r", "b"])).unwrap();
    terminal.sees("▶ b f32[2] torch.neg(r)");
}

#[test]
fn a_file_and_its_folder_may_not_exist_yet() {
    let folder = tempfile::tempdir().unwrap();
    let mut terminal = watch(&folder, &["later/dump.txt"]);
    terminal.sees("later/dump.txt does not exist yet");
    fs::create_dir(folder.path().join("later")).unwrap();
    fs::write(folder.path().join("later/dump.txt"), graph("one", &["a"])).unwrap();
    terminal.sees("▶ a").loses("does not exist");
}

#[test]
fn half_written_and_broken_json_keep_the_last_good_view() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("d.json");
    let dump = |name: &str| {
        format!(r#"{{"graphs": [{{"nodes": [{{"name": "{name}", "target": "f"}}, {{"name": "end"}}]}}]}}"#)
    };
    fs::write(&path, dump("old")).unwrap();
    let mut terminal = watch(&folder, &["d.json"]);
    terminal.sees("▶ old");
    fs::write(&path, &dump("new")[..58]).unwrap();
    terminal.sees("showing the last good view; d.json: line 1, column 59: the JSON ends early").sees("▶ old");
    fs::write(&path, dump("new").replace("\"f\"", "f")).unwrap();
    terminal.sees("showing the last good view; d.json: line 1, column 50: expected a value").sees("▶ old");
    fs::write(&path, dump("new")).unwrap();
    terminal.sees("▶ new").loses("last good view");
}

#[test]
fn a_folder_picks_up_new_files() {
    let folder = tempfile::tempdir().unwrap();
    let mut terminal = watch(&folder, &["."]);
    terminal.sees("no file there is a dump");
    fs::write(folder.path().join("rank_10.txt"), graph("one", &["ten"])).unwrap();
    terminal.sees("▶ ten").keys("k").sees("▶ x").keys("j").sees("▶ ten");
    fs::write(folder.path().join("rank_2.txt"), graph("one", &["two"])).unwrap();
    terminal.sees("2/2").sees("▶ ten").keys("[").sees("▶ two");
}

#[test]
fn the_source_on_screen_is_watched_and_may_appear_later() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("train.log"), text("torch-2.16/train.log")).unwrap();
    let mut terminal = watch(&folder, &["train.log", "--node", "wide"]);
    terminal.sees("model.py is not here; --source-root DIR says where to look").sees("14 ▶ 4× wide = x.float()");
    fs::write(folder.path().join("model.py"), text("project/model.py")).unwrap();
    terminal.sees("model.py:14 · Norm.forward").loses("is not here");
    fs::write(folder.path().join("model.py"), text("edited/model.py")).unwrap();
    terminal.sees("moved: line 14 is now line 17").sees("17 ▶ 4× wide = x.float()");
}

#[test]
fn no_watch_needs_the_file_to_be_there() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(watch(&folder, &["--no-watch", "none.log"]).sees("none.log: No such file").status(), 2);
}

#[test]
fn a_graph_and_a_node_that_are_asked_for_may_come_later() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dump.txt");
    fs::write(&path, graph("one", &["a"])).unwrap();
    let mut terminal = watch(&folder, &["dump.txt", "-g", "2", "--node", "d"]);
    terminal.sees("there is no graph 2");
    let mut file = fs::OpenOptions::new().append(true).open(&path).unwrap();
    file.write_all(graph("two", &["b", "c", "d"]).as_bytes()).unwrap();
    terminal.sees("2/2").sees("▶ d").loses("there is no graph 2");
}

#[test]
fn a_graph_that_is_cut_off_opens_though_it_lacks_the_node() {
    let folder = tempfile::tempdir().unwrap();
    let cut = graph("two", &["b", "c"]).replace(
        "        return (c,)
",
        "",
    );
    fs::write(folder.path().join("dump.txt"), graph("one", &["a"]) + &cut).unwrap();
    watch(&folder, &["dump.txt", "-g", "2", "--node", "d"]).sees("2/2").sees("this graph has no node `d`");
}
