//! Which graphs a `--graph` value means.

use anyhow::{Result, bail};

use super::{Dump, GraphId};
use crate::model::{GraphInfo, Kind, Origin};
use crate::text::{counted, nearest};

impl Dump {
    /// The graphs that `wanted` means, or all of them. An error if it means none.
    pub fn select(&self, wanted: Option<&str>) -> Result<Vec<GraphId>> {
        let all = || 0..self.graph_count();
        let Some(wanted) = wanted else { return Ok(all().collect()) };
        if !wanted.is_empty() && wanted.bytes().all(|b| b.is_ascii_digit()) {
            return match wanted.parse::<usize>() {
                Ok(number) if (1..=self.graph_count()).contains(&number) => Ok(vec![number - 1]),
                _ => bail!(
                    "there is no graph {wanted}: the input has {}, numbered from 1",
                    counted(self.graph_count(), "graph")
                ),
            };
        }
        let is_stage = |info: &GraphInfo, word: &str| {
            info.kind.name() == word || info.origin.compile_id.as_deref() == Some(Origin::without_attempt(word))
        };
        let matching = |test: &dyn Fn(&GraphInfo) -> bool| all().filter(|&id| test(self.info(id))).collect::<Vec<_>>();
        let mut found = matching(&|info| wanted.split(':').all(|word| is_stage(info, word)));
        if found.is_empty() && Kind::from_name(wanted).is_none() {
            let (compile, part) = wanted.split_once(':').filter(|(id, _)| id.contains('/')).unwrap_or(("", wanted));
            let part = part.to_lowercase();
            found = matching(&|info| {
                (compile.is_empty() || is_stage(info, compile)) && info.name.to_lowercase().contains(&part)
            });
        }
        if found.is_empty() {
            let infos = all().take(10_000).map(|id| self.info(id));
            let words = infos.flat_map(|info| {
                [info.kind.name(), &*info.name, info.origin.compile_id.as_deref().unwrap_or_default()]
            });
            let advice = Some(nearest(wanted, words)).filter(|advice| !advice.is_empty());
            bail!("no graph matches `{wanted}`{}", advice.as_deref().unwrap_or("; `graphview list` shows them"));
        }
        Ok(found)
    }
}
