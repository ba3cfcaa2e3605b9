//! The source pane: which frame it shows, and in which text.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Cursor, State, Subject};
use crate::analysis::lines::{FileLines, LineIndex};
use crate::index::IndexedFile;
use crate::model::{Frame, Node, user_frame};
use crate::present::margins::Margins;
use crate::present::source;
use crate::source::{Resolved, SourceFile};
use crate::tui::jobs::Lane;
use crate::tui::layout::Pane;

#[derive(Default)]
pub struct SourcePane {
    /// A position in the node's stack, if the user has stepped away from the usual one.
    pub frame: Option<usize>,
    /// Rows of the [`Listing`].
    pub cursor: Cursor,
    /// By recorded path; absent while it is being looked for.
    files: FxHashMap<Arc<str>, Option<Arc<Resolved>>>,
    /// The file and row that the cursor was last put on.
    aimed_at: Option<(Arc<str>, Option<usize>, usize)>,
    height: usize,
}

/// A text in the source pane: a file, or else the lines that the dump quotes.
pub struct Listing<'a> {
    pub frame: &'a Frame,
    pub resolved: &'a Resolved,
    pub lines: &'a FileLines,
    pub file: Option<&'a Arc<SourceFile>>,
    pub marked: u32,
}

impl Listing<'_> {
    pub fn len(&self) -> usize {
        self.file.map_or(self.lines.len(), |file| file.line_count() as usize)
    }

    /// The number and text of the line on `row`.
    pub fn line(&self, row: usize) -> Option<(u32, &str)> {
        match self.file {
            Some(file) => Some((row as u32 + 1, file.line(row as u32 + 1)?)),
            None => self.lines.iter().nth(row).map(|(&line, made)| (line, made.frame.code.as_deref().unwrap_or("…"))),
        }
    }

    fn marked_row(&self) -> usize {
        self.file.map_or_else(|| self.lines.range(..self.marked).count(), |_| self.marked as usize - 1)
    }

    /// The rows that a note takes from the pane.
    fn note_rows(&self) -> usize {
        usize::from(source::drift_note(self.resolved, self.frame.line).is_some())
    }
}

impl SourcePane {
    pub fn forget_files(&mut self) {
        self.files.clear();
    }
}

impl State {
    /// The node whose source is shown. For an input, which has none, that is its first user.
    pub fn source_node(&self) -> Option<&Node> {
        let view = self.graph()?;
        let (id, node) = view.selected().zip(view.node())?;
        let user =
            || view.graph.users(id).take(16).map(|user| &view.graph.nodes()[user]).find(|user| !user.stack.is_empty());
        if node.stack.is_empty() && !node.is_call() { user() } else { Some(node) }
    }

    pub fn frame_position(&self, stack: &[Frame]) -> Option<usize> {
        self.source.frame.filter(|&at| at < stack.len()).or_else(|| user_frame(stack))
    }

    fn source_frame(&self) -> Option<(&Frame, &Arc<LineIndex>, &Arc<IndexedFile>)> {
        match &self.subject {
            Subject::Graph(view) => {
                let stack = &self.source_node()?.stack;
                Some((&stack[self.frame_position(stack)?], &view.lines, view.store.file_of(view.id)))
            }
            Subject::Event(view) => Some((view.event.place.as_ref()?, &view.lines, &view.file)),
            _ => None,
        }
    }

    pub fn has_source(&self) -> bool {
        self.source_frame().is_some()
    }

