//! Which graph of one run is which of another: by rank, compile id, kind, then order.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::model::GraphId;
use crate::store::Dump;

/// Some graphs of a dump, in order.
#[derive(Clone, Copy)]
struct Side<'a> {
    dump: &'a Dump,
    graphs: &'a [GraphId],
}

impl Side<'_> {
    fn ranks(&self) -> BTreeSet<Option<u32>> {
        self.graphs.iter().map(|&id| self.dump.info(id).origin.rank).collect()
    }

    fn has_compile_ids(&self) -> bool {
        self.graphs.iter().any(|&id| self.dump.info(id).origin.compile_id.is_some())
    }

    /// The name up to its number: `Forward graph 3` and `__compiled_fn_7_5476…` count compiles.
    fn stem(&self, id: GraphId) -> &str {
        self.dump.info(id).name.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default()
    }
}

struct Pairing<'a> {
    sides: [Side<'a>; 2],
    partners: [FxHashMap<GraphId, GraphId>; 2],
}

impl Pairing<'_> {
    /// Pairs, in order, those of `graphs` that are single and have equal keys.
    fn join_by<K: Hash + Eq>(&mut self, graphs: [&[GraphId]; 2], key: impl Fn(usize, GraphId) -> K) {
        let mut waiting: FxHashMap<K, VecDeque<GraphId>> = FxHashMap::default();
        for &id in graphs[1].iter().filter(|id| !self.partners[1].contains_key(id)) {
            waiting.entry(key(1, id)).or_default().push_back(id);
        }
        for &id in graphs[0] {
            if !self.partners[0].contains_key(&id)
                && let Some(partner) = waiting.get_mut(&key(0, id)).and_then(VecDeque::pop_front)
            {
                self.partners[0].insert(id, partner);
                self.partners[1].insert(partner, id);
            }
        }
    }

    fn join_roots(&mut self) {
        let sides = self.sides;
        let roots: [Vec<GraphId>; 2] =
            sides.map(|side| side.graphs.iter().copied().filter(|&id| side.dump.parent(id).is_none()).collect());
        let roots = [&roots[0][..], &roots[1][..]];
        // Sides without a rank in common, such as two ranks of one job, are paired rank by rank.
        let ranks = sides.map(|side| side.ranks());
        let (shares_rank, ranks) = (!ranks[0].is_disjoint(&ranks[1]), ranks.map(Vec::from_iter));
        let uses_ids = sides.iter().all(Side::has_compile_ids);
        let stage = |side: usize, id| {
            let info = sides[side].dump.info(id);
            let nth_rank = || ranks[side].binary_search(&info.origin.rank).ok().map(|nth| nth as u32);
            let rank = if shares_rank { info.origin.rank } else { nth_rank() };
            (rank, info.origin.compile_id.as_ref().filter(|_| uses_ids), info.kind)
        };
        // Formats record different passes of one stage, so a name that both have counts for more than order.
        self.join_by(roots, |side, id| (stage(side, id), sides[side].stem(id)));
        self.join_by(roots, |side, id| (stage(side, id), sides[side].stem(id).to_lowercase().contains("before")));
        self.join_by(roots, stage);
        // Inputs with nothing in common, such as a pasted graph and a log, were still given to be compared.
        if self.partners[0].is_empty() {
            self.join_by(roots, |side, id| sides[side].dump.info(id).kind);
        }
        if self.partners[0].is_empty() {
            self.join_by(roots, |_, _| ());
        }
    }

    /// A parent stands before its subgraphs, so it has its partner by the time that they are looked at.
    fn join_subgraphs(&mut self) {
        let sides = self.sides;
        let children = sides.map(|side| {
            let mut children: FxHashMap<GraphId, Vec<GraphId>> = FxHashMap::default();
            for (id, parent) in side.graphs.iter().filter_map(|&id| Some((id, side.dump.parent(id)?))) {
                children.entry(parent).or_default().push(id);
            }
            children
        });
        for id in sides[0].graphs {
            let theirs = self.partners[0].get(id).and_then(|partner| children[1].get(partner));
            if let Some((ours, theirs)) = children[0].get(id).zip(theirs) {
                self.join_by([ours, theirs], |side, id| sides[side].stem(id));
                self.join_by([ours, theirs], |_, _| ());
            }
        }
    }
}

/// A graph of the old run and its partner in the new one. One of them may be missing.
pub type GraphPair = (Option<GraphId>, Option<GraphId>);

/// Each graph of `old` with its partner, and then the graphs that only `new` has.
fn pair(old: Side<'_>, new: Side<'_>) -> Vec<GraphPair> {
    let mut pairing = Pairing { sides: [old, new], partners: Default::default() };
    pairing.join_roots();
    pairing.join_subgraphs();
    let [of_old, of_new] = pairing.partners;
    let only_new = new.graphs.iter().filter(|id| !of_new.contains_key(id)).map(|&id| (None, Some(id)));
    old.graphs.iter().map(|&id| (Some(id), of_old.get(&id).copied())).chain(only_new).collect()
}

/// Each graph of `old` with its partner in `new`, and then the graphs that only `new` has.
pub fn of_runs(old: &Dump, new: &Dump) -> Vec<GraphPair> {
    let [old_graphs, new_graphs] = [old, new].map(|dump| Vec::from_iter(dump.graph_ids()));
    pair(Side { dump: old, graphs: &old_graphs }, Side { dump: new, graphs: &new_graphs })
}

/// The lowest rank's graphs with those of each other rank. Empty unless there are several ranks.
pub fn of_ranks(dump: &Dump) -> Vec<GraphPair> {
    let rank = |id: &GraphId| dump.info(*id).origin.rank;
    let mut graphs: Vec<GraphId> = dump.graph_ids().filter(|id| rank(id).is_some()).collect();
    graphs.sort_by_key(rank);
    let mut ranks = graphs.chunk_by(|a, b| rank(a) == rank(b)).map(|graphs| Side { dump, graphs });
    let Some(lowest) = ranks.next() else { return Vec::new() };
    ranks.flat_map(|other| pair(lowest, other)).collect()
}
