use std::path::PathBuf;

use anyhow::Result;

use super::{Outcome, Session, pick};
use crate::model::{Graph, NodeId};
use crate::present::dump_format::DumpWriter;
use crate::present::node::{self, Columns};
use crate::present::outline::{self, Row};
use crate::present::places::Places;
use crate::present::source;
use crate::store::{GraphId, Store};
use crate::style::{Role, Styled};

/// Print a graph with its source lines and module headings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  graphview show train.log --graph 0/1:forward")]
pub struct Args {
    /// A file, a folder or - [default: piped standard input]
    input: Option<PathBuf>,
    /// A number, a kind, a compile id, both (0/1:forward) or part of a name [default: 1]
    #[arg(short, long, value_name = "G")]
    graph: Option<String>,
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    let store = session.open_graphs(args.input.as_slice())?;
    let (id, graph) = pick::one_graph(&store, args.graph.as_deref())?;
    let shown: Vec<NodeId> = (0..graph.nodes().len()).collect();
    if session.options.json {
        DumpWriter::nodes_alone(&mut session.out, &store, id, &graph, &shown)?;
    } else {
        print_text(&store, id, &graph, &shown, session)?;
    }
    Ok(Outcome::Done)
}

fn print_text(store: &Store, id: GraphId, graph: &Graph, shown: &[NodeId], session: &mut Session) -> Result<()> {
    let Session { out, locator, .. } = session;
    let places = Places::new(store, locator);
    let columns = Columns::fitting(shown.iter().map(|&id| &graph.nodes()[id]), Columns { name: 32, value: 28 });
    out.line(&Styled::new(Role::Title, format!("===== {} =====", graph.info.name)))?;
    let mut last_frame = None;
    for row in outline::rows(graph, shown.iter().copied()) {
        let line = match row {
            Row::Heading(node) => {
                last_frame = None;
                out.blank()?;
                outline::heading(graph, node as NodeId)
            }
            Row::Unparsed(index) => outline::unparsed(&graph.unparsed[index as usize]),
            Row::Node(node) => {
                let this = &graph.nodes()[node as usize];
                let frame = this.frame().map(|frame| (frame, this.backward));
                if this.is_call() && frame != last_frame {
                    let comment = match frame {
                        Some((frame, backward)) => {
                            Styled::new(Role::Dim, if backward { "  # gradient of " } else { "  # " })
                                .and(&source::frame_line(frame, &places.spell(store.file_of(id), frame)))
                        }
                        None => Styled::new(Role::Dim, "  # no source recorded"),
                    };
                    out.line(&comment)?;
                    last_frame = frame;
                }
                Styled::new(Role::Plain, "  ").and(&node::row(graph, node as NodeId, columns, usize::MAX, usize::MAX))
            }
        };
        out.line(&line)?;
    }
    if graph.nodes().iter().flat_map(|node| node.modules.last()).any(|module| module.inferred) {
        out.lines([
            Styled::default(),
            Styled::new(Role::Dim, format!("{} marks what is inferred, not stated by the dump", node::INFERRED)),
        ])?;
    }
    Ok(out.lines((!graph.info.complete).then(|| Styled::new(Role::Warning, "(cut off)")))?)
}
