//! The viewer. This loop does all of its input and output; `state` decides, and `view` draws.

mod action;
mod desktop;
mod jobs;
mod keyboard;
mod keymap;
pub mod launch;
mod layout;
mod state;
mod terminal;
mod view;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossterm::event::Event;

use self::jobs::{Jobs, Lane, Reply, Ticket};
use self::state::{Effect, Ending, Exit, Settings, State};
use self::terminal::Screen;
use crate::os::{self, Signal};
use crate::style::Theme;
use crate::watch::Change;

/// On a graph of ordinary size the next key waits for the work of the last, so that typing ahead has one outcome.
const LONGEST_KEY_WAIT: Duration = Duration::from_millis(250);
/// A frame waits this long for work that is nearly done, rather than flicker.
const LONGEST_FRAME_WAIT: Duration = Duration::from_millis(4);
const LANES_THAT_MOVE: [Lane; 7] =
    [Lane::Subject, Lane::Filter, Lane::Search, Lane::Source, Lane::Modules, Lane::Question, Lane::Log];

enum Message {
    Event(Event),
    Background {
        is_light: bool,
    },
    HungUp,
    Signal(Signal),
    Change(Change),
    Reply(Lane, Ticket, Reply),
    /// The program under `run` has printed more.
    Output,
    Ended(Ending),
}

struct Viewer {
    sender: Sender<Message>,
    messages: Receiver<Message>,
}

impl Viewer {
    fn new() -> Self {
        let (sender, messages) = channel();
        Self { sender, messages }
    }

    fn sender(&self) -> Sender<Message> {
        self.sender.clone()
    }

    /// Shows the screen until the user quits. `theme` gives the theme for a light, dark or unknown background.
    fn run(&self, settings: Settings, theme: &dyn Fn(Option<bool>) -> Result<Theme>) -> Result<Exit> {
        let signals = self.sender();
        os::on_signals(move |signal| match signal {
            // An editor has the terminal, or the viewer has quit and only passes a program's output on.
            Signal::Suspend if !terminal::is_taken() => os::stop(),
            Signal::Interrupt if terminal::is_lent() => {}
            _ => drop(signals.send(Message::Signal(signal))),
        })?;
        let state = State::new(settings, theme(None)?);
        let screen = Screen::take().context("cannot use the terminal")?;
        if Theme::has_256_colours() {
            terminal::send(keyboard::ASK_FOR_BACKGROUND)?;
        }
        let mut session = Loop {
            state,
            screen,
            jobs: Jobs::new(self.sender()),
            next_key: keyboard::start(self.sender()),
            key_waits_until: None,
            theme,
        };
        let exit = session.run(&self.messages);
        // Freeing a million nodes would only delay the prompt.
        std::mem::forget(session.state);
        exit
    }

    /// Hands on the signals that come after [`Self::run`].
    fn on_later_signals(self, handle: impl Fn(Signal) + Send + 'static) {
        std::thread::spawn(move || {
            for message in self.messages {
                if let Message::Signal(signal) = message {
                    handle(signal);
                }
            }
        });
    }
}

struct Loop<'a> {
    state: State,
    screen: Screen,
    jobs: Jobs,
    next_key: Sender<()>,
    /// Present while the keyboard waits to be told to go on.
    key_waits_until: Option<Instant>,
    theme: &'a dyn Fn(Option<bool>) -> Result<Theme>,
}

impl Loop<'_> {
    fn run(&mut self, messages: &Receiver<Message>) -> Result<Exit> {
        self.fit_screen()?;
        loop {
            self.screen.draw(|frame| view::draw(frame, &self.state))?;
            let mut next = loop {
                match self
                    .key_waits_until
                    .map(|until| messages.recv_timeout(until.saturating_duration_since(Instant::now())))
                {
                    None => break messages.recv().ok(),
                    Some(Ok(message)) => break Some(message),
                    Some(Err(_)) => self.release_keyboard(),
                }
            };
            let draw_by = Instant::now() + LONGEST_FRAME_WAIT;
            while let Some(message) = next {
                if let Some(exit) = self.handle(message)? {
                    return Ok(exit);
                }
                self.release_keyboard();
                let left = draw_by.saturating_duration_since(Instant::now());
                let patience = if self.is_moving() { left } else { Duration::ZERO };
                next = if left.is_zero() { None } else { messages.recv_timeout(patience).ok() };
            }
        }
    }

    fn is_moving(&self) -> bool {
        self.state.is_small() && LANES_THAT_MOVE.into_iter().any(|lane| self.jobs.is_busy(lane))
    }

    fn release_keyboard(&mut self) {
        if self.key_waits_until.is_some_and(|until| !self.is_moving() || Instant::now() >= until) {
            self.key_waits_until = None;
            let _ = self.next_key.send(());
        }
    }

    fn fit_screen(&mut self) -> Result<()> {
        let (columns, rows) = crossterm::terminal::size()?;
        self.state.resize(columns, rows);
        Ok(())
    }

    fn handle(&mut self, message: Message) -> Result<Option<Exit>> {
        match message {
            Message::Event(event) => {
                // For the test that the terminal survives a panic.
                debug_assert!(std::env::var_os("GRAPHVIEW_TEST_PANIC").is_none(), "a panic on request");
                self.key_waits_until = Some(Instant::now() + LONGEST_KEY_WAIT);
                self.state.handle(&event);
            }
            Message::Background { is_light } => self.state.theme = (self.theme)(Some(is_light))?,
            Message::HungUp => return Ok(Some(Exit::Signalled(129))),
            Message::Signal(Signal::Terminate(status)) => return Ok(Some(Exit::Signalled(status))),
            Message::Signal(Signal::Interrupt) => return Ok(Some(Exit::Signalled(130))),
            Message::Signal(Signal::Suspend) => self.screen.lend(os::stop)?,
            Message::Signal(Signal::Resume) => {
                self.screen.retake().map_err(Into::into).and_then(|()| self.fit_screen())?
            }
            Message::Change(Change::Dump(update)) => self.state.update(*update),
            Message::Change(Change::Source) => self.state.reload_source(),
            Message::Reply(lane, ticket, reply) if self.jobs.accept(lane, &ticket) => reply(&mut self.state),
            Message::Reply(..) => {}
            Message::Output => self.state.reload_log(),
            Message::Ended(ending) => self.state.program_ended(ending),
        }
        for effect in self.state.settle() {
            match effect {
                Effect::Job(lane, work) => self.jobs.start(lane, work),
                Effect::Copy(text) => desktop::copy(&text)?,
                Effect::Edit(path, line) => {
                    let edited = self.screen.lend(|| desktop::edit(&path, line))?;
                    edited.unwrap_or_else(|error| self.state.warn(format!("{error:#}")));
                    self.fit_screen()?;
                }
                Effect::Redraw => self.screen.retake()?,
                Effect::Suspend => os::suspend_job(),
                Effect::Exit(exit) => return Ok(Some(exit)),
            }
        }
        Ok(None)
    }
}
