use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::json;

use super::{Outcome, Session, pick, tell};
use crate::analysis::diff::{Aspect, DiffRow, Status};
use crate::answer::diff::Compared;
use crate::answer::pairs::{self, GraphPair};
use crate::answer::{NotFound, select};
use crate::model::{Event, EventKind, Frame, GraphId};
use crate::present::diff::{self as present, Comparison};
use crate::present::dump_format::write_json;
use crate::present::matches::{NodePlace, graph_title};
use crate::present::places::Places;
use crate::present::{listing, outline};
use crate::store::Store;
use crate::style::{Role, Styled};
use crate::text::counted;

/// Print what changed between two runs, two graphs of one run, or the ranks of one job
///
/// Graphs are paired by rank, compile id, kind, then order. Nodes are matched by structure, so renumbered
/// names, moved lines, addresses and renamed size symbols are no change. The status is 1 if anything differs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  graphview diff before.log after.log
  graphview diff train.log --graph 0/0:dynamo --against 0/1:dynamo
  graphview diff ranks.log")]
pub struct Args {
    /// The old run: a file, a folder or - [default: piped standard input]
    a: Option<PathBuf>,
    /// The new run [default: with --against, A; without, A's other ranks against its lowest]
    b: Option<PathBuf>,
    /// A number in A, a kind, a compile id, both (0/1:forward) or part of a name [default: all]
    #[arg(short, long, value_name = "G")]
    graph: Option<String>,
    /// Compare graph G with this graph, in place of its partner
    #[arg(long, value_name = "H")]
    against: Option<String>,
    /// List every node, without folding what repeats or follows
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    // Here status 1 says that the runs differ, so having nothing to compare is trouble.
    compare(args, session).map_err(|error| match error.downcast::<NotFound>() {
        Ok(NotFound(message)) if message.is_empty() => anyhow::anyhow!("nothing to compare"),
        Ok(NotFound(message)) => anyhow::anyhow!(message),
        Err(error) => error,
    })
}

fn compare(args: &Args, session: &mut Session) -> Result<Outcome> {
    let old = session.open_graphs(args.a.as_slice())?;
    let new =
        if args.b.is_none() || args.b == args.a { old.clone() } else { session.open_graphs(args.b.as_slice())? };
    let pairs = chosen_pairs(args, &old, &new)?;
    let old_of: FxHashMap<GraphId, GraphId> = pairs.iter().filter_map(|&(old, new)| new.zip(old)).collect();
    let paired: Vec<GraphId> = pairs.iter().filter_map(|&(old, new)| old.and(new)).collect();

    let Session { out, options, .. } = session;
    let stores = [&old, &new];
    let job = Job {
        stores: stores.map(|workspace| &**workspace),
        places: stores.map(Places::new),
        json: options.json,
        all: args.all,
    };
    let (mut lists, mut totals, mut differing) = (<[Vec<u8>; 3]>::default(), [0; 3], 0);
    let take = |id, report: Report| {
        for ((store, id), damage) in [(&old, old_of[&id]), (&new, id)].into_iter().zip(report.damage) {
            pick::warn_of_damage(store, id, damage);
        }
        differing += usize::from(report.counts != [0; 3]);
        totals.iter_mut().zip(report.counts).for_each(|(total, count)| *total += count);
        lists.iter_mut().zip(report.lists).for_each(|(list, more)| list.extend(more));
        Ok(out.lines(report.lines)?)
    };
    new.for_each(&paired, |id| job.report([old_of[&id], id]), take)?;

    let single = |pair: &GraphPair| match *pair {
        (Some(id), None) => Some(("A", &old, id)),
        (None, Some(id)) => Some(("B", &new, id)),
        _ => None,
    };
    let unpaired: Vec<_> = pairs.iter().filter_map(single).collect();
    if options.json {
        for (opening, list) in ["{\"added\":[", "],\n\"removed\":[", "],\n\"changed\":["].iter().zip(&lists) {
            out.write_all(opening.as_bytes())?;
            out.write_all(list.get(1..).unwrap_or_default())?;
        }
        out.write_all(b"],\n\"unpaired\":")?;
        write_json(out, &unpaired.iter().map(|&(side, store, id)| graph_fields(side, store, id)).collect::<Vec<_>>())?;
        out.write_all(b"}\n")?;
    } else {
        out.lines(unpaired.iter().map(|&(_, store, id)| unpaired_line(store, id)))?;
        // The title of a lone pair has said it all.
        let is_news = pairs.len() > 1 || differing == 0;
        out.lines(is_news.then(|| summary(paired.len(), differing, totals, unpaired.len())))?;
    }
    tell_of_lone_errors("A", &old, &new);
    tell_of_lone_errors("B", &new, &old);
    Ok(if differing + unpaired.len() == 0 { Outcome::Done } else { Outcome::Differs })
}

/// A run that failed has fewer graphs, and the error says why.
fn tell_of_lone_errors(side: &str, store: &Store, other: &Store) {
    const MOST: usize = 3;
    fn errors(store: &Store) -> impl Iterator<Item = &Event> {
        store.events().map(|id| &store.event(id).1.event).filter(|event| event.kind == EventKind::Error)
    }
    let mut known: FxHashSet<_> = errors(other).map(|error| &error.reason).collect();
    for error in errors(store).filter(|error| known.insert(&error.reason)).take(MOST) {
        let place = error.place.as_ref().map(Frame::short_place);
        tell(&format!("only in {side}: {}", listing::event(error, place.as_deref()).text()));
    }
}