    pub fn listing(&self) -> Option<Listing<'_>> {
        let (frame, index, _) = self.source_frame()?;
        let resolved = self.source.files.get(&frame.file)?.as_deref()?;
        let text = resolved.text_with(frame.line);
        Some(Listing {
            frame,
            resolved,
            lines: index.file(&frame.file)?,
            file: text.map(|(file, _)| file),
            marked: text.map_or(frame.line, |(_, line)| line),
        })
    }

    pub fn margins<'a>(&'a self, listing: &Listing<'a>) -> Margins {
        let measured = self.graph().map_or(&[][..], |view| &view.measured);
        Margins::new(listing.lines, listing.resolved, listing.file.map(|file| &**file), measured)
    }

    /// Looks for the files again, and keeps the old text on screen until then.
    pub fn reload_source(&mut self) {
        let shown = self.source_frame().map(|(frame, ..)| frame.file.clone());
        self.source.files.retain(|path, _| Some(path) == shown.as_ref());
        self.resolve_source();
    }

    fn resolve_source(&mut self) {
        let Some((frame, index, near)) = self.source_frame() else { return };
        let (path, index, near) = (frame.file.clone(), index.clone(), near.clone());
        let (store, locator) = (self.store.clone(), self.settings.locator.clone());
        // A newer job cancels an older one, whose file must then be asked for again.
        self.source.files.retain(|_, resolved| resolved.is_some());
        self.source.files.entry(path.clone()).or_default();
        let work = move |_: &_| index.file(&path).map(|lines| store.resolve(&locator, &near, &path, lines));
        self.spawn(Lane::Source, work, |state, resolved| {
            let is_awaited = |resolved: &Resolved| state.source.files.contains_key(&resolved.recorded);
            let found =
                resolved.filter(is_awaited).map(|resolved| (resolved.recorded.clone(), Some(Arc::new(resolved))));
            state.source.files.extend(found);
        });
    }

    pub fn source_rows(&self, listing: &Listing<'_>) -> usize {
        self.layout.rows(Pane::Source).saturating_sub(listing.note_rows())
    }

    pub(super) fn settle_source(&mut self) {
        if let Subject::Document(view) = &self.subject {
            return self.highlight(view.text.clone(), view.cursor.top as u32, self.layout.rows(Pane::Main));
        }
        if self.source_frame().is_some_and(|(frame, ..)| !self.source.files.contains_key(&frame.file)) {
            self.resolve_source();
        }
        let Some(listing) = self.listing() else { return };
        let (height, row, mut cursor) = (self.source_rows(&listing), listing.marked_row(), self.source.cursor);
        let aim = Some((listing.frame.file.clone(), listing.file.map(|file| file.text.len()), row));
        if aim != self.source.aimed_at || (height != self.source.height && self.focus != Pane::Source) {
            cursor.at = row;
            // The function from its first line, or as much of it above the mark as fits.
            let start = listing
                .file
                .and_then(|file| file.function_at(listing.marked))
                .map(|function| *function.lines.start() as usize - 1);
            cursor.top = start
                .map(|start| start.saturating_sub(height / 8))
                .filter(|top| row + 2 < top + height)
                .unwrap_or(row.saturating_sub(height / 2));
        } else if self.focus != Pane::Source {
            cursor.at = row;
        }
        if height > 0 && (self.focus == Pane::Source || !cursor.window(height, usize::MAX).contains(&row)) {
            cursor.keep_visible(height, listing.len());
        }
        let file = listing.file.cloned();
        (self.source.cursor, self.source.aimed_at, self.source.height) = (cursor, aim, height);
        if let Some(file) = file {
            self.highlight(file, cursor.top as u32, height);
        }
    }

    pub(super) fn step_source(&mut self, rows: isize) {
        let len = self.listing().map_or(0, |listing| listing.len());
        self.source.cursor.step(rows, len, |_| true);
    }

    pub(super) fn step_frame(&mut self, outward: bool) {
        let Some((stack, at)) =
            self.source_node().and_then(|node| Some((&node.stack, self.frame_position(&node.stack)?)))
        else {
            return;
        };
        match at.checked_add_signed(if outward { -1 } else { 1 }).filter(|&next| next < stack.len()) {
            Some(next) => self.source.frame = Some(next),
            None if stack.len() == 1 => self.say("the dump has only this frame; `graphview run` captures whole stacks"),
            None => self.say(if outward { "this is the outermost frame" } else { "this is the innermost frame" }),
        }
    }

    /// From the line under the cursor to the nodes that it made, starting with the nearest.
    pub(super) fn open_source_line(&mut self) {
        let Some((listing, view)) = self.listing().zip(self.graph()) else { return };
        let Some((line, _)) = listing.line(self.source.cursor.at) else { return };
        let ids = self.margins(&listing).nodes(listing.lines, line);
        let here = view.selected().unwrap_or_default();
        let Some(mut at) = (0..ids.len()).min_by_key(|&at| ids[at].distance_to(here)) else {
            return self.say(format!("line {line} made no node of this graph"));
        };
        while at > 0 && ids[at - 1] + 1 == ids[at] {
            at -= 1;
        }
        self.jump_among(view.store.clone(), "node", ids.iter().map(|&id| (view.id, id)).collect(), at);
    }
}
