//! Hands what is selected to the editor or the clipboard.

use super::{Effect, State, Subject};
use crate::present::{format_node, places, source};
use crate::text::safe;
use crate::tui::layout::Pane;

impl State {
    pub(super) fn edit(&mut self) {
        let Some(listing) = self.listing() else { return self.say("there is no source line to edit") };
        let Some(path) = listing.resolved.on_disk.as_ref().and_then(|file| file.path.clone()) else {
            return self.warn(format!("{} is not on this machine; {}", listing.frame.file, source::HOW_TO_POINT));
        };
        let line = listing.line(self.source.cursor.at).map_or(listing.marked, |(line, _)| line);
        self.effects.push(Effect::Edit(path, line));
    }

    pub(super) fn copy(&mut self) {
        let place = || {
            let listing = self.listing()?;
            let path = listing
                .file
                .and_then(|file| file.path.as_deref())
                .map_or_else(|| listing.frame.file.to_string(), places::shortest);
            Some(format!("{path}:{}", listing.line(self.source.cursor.at)?.0))
        };
        let text = match &self.subject {
            _ if self.focus == Pane::Source => place(),
            Subject::Graph(view) => {
                view.selected().map(|id| format_node::line(&view.graph, id, 1 << 16).text().to_owned())
            }
            Subject::Event(view) => view.event.reason.as_deref().map(str::to_owned),
            Subject::Document(view) => view.text.line(view.cursor.at as u32 + 1).map(str::to_owned),
            Subject::Nothing | Subject::Unreadable(_) => None,
        };
        let Some(text) = text.map(|text| safe(&text).into_owned()) else { return self.say("there is nothing to copy") };
        self.say(format!("copied {text}"));
        self.effects.push(Effect::Copy(text));
    }
}
