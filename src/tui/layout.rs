//! Where each pane goes. On a narrow screen they stack, and the side panes fold away.

use ratatui::layout::{Position, Rect};

/// From this width on, nodes and source stand side by side.
const SIDE_BY_SIDE: u16 = 110;
/// From this width on, the list of graphs is always there.
const WITH_GRAPHS: u16 = 132;
const GRAPHS_WIDTH: u16 = 24;
const MODULES_WIDTH: u16 = 58;
const STACK_ROWS: u16 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    Graphs,
    Modules,
    /// The nodes, or else the text of an event or of generated code.
    #[default]
    Main,
    Context,
    Source,
    Stack,
    Log,
}

/// What there is to show.
#[derive(Clone, Copy)]
pub struct Needs {
    pub focus: Pane,
    pub zoomed: bool,
    pub graphs: bool,
    pub modules: bool,
    pub log: bool,
    pub source: bool,
    /// How many nodes of context; none unless a graph is shown.
    pub context: Option<usize>,
}

#[derive(Default)]
pub struct Layout {
    pub screen: Rect,
    /// Between the header and the footer.
    pub body: Rect,
    /// Panes have whole frames. Without, each has only a rule on top, which saves rows.
    pub framed: bool,
    pub panes: Vec<(Pane, Rect)>,
}

fn take_bottom(area: &mut Rect, rows: u16) -> Rect {
    let rows = rows.min(area.height);
    area.height -= rows;
    Rect { y: area.bottom(), height: rows, ..*area }
}

fn take_left(area: &mut Rect, columns: u16) -> Rect {
    let taken = Rect { width: columns.min(area.width), ..*area };
    (area.x, area.width) = (taken.right(), area.width - taken.width);
    taken
}

impl Layout {
    /// `notices` is how many rows they take under the header.
    pub fn new(screen: Rect, notices: u16, needs: Needs) -> Self {
        let body =
            Rect { y: 1 + notices, height: screen.height.saturating_sub(2 + notices), ..screen }.intersection(screen);
        let mut layout = Self { screen, body, framed: screen.width >= SIDE_BY_SIDE, panes: Vec::new() };
        if needs.zoomed {
            layout.panes.push((needs.focus, body))
        } else {
            layout.place(needs)
        }
        layout.panes.retain(|(_, area)| !area.is_empty());
        layout
    }

    fn place(&mut self, needs: Needs) {
        let (mut rest, chrome) = (self.body, 1 + u16::from(self.framed));
        if needs.log {
            self.panes.push((Pane::Log, take_bottom(&mut rest, self.body.height * 45 / 100)));
        }
        if needs.modules && self.screen.width >= WITH_GRAPHS {
            self.panes.push((Pane::Modules, take_left(&mut rest, MODULES_WIDTH)));
        } else if needs.modules {
            let below = rest.height / 2;
            let mut above = rest;
            rest = take_bottom(&mut above, below);
            self.panes.push((Pane::Modules, above));
        } else if needs.graphs && (self.screen.width >= WITH_GRAPHS || needs.focus == Pane::Graphs) {
            self.panes.push((Pane::Graphs, take_left(&mut rest, GRAPHS_WIDTH.max(self.screen.width / 7))));
            take_left(&mut rest, u16::from(!self.framed));
        }
        let is_roomy = rest.height >= 16;
        let context = needs
            .context
            .filter(|&nodes| nodes > 0 && is_roomy)
            .map(|nodes| (nodes.min(999) as u16 + chrome).min(rest.height / 2));
        if needs.source && self.framed && rest.width >= SIDE_BY_SIDE - GRAPHS_WIDTH / 2 {
            let half = rest.width / 2;
            let mut left = take_left(&mut rest, half);
            self.panes
                .extend(context.map(|rows| (Pane::Context, take_bottom(&mut left, rows.max(STACK_ROWS + chrome)))));
            self.panes.extend(
                (needs.context.is_some() && is_roomy)
                    .then(|| (Pane::Stack, take_bottom(&mut rest, STACK_ROWS + chrome))),
            );
            self.panes.extend([(Pane::Main, left), (Pane::Source, rest)]);
            return;
        }
        if needs.source {
            let rows = rest.height.saturating_sub(context.unwrap_or(0)) * 45 / 100;
            self.panes.push((Pane::Source, take_bottom(&mut rest, rows)));
        }
        self.panes.extend(context.map(|rows| (Pane::Context, take_bottom(&mut rest, rows))));
        self.panes.push((Pane::Main, rest));
    }

    /// The part of `area` that is not its frame.
    pub fn inside(&self, area: Rect) -> Rect {
        let sides = u16::from(self.framed);
        Rect::new(
            area.x + sides,
            area.y + 1,
            area.width.saturating_sub(2 * sides),
            area.height.saturating_sub(1 + sides),
        )
    }

    pub fn content(&self, pane: Pane) -> Rect {
        self.panes.iter().find(|(known, _)| *known == pane).map_or_else(Rect::default, |(_, area)| self.inside(*area))
    }

    pub fn rows(&self, pane: Pane) -> usize {
        self.content(pane).height.into()
    }

    /// The pane under the pointer, and the row in it unless that is its frame.
    pub fn hit(&self, position: Position) -> Option<(Pane, Option<usize>)> {
        let &(pane, area) = self.panes.iter().find(|(_, area)| area.contains(position))?;
        Some((pane, self.row_in(area, position)))
    }

    pub fn row_in(&self, area: Rect, position: Position) -> Option<usize> {
        let inside = self.inside(area);
        inside.contains(position).then(|| usize::from(position.y - inside.y))
    }
}