fn chosen_pairs(args: &Args, old: &Store, new: &Store) -> Result<Vec<GraphPair>> {
    if let Some(against) = &args.against {
        let old_id = pick::told(select::one_graph(old, args.graph.as_deref())?);
        let new_id = pick::told(select::one_graph(new, Some(against))?);
        return Ok(vec![(Some(old_id), Some(new_id))]);
    }
    let mut pairs = if args.b.is_some() { pairs::of_runs(old, new) } else { pairs::of_ranks(old) };
    ensure!(!pairs.is_empty(), "nothing to compare with: give a second input, or --graph G --against H");
    let Some(wanted) = args.graph.as_deref() else { return Ok(pairs) };
    // The same number may be another stage in B, so there it counts only if A has no such graph.
    let is_number_in_a = args.b.is_some() && wanted.parse::<usize>().is_ok();
    let (in_old, in_new) = match (select::graphs(old, Some(wanted)), select::graphs(new, Some(wanted))) {
        (Err(error), Err(_)) => bail!(error),
        (Ok(ids), _) if is_number_in_a => (ids, Vec::new()),
        (in_old, in_new) => (in_old.unwrap_or_default(), in_new.unwrap_or_default()),
    };
    let is_among = |id: Option<GraphId>, ids: &[GraphId]| id.is_some_and(|id| ids.binary_search(&id).is_ok());
    pairs.retain(|&(old, new)| is_among(old, &in_old) || is_among(new, &in_new));
    Ok(pairs)
}

/// Arrays hold the old run, then the new one.
struct Job<'a> {
    stores: [&'a Store; 2],
    places: [Places<'a>; 2],
    json: bool,
    all: bool,
}

/// What one pair of graphs adds to the output. Arrays of three hold added, removed and changed nodes.
#[derive(Default)]
struct Report {
    counts: [usize; 3],
    /// Items of JSON lists, each after a comma.
    lists: [Vec<u8>; 3],
    lines: Vec<Styled>,
    damage: [Option<String>; 2],
}

#[derive(Serialize)]
struct ChangeFields<'a> {
    #[serde(flatten)]
    node: NodePlace<'a>,
    module: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    what: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<NodePlace<'a>>,
}

impl Job<'_> {
    fn report(&self, ids: [GraphId; 2]) -> Result<Report> {
        let Compared { old, new, diff } = Compared::load((self.stores[0], ids[0]), (self.stores[1], ids[1]))?;
        let graphs = [&*old, &*new];
        let comparison = Comparison { old: graphs[0], new: graphs[1], diff: &diff };
        let mut report =
            Report { counts: comparison.counts(), damage: graphs.map(outline::damage), ..Report::default() };
        if self.json {
            for row in diff.differences() {
                let [left, right] = [(0, row.left), (1, row.right)]
                    .map(|(side, id)| id.map(|id| (ids[side], &graphs[side].nodes()[id])));
                let Some((graph, node)) = right.or(left) else { continue };
                let fields = ChangeFields {
                    node: NodePlace::new(graph, node),
                    module: node.modules.last().map(|module| &*module.path),
                    what: row.changed.iter().map(Aspect::name).collect(),
                    was: right.and(left).map(|(graph, node)| NodePlace::new(graph, node)),
                };
                let list = &mut report.lists[match row.status() {
                    Status::Added => 0,
                    Status::Removed => 1,
                    Status::Changed | Status::Same => 2,
                }];
                list.extend(b",\n");
                write_json(list, &fields)?;
            }
        } else if report.counts != [0; 3] {
            report.lines = self.lines(ids, &comparison);
        }
        Ok(report)
    }

    fn lines(&self, ids: [GraphId; 2], comparison: &Comparison<'_>) -> Vec<Styled> {
        let display_place = |row: &DiffRow, frame: &Frame| {
            let side = usize::from(row.right.is_some());
            self.places[side].display(self.stores[side].file_of(ids[side]), frame)
        };
        let [old, new] = [0, 1].map(|side| graph_title(ids[side], self.stores[side].info(ids[side])));
        let title = if old == new { new } else { old.with(Role::Dim, " → ").and(&new) };
        let mut lines = vec![title.with(Role::Dim, ": ").and(&present::counts(comparison.counts()))];
        lines.extend(comparison.first_difference(&display_place));
        lines.extend(if self.all { comparison.unfolded(&display_place) } else { comparison.folded(&display_place) });
        lines.push(Styled::default());
        lines
    }
}

fn graph_fields(side: &str, store: &Store, id: GraphId) -> serde_json::Value {
    let info = store.info(id);
    json!({
        "side": side, "graph": id, "name": info.name, "kind": info.kind.name(),
        "compile_id": info.origin.compile_id, "rank": info.origin.rank,
    })
}

fn unpaired_line(store: &Store, id: GraphId) -> Styled {
    (Styled::new(Role::Warning, "no partner: ").and(&graph_title(id, store.info(id))))
        .with(Role::Plain, format!(" {} at ", listing::short_name(store.info(id))))
        .with(Role::Place, store.place_of(id))
}

fn summary(pairs: usize, differing: usize, totals: [usize; 3], unpaired: usize) -> Styled {
    let pairs = format!("{} of graphs", counted(pairs, "pair"));
    let line = match differing {
        0 => Styled::new(Role::Title, format!("no difference in {pairs}")),
        _ => Styled::new(Role::Title, format!("differences in {differing} of {pairs}: ")).and(&present::counts(totals)),
    };
    match unpaired {
        0 => line,
        _ => line.with(Role::Warning, format!("; {} without a partner", counted(unpaired, "graph"))),
    }
}
