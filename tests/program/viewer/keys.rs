//! Moving, searching, the mouse, the editor and the clipboard.

use std::fs;

use super::terminal::{NARROW, Terminal, WIDE, eventually, graph};
use crate::support::{PROGRAM, data};

const BACK: &str = "\x0f";
const FORWARD: &str = "\x12";
const ESCAPE: &str = "\x1b";

fn train(screen: (u16, u16)) -> Terminal {
    let mut terminal = Terminal::open(screen, &["torch-2.16/train.log"]);
    terminal.sees("▶ x bf16[2,8,32]").sees("model.py:58 · Decoder.forward");
    terminal
}

#[test]
fn moves_by_node_page_and_graph() {
    let mut terminal = train(NARROW);
    terminal.keys("j").sees("▶ wide").sees("↑ x").sees("↓ pow_1").sees("14 ▶ 4× wide = x.float()");
    terminal.keys("\x1b[B").sees("▶ pow_1").keys("k").sees("▶ wide");
    terminal.keys(" ").loses("▶ wide").keys("G").sees("▶ output").keys("g").sees("▶ embed.weight");
    terminal.keys("]").sees("2/8 joint 0/0").keys("}").sees("6/8 joint 0/1").keys("{[").sees("1/8 dynamo 0/0");
    terminal.keys(":0/1:backward\r").sees("8/8 backward 0/1").keys(":nonsense\r").sees("no graph matches `nonsense`");
}

#[test]
fn follows_inputs_and_users_with_a_history() {
    let mut terminal = train(NARROW);
    terminal.keys("jl").sees("▶ pow_1").sees("user 1 of 2").keys(";").sees("▶ mul f32");
    terminal
        .keys("h")
        .sees("▶ wide")
        .keys(BACK)
        .sees("▶ mul f32")
        .keys(BACK)
        .sees("▶ wide")
        .keys(FORWARD)
        .sees("▶ mul f32");
    terminal.keys("]").sees("2/8").keys(BACK).sees("1/8").sees("▶ mul f32");
}

#[test]
fn goes_from_a_source_line_to_its_nodes() {
    let mut terminal = train(NARROW);
    terminal.keys("j").sees("model.py:14").keys("\tjj\r").sees("▶ mul f32").sees("model.py:16").sees("node 1 of 12");
    terminal.keys("\tkkk\r").sees("line 13 made no node");
}

#[test]
fn searches_as_you_type() {
    let mut terminal = train(NARROW);
    terminal.keys("/rsq").sees("▶ scale f32").keys(ESCAPE).sees("▶ x bf16");
    terminal.keys("/SOFTMAX\r").sees("▶ softmax bf16").keys("n").sees("▶ softmax_1").keys("N").sees("▶ softmax bf16");
    terminal.keys(BACK).sees("▶ x bf16").keys("/no such thing").sees("no match for `no such thing`");
}

#[test]
fn sizes_the_context_window() {
    let mut terminal = train(NARROW);
    terminal
        .keys("jj")
        .sees("%pow_1 : [num_users=1] = call_method[target=pow](args = (%wide, 2), kwargs = {})")
        .sees("%wide : ")
        .loses("%x : ");
    terminal.keys("+").sees("3 nodes").sees("%x : [num_users=2]").keys("--").sees("1 node").loses("%wide : ");
}

#[test]
fn shows_a_nodes_full_text_and_the_keys() {
    let mut terminal = train(NARROW);
    terminal
        .keys("j\r")
        .sees("strides 256, 32, 1")
        .sees("users pow_1, mul")
        .sees("/home/user/project/model.py:14 in forward");
    terminal.keys("q").loses("strides").keys("??").sees("j down ctrl-n down a row").keys("G").sees("q ctrl-c quit");
}

#[test]
fn steps_through_a_stack() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/dump.json.zst", "--node", "wide"]);
    terminal.sees("model.py:14 · Norm.forward").sees("frame 3 of 3").keys("u").sees("model.py:46 · Block.forward");
    terminal.keys("uu").sees("model.py:60").sees("this is the outermost frame").keys("U").sees("frame 2 of 3");
}

