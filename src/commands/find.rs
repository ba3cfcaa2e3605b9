use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::operands::input_and;
use super::progress::Progress;
use super::{Outcome, Session, pick, tell};
use crate::analysis::query::{self, Need, Query};
use crate::present::dump_format::write_json;
use crate::present::matches::{self, By, NodePlace, Tally};
use crate::present::outline;
use crate::present::places::Places;
use crate::store::{Gap, GraphId, Store};
use crate::style::{Role, Styled};
use crate::text::{counted, pad};

/// Print the nodes that match a query, with their source lines
#[derive(clap::Args)]
#[command(override_usage = "graphview find [OPTIONS] [INPUT] <QUERY>", after_help = words_and_examples())]
pub struct Args {
    /// A file, a folder or - [default: piped standard input]
    #[arg(allow_hyphen_values = true)]
    input: Option<PathBuf>,
    /// Words that must all hold, as one argument
    #[arg(allow_hyphen_values = true)]
    query: Option<String>,
    /// A number, a kind, a compile id, both (0/1:forward) or part of a name [default: all]
    #[arg(short, long, value_name = "G")]
    graph: Option<String>,
    /// Count the matches in groups
    #[arg(long, value_name = "GROUP")]
    by: Option<By>,
}

fn words_and_examples() -> String {
    let words: String = query::help().iter().map(|(word, help)| format!("  {}{help}\n", pad(word, 22))).collect();
    format!(
        "Words:\n{words}
Examples:
  graphview find train.log cast:f32 --graph 1
  graphview find train.log 'is:saved bytes>1K -module:attn' --by line"
    )
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    let (input, query) = input_and("QUERY", &args.input, &args.query)?;
    // A query may start with a hyphen, so a mistyped flag arrives as one.
    ensure!(!query.starts_with("--"), "no such flag: {query}; `graphview find --help` lists them");
    let query = Query::parse(query).context("bad query")?;
    let store = session.open_graphs(input)?;
    let graphs = pick::graphs(&store, args.graph.as_deref())?;
    print(&Search { store: &store, graphs: &graphs, query: &query, by: args.by }, session)
}

pub struct Search<'a> {
    pub store: &'a Store,
    pub graphs: &'a [GraphId],
    pub query: &'a Query,
    pub by: Option<By>,
}

/// What one graph adds to the output. It is made on any core, and the graph is freed there.
#[derive(Default)]
struct Share {
    count: usize,
    lines: Vec<Styled>,
    /// Items of a list, each after a comma.
    json: Vec<u8>,
    tally: Tally,
    gap: Option<Gap>,
    damage: Option<String>,
}

impl Search<'_> {
    fn share(&self, id: GraphId, places: &Places<'_>, is_json: bool) -> Result<Share> {
        let needs_modules = self.query.needs(Need::Modules) || self.by == Some(By::Module);
        let graph = if needs_modules { self.store.graph(id)? } else { Arc::new(self.store.parse(id)?) };
        let found = self.store.search(self.query, id, &graph)?;
        let mut share =
            Share { count: found.nodes.len(), gap: found.gap, damage: outline::damage(&graph), ..Share::default() };
        if let Some(by) = self.by {
            share.tally = Tally::of(by, id, &graph, &found.nodes);
        }
        if is_json {
            for &node in &found.nodes {
                share.json.extend(b",\n");
                write_json(&mut share.json, &NodePlace::new(id, &graph.nodes()[node]))?;
            }
        } else if self.by.is_none() {
            share.lines = matches::lines(&graph, &found.nodes, |frame| places.spell(self.store.file_of(id), frame));
        }
        Ok(share)
    }
}

pub fn print(search: &Search<'_>, session: &mut Session) -> Result<Outcome> {
    let (store, is_json, total) = (search.store, session.options.json, search.graphs.len());
    let Session { out, locator, .. } = session;
    let places = Places::new(store, locator);
    let mut progress = Some(Progress::new(move |done| format!("searching graph {done} of {total}")));
    let (mut count, mut tally, mut gaps) = (0, Tally::default(), BTreeMap::<Gap, Vec<GraphId>>::new());
    if is_json {
        out.write_all(b"{\"matches\":[")?;
    }
    let take = |id, share: Share| {
        // Once results flow to the terminal they show the progress, and a pager may own the screen.
        progress.take_if(|_| (share.count > 0 && (is_json || search.by.is_none())) && io::stdout().is_terminal());
        if let Some(progress) = &progress {
            progress.add(1);
        }
        pick::warn_of_damage(store, id, share.damage);
        if let Some(gap) = share.gap {
            gaps.entry(gap).or_default().push(id);
        }
        out.write_all(share.json.get(usize::from(count == 0)..).unwrap_or_default())?;
        if !share.lines.is_empty() {
            let amount = format!(": {}", counted(share.count, "match"));
            out.lines((count > 0).then(Styled::default))?;
            out.line(&matches::graph_title(id, store.info(id)).with(Role::Dim, amount))?;
            out.lines(share.lines)?;
        }
        count += share.count;
        tally.add(share.tally);
        Ok(())
    };
    store.for_each(search.graphs, |id| search.share(id, &places, is_json), take)?;
    drop(progress);

    let groups = tally.groups();
    if is_json {
        out.write_all(b"]")?;
        if search.by.is_some() {
            out.write_all(b",\n\"groups\":")?;
            write_json(out, &groups)?;
        }
        out.write_all(b"}\n")?;
    } else if let Some(by) = search.by.filter(|_| count > 0) {
        out.line(&matches::groups_heading(by))?;
        out.lines(groups.iter().map(|group| group.line(|id, frame| places.spell(store.file_of(id), frame))))?;
    }
    out.flush()?;
    if count == 0 {
        tell(&format!("no match in {}", name_graphs(search.graphs)));
    }
    // That other stages have no saved nodes, and some graphs no modules, is news only if nothing else was found.
    gaps.retain(|gap, _| count == 0 || !matches!(gap, Gap::NotForward | Gap::NoModules));
    gaps.iter().for_each(|(gap, ids)| tell(&format!("{}: {}", name_graphs(ids), gap.reason())));
    Ok(Outcome::found(count > 0))
}

/// `graph 3`, `graphs 3, 7`, `120 graphs`.
fn name_graphs(ids: &[GraphId]) -> String {
    let numbers = || ids.iter().map(|id| (id + 1).to_string()).collect::<Vec<_>>().join(", ");
    match ids.len() {
        1 => format!("graph {}", numbers()),
        2..=5 => format!("graphs {}", numbers()),
        count => counted(count, "graph"),
    }
}
