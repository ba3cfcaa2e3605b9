use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::progress::Progress;
use super::{Outcome, Session, pick, tell};
use crate::analysis::lines::LineIndex;
use crate::answer::select;
use crate::model::GraphId;
use crate::present::dump_format::DumpWriter;
use crate::present::outline;
use crate::source::Locator;
use crate::store::Store;

/// Write the graphs, events and generated code in graphview's JSON dump format
#[derive(clap::Args)]
#[command(after_help = "Example:\n  graphview convert train.log --embed-source -o report.json")]
pub struct Args {
    /// Files, folders or - [default: piped standard input]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A number, a kind, a compile id, both (0/1:forward) or part of a name [default: all]
    #[arg(short, long, value_name = "G")]
    graph: Option<String>,
    /// Write to FILE, which is replaced only once the dump is whole
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Include the source files, so that the dump is complete on another machine
    #[arg(long)]
    embed_source: bool,
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    let store = session.open(&args.inputs)?;
    if store.is_empty() {
        return Ok(Outcome::NothingFound);
    }
    let ids = select::graphs(&store, args.graph.as_deref())?;
    let locator = args.embed_source.then_some(&*session.locator);
    match args.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => save(&store, &ids, locator, path)?,
        None => write(&store, &ids, locator, &mut session.out)?,
    }
    Ok(Outcome::Done)
}

/// Replaces `path` in one step, so that a viewer which watches it never sees half a dump.
pub fn save(store: &Store, ids: &[GraphId], embed_from: Option<&Locator>, path: &Path) -> Result<()> {
    let name = || path.display().to_string();
    // Through a link, so that it stays one.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let is_target = |input: &PathBuf| input.canonicalize().is_ok_and(|input| input == target);
    if store.files().iter().filter_map(|file| file.label.path.as_ref()).any(is_target) {
        bail!("{}: this is an input, and writing to it would destroy it", name());
    }
    let write_to = |file: &std::fs::File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(store, ids, embed_from, &mut out).and_then(|()| Ok(out.flush()?)).with_context(name)
    };
    if target.exists() && !target.is_file() {
        return write_to(&std::fs::File::options().write(true).open(&target).with_context(name)?);
    }
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let create = |path: &Path| std::fs::File::create_new(path);
    let temporary = tempfile::Builder::new().make_in(folder, create).with_context(name)?;
    if let Ok(metadata) = target.metadata() {
        temporary.as_file().set_permissions(metadata.permissions()).with_context(name)?;
    }
    write_to(temporary.as_file())?;
    temporary.persist(&target).with_context(name)?;
    Ok(())
}

fn write(store: &Store, ids: &[GraphId], embed_from: Option<&Locator>, out: &mut dyn Write) -> Result<()> {
    let writer = DumpWriter { dump: store, graphs: ids };
    let total = ids.len();
    let progress = Progress::new(move |done| format!("converting graph {done} of {total}"));
    let mut sources = Sources::embedded_in(store);
    writer.start(out)?;
    let convert = |id| {
        let graph = store.graph(id)?;
        let mut json = Vec::new();
        writer.graph(&mut json, id, &graph, graph.ids())?;
        Ok((json, outline::damage(&graph), embed_from.map(|_| LineIndex::of(&graph))))
    };
    store.for_each(ids, convert, |id, (json, damage, index)| {
        pick::warn_of_damage(store, id, damage);
        if let Some((locator, index)) = embed_from.zip(index) {
            sources.add(store, id, &index, locator);
        }
        progress.add(1);
        Ok(out.write_all(&json)?)
    })?;
    writer.end(out, &sources.finish())
}

/// By recorded path: the text, or why there is none.
struct Sources(BTreeMap<String, Result<Arc<str>, &'static str>>);

impl Sources {
    fn embedded_in(store: &Store) -> Self {
        let embedded = store.files().iter().rev().flat_map(|file| file.catalog.sources.iter());
        Self(embedded.map(|(path, text)| (path.clone(), Ok(text.clone()))).collect())
    }

    /// Today's text is embedded only if it is the one that the graph was made from.
    fn add(&mut self, store: &Store, id: GraphId, index: &LineIndex, locator: &Locator) {
        for (path, lines) in index.files().filter(|(path, _)| !path.starts_with('<')) {
            let resolved = store.resolve(locator, store.file_of(id), path, lines);
            let is_users = lines.values().any(|made| made.frame.is_users());
            let text = match &resolved.on_disk {
                _ if resolved.embedded.is_some() || (!is_users && !resolved.is_unchanged()) => continue,
                None => Err("it is not here; --source-root DIR says where to look"),
                Some(_) if !resolved.is_unchanged() => Err("it has changed since the dump was made"),
                // A dump may name any file, and the result is meant to be shared.
                Some(_) if !path.ends_with(".py") => Err("it is no Python file"),
                Some(file) => Ok(file.text.clone()),
            };
            if !self.0.get(&**path).is_some_and(Result::is_err) {
                self.0.insert(path.to_string(), text);
            }
        }
    }

    fn finish(self) -> BTreeMap<String, Arc<str>> {
        let kept = |(path, text): (String, Result<Arc<str>, &str>)| {
            let text = text.map_err(|cause| tell(&format!("{path} is not embedded: {cause}"))).ok()?;
            Some((path, text))
        };
        self.0.into_iter().filter_map(kept).collect()
    }
}
