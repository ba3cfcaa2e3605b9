//! The space goes to what is being read.

use super::screens::colour_of;
use super::terminal::{NARROW, Terminal};

#[test]
fn the_help_is_one_screen_and_leads_to_every_key() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log"]);
    let screen = terminal.sees("▶ x").keys("?").sees("Fold").sees("j k down, up").sees("q quit").text();
    let help = screen.split_once("━ Keys").unwrap().1;
    assert!(!help.contains("1–") && !help.contains('…'), "{screen}");
}

#[test]
fn hardly_a_row_of_a_backward_graph_is_clipped_on_a_wide_screen() {
    let mut terminal = Terminal::open((170, 45), &["torch-2.16/train.log", "-g", "4", "--node", "mm_4"]);
    let screen = terminal.sees("recompile model.py:57").sees("watching").sees("▶ mm_4").loses("cut off").text();
    assert!(screen.matches("…┃").count() <= 1, "{screen}");
}

#[test]
fn f32_and_half_types_differ_in_colour() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log"]);
    terminal.sees("▶ x");
    assert_ne!(colour_of(&terminal, "f32[2,8,32]").unwrap(), colour_of(&terminal, "bf16[2,8,32]").unwrap());
}

#[test]
fn a_diff_and_the_saved_tensors_are_read_on_a_narrow_screen() {
    let mut terminal = Terminal::open(NARROW, &["torch-2.16/train.log", "edited/train.log.zst"]);
    terminal.sees("1/16").sees("▶ x").keys("s").sees("bf16[16,128] model.py:47 ~layers.0.mlp.0").keys("qd\r");
    terminal.sees("# model.py:49 ~layers.0\n+ mul_3 bf16[2,8,32] linear_1 * 0.5\n").sees("inputs linear_1 → mul_3");
    terminal.keys("\r").sees("9/16").sees("▶ mul_3");
}

#[test]
fn an_error_opens_on_its_explanation_and_has_short_paths() {
    let mut terminal = Terminal::open(NARROW, &["events/fullgraph.trace.zst"]);
    terminal.sees("Hint: Avoid calling builtin `print`").loses("Traceback");
    terminal.keys("/the whole message\r").sees("Traceback (most recent call last)").sees("File \"…/torch/");
}

#[test]
fn the_header_counts_each_kind_of_event() {
    Terminal::open(NARROW, &["events/limit.trace.zst"]).sees("! 2 errors, 3 recompiles");
}