#[test]
fn the_mouse_selects_and_scrolls() {
    let mut terminal = train(WIDE);
    terminal.click("wide.pow(2)").sees("▶ pow_1").keys("\x1b[<65;40;8M").sees("▶ scale");
    terminal.click("backward").sees("4/8 backward 0/0");
}

#[test]
fn any_size_of_screen_works() {
    let mut terminal = train(WIDE);
    terminal.sees("Module stack").resize(NARROW).loses("Module stack").sees("▶ x").sees("58 ▶");
    for (screen, keys) in [((1, 1), "j?jqm"), ((7, 3), "\tL\t"), ((200, 2), "v?"), ((20, 60), "\r")] {
        terminal.resize((screen.0 + 1, screen.1 + 1)).keys(keys);
    }
    // A resize may overtake the keys before it, so which pane they reached is not known.
    terminal.resize(WIDE).keys(":3\r").sees("3/8 forward 0/0").sees("┌ Context");
}

#[test]
fn opens_the_editor_at_the_line_without_a_shell_seeing_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap().join("a $(touch hacked) b");
    fs::create_dir(&root).unwrap();
    fs::copy(data("edited/model.py"), root.join("model.py")).unwrap();
    let log = data("torch-2.16/train.log");
    let argv = [PROGRAM, log.to_str().unwrap(), "--node", "wide", "--source-root", root.to_str().unwrap()];
    let mut terminal =
        Terminal::start(NARROW, folder.path(), &argv, &[("EDITOR", "read word; printf '%s\\n' $word > edited")]);
    terminal.sees("model.py:17").keys("e").is_restored().keys("typed\n").sees("▶ wide");
    let expected = format!("typed\n+17\n{}/model.py\n", root.display());
    assert_eq!(fs::read_to_string(folder.path().join("edited")).unwrap(), expected);
    assert!(!folder.path().join("hacked").exists());
}

#[test]
fn copies_through_the_terminal() {
    use base64::Engine;
    let mut terminal = train(NARROW);
    for (keys, text) in [
        ("jy", "%wide : [num_users=2] = call_method[target=float](args = (%x,), kwargs = {})"),
        ("\ty", "project/model.py:14"),
    ] {
        let sequence = format!("\x1b]52;c;{}\x07", base64::engine::general_purpose::STANDARD.encode(text));
        terminal.keys(keys).sees("copied");
        eventually(|| terminal.written().contains(&sequence), || terminal.text());
    }
}

#[test]
fn the_config_file_sets_keys_and_context_and_a_mistake_names_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let start = |config: &str| {
        fs::create_dir_all(folder.path().join(".config/graphview")).unwrap();
        fs::write(folder.path().join(".config/graphview/config.toml"), config).unwrap();
        let log = data("torch-2.16/train.log");
        Terminal::start(
            WIDE,
            folder.path(),
            &[PROGRAM, log.to_str().unwrap()],
            &[("HOME", folder.path().to_str().unwrap())],
        )
    };
    start("context = 5\n[keys]\nw = \"down\"\nj = \"none\"\n")
        .sees("5 nodes")
        .sees("w/k move")
        .sees("▶ x")
        .keys("jw")
        .sees("▶ wide");
    assert_eq!(
        start("\n[keys]\nw = \"dwon\"\n").sees("config.toml:3: no action `dwon`; did you mean down?").status(),
        2
    );
    assert_eq!(start("\ncontxt = 5\n").sees("config.toml:2: unknown field `contxt`").status(), 2);
}

#[test]
fn keys_typed_before_the_first_frame_act_on_the_input() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("dump.txt"), graph("one", &["a"]) + &graph("two", &["b", "c"])).unwrap();
    let script = "stty raw -echo; echo ready; until [ -e go ]; do sleep 0.02; done; exec $GV dump.txt";
    let mut terminal = Terminal::shell(folder.path(), script);
    terminal.sees("ready").keys(":2\rj");
    fs::write(folder.path().join("go"), "").unwrap();
    terminal.sees("2/2").sees("▶ c");
}
