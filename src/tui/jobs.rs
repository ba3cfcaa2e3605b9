//! Work that the state asks for and must not wait for. In each lane only the newest job counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};

use rustc_hash::FxHashMap;

use super::Message;
use super::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// Loading what is on screen.
    Subject,
    Filter,
    Search,
    Source,
    Highlight,
    Modules,
    /// What a key asked: a trace, a diff, a search of all graphs.
    Question,
    Log,
    /// Freeing a large graph.
    Discard,
}

/// Tells a long job that a newer one has taken its place.
#[derive(Clone)]
pub struct Ticket {
    number: u64,
    newest: Arc<AtomicU64>,
}

impl Ticket {
    pub fn is_stale(&self) -> bool {
        self.newest.load(Ordering::Relaxed) != self.number
    }
}

pub type Reply = Box<dyn FnOnce(&mut State) + Send>;
pub type Work = Box<dyn FnOnce(&Ticket) -> Reply + Send>;

struct Worker {
    jobs: Sender<(Ticket, Work)>,
    newest: Arc<AtomicU64>,
    busy: bool,
}

pub struct Jobs {
    workers: FxHashMap<Lane, Worker>,
    messages: Sender<Message>,
}

impl Jobs {
    pub(super) fn new(messages: Sender<Message>) -> Self {
        Self { workers: FxHashMap::default(), messages }
    }

    /// Without `work`, it only cancels the lane's job.
    pub fn start(&mut self, lane: Lane, work: Option<Work>) {
        let worker = self.workers.entry(lane).or_insert_with(|| Worker::start(lane, self.messages.clone()));
        let number = worker.newest.fetch_add(1, Ordering::Relaxed) + 1;
        worker.busy =
            work.is_some_and(|work| worker.jobs.send((Ticket { number, newest: worker.newest.clone() }, work)).is_ok());
    }

    /// Whether the reply with this ticket is still wanted.
    pub fn accept(&mut self, lane: Lane, ticket: &Ticket) -> bool {
        self.workers.get_mut(&lane).filter(|_| !ticket.is_stale()).map(|worker| worker.busy = false).is_some()
    }

    pub fn is_busy(&self, lane: Lane) -> bool {
        self.workers.get(&lane).is_some_and(|worker| worker.busy)
    }
}

impl Worker {
    fn start(lane: Lane, messages: Sender<Message>) -> Self {
        let (jobs, queue) = channel::<(Ticket, Work)>();
        std::thread::spawn(move || {
            for (ticket, work) in queue.iter().filter(|(ticket, _)| !ticket.is_stale()) {
                let reply = work(&ticket);
                if !ticket.is_stale() {
                    let _ = messages.send(Message::Reply(lane, ticket, reply));
                }
            }
        });
        Self { jobs, newest: Arc::default(), busy: false }
    }
}
