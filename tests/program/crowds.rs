//! Logs of many processes, in which the scan finds a line's graph by a key of its prefix.

use serde_json::Value;

use crate::support::{each, pipe};

const GRAPH: [&str; 6] = [
    "===== Forward graph # =====",
    "class GraphModule(torch.nn.Module):",
    "    def forward(self, x: \"f32[2]\"):",
    "        a#: \"f32[2]\" = torch.ops.aten.neg.default(x);  x = None",
    "        b#: \"f32[2]\" = torch.ops.aten.abs.default(a#);  a# = None",
    "        return (b#,)",
];
const RANKS: usize = 101;

/// The lines of `GRAPH` from each rank, which take their turns in another order for each line.
fn shuffled(prefix: impl Fn(usize, usize) -> String) -> Value {
    let mut log = String::new();
    for (round, line) in GRAPH.iter().enumerate() {
        for turn in 0..RANKS {
            let rank = turn * (7 * round + 1) % RANKS;
            log += &format!("{}{}\n", prefix(rank, round * RANKS + turn), line.replace('#', &rank.to_string()));
        }
    }
    pipe(log, &["convert"]).json()["graphs"].take()
}

#[test]
fn ranks_in_any_order_keep_their_own_lines() {
    let torch = |rank| format!("[rank{rank}]:V0101 12:00:00.000000 {} torch/fx/graph.py:1] [0/0] ", 4000 + rank);
    let cut_into =
        |rank, line| if line > 3 * RANKS && line % 9 == 0 { format!("loading...{}", torch(rank)) } else { torch(rank) };
    for graphs in [
        shuffled(|rank, _| torch(rank)),
        shuffled(|rank, line| format!("10:00:{:02} [rank{rank}] ", line % 60)),
        shuffled(cut_into),
    ] {
        assert_eq!(each(&graphs, "complete"), [true; RANKS]);
        for graph in graphs.as_array().unwrap() {
            let rank = &graph["rank"];
            assert_eq!(graph["name"], format!("Forward graph {rank}"));
            assert_eq!(each(&graph["nodes"], "name"), ["x", &format!("a{rank}"), &format!("b{rank}"), "output"]);
        }
    }
}

#[test]
fn ranks_behind_a_counter_keep_their_own_lines() {
    let graphs = shuffled(|rank, line| format!("{line:5} [rank{rank}] "));
    assert_eq!(each(&graphs, "complete"), [true; RANKS]);
}

#[test]
fn any_number_of_processes_may_leave_a_graph_cut_off() {
    let cut_off = |rank: usize| GRAPH[..5].iter().map(move |line| format!("[rank{rank}]:{}\n", line.replace('#', "")));
    let ran = pipe((0..1100).flat_map(cut_off).collect::<String>(), &["list", "--json"]);
    assert_eq!((ran.status, &*ran.stderr), (0, ""));
    assert_eq!(each(&ran.json()["graphs"], "nodes"), [3; 1100]);
}
