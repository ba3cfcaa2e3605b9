//! Work that a frame must not wait for. Whoever needs a result owns a [`Task`], and only its newest job counts.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::Result;

/// Tells a long job that nobody waits for it any more.
#[derive(Clone, Default)]
pub struct Ticket(Arc<AtomicBool>);

impl Ticket {
    pub fn is_stale(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn expire(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// What all tasks share: the way to wake the event loop, and the jobs for which the next key should wait.
pub struct Jobs {
    wake: Arc<dyn Fn(Ticket) + Send + Sync>,
    awaited: RefCell<Vec<Ticket>>,
}

impl Jobs {
    /// `wake` gets the ticket of each finished job. Its receiver expires the ticket, and has the tasks polled.
    pub fn new(wake: impl Fn(Ticket) + Send + Sync + 'static) -> Self {
        Self { wake: Arc::new(wake), awaited: RefCell::default() }
    }

    pub fn is_busy(&self) -> bool {
        self.awaited.borrow().iter().any(|ticket| !ticket.is_stale())
    }

    fn await_job(&self, ticket: Ticket) {
        let mut awaited = self.awaited.borrow_mut();
        awaited.retain(|earlier| !earlier.is_stale());
        awaited.push(ticket);
    }
}

type Job = Box<dyn FnOnce() + Send>;

struct PendingJob<T> {
    ticket: Ticket,
    result: Receiver<Result<T>>,
}

impl<T> Drop for PendingJob<T> {
    fn drop(&mut self) {
        self.ticket.expire();
    }
}

/// A value that is worked out on another thread.
pub struct Task<T> {
    /// It stays here until its result is taken.
    pending: Option<PendingJob<T>>,
    /// A task has one thread, so that holding a key down never parses many graphs at once.
    worker: Option<Sender<Job>>,
}

impl<T> Default for Task<T> {
    fn default() -> Self {
        Self { pending: None, worker: None }
    }
}

impl<T: Send + 'static> Task<T> {
    /// Replaces the task's job. The next key waits a moment for it, so that typing ahead has one outcome.
    pub fn start(&mut self, jobs: &Jobs, work: impl FnOnce(&Ticket) -> Result<T> + Send + 'static) {
        let ticket = self.submit(jobs, work);
        jobs.await_job(ticket);
    }

    /// Like [`Self::start`], for work that changes the meaning of no key, such as highlighting.
    pub fn start_unawaited(&mut self, jobs: &Jobs, work: impl FnOnce(&Ticket) -> Result<T> + Send + 'static) {
        self.submit(jobs, work);
    }

    fn submit(&mut self, jobs: &Jobs, work: impl FnOnce(&Ticket) -> Result<T> + Send + 'static) -> Ticket {
        let ticket = Ticket::default();
        let (sender, result) = channel();
        self.pending = Some(PendingJob { ticket: ticket.clone(), result });

        let wake = jobs.wake.clone();
        let own_ticket = ticket.clone();
        let job = move || {
            if !own_ticket.is_stale() && sender.send(work(&own_ticket)).is_ok() {
                wake(own_ticket);
            }
        };
        // The thread ends only with its task, or with the program.
        let _ = self.worker.get_or_insert_with(start_worker).send(Box::new(job));
        ticket
    }

    /// Forgets the job or its result.
    pub fn cancel(&mut self) {
        self.pending = None;
    }

    /// Hands over the result once it has come, and leaves the task idle.
    pub fn take(&mut self) -> Option<Result<T>> {
        let result = self.pending.as_ref()?.result.try_recv().ok()?;
        self.pending = None;
        Some(result)
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }
}

fn start_worker() -> Sender<Job> {
    let (sender, queue) = channel::<Job>();
    std::thread::spawn(move || {
        for job in queue {
            job();
        }
    });
    sender
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::testing::Waiter;

    #[test]
    fn is_idle_then_pending_then_ready() {
        let (jobs, waiter) = Waiter::with_jobs();
        let mut task = Task::default();
        assert!(!task.is_pending() && task.take().is_none());

        task.start(&jobs, |_| Ok(7));
        assert!(task.is_pending() && jobs.is_busy());
        waiter.wait(&jobs);
        assert_eq!(task.take().unwrap().unwrap(), 7);
        assert!(!task.is_pending() && task.take().is_none());
    }

    #[test]
    fn a_failure_is_handed_over() {
        let (jobs, waiter) = Waiter::with_jobs();
        let mut task = Task::<u32>::default();
        task.start(&jobs, |_| anyhow::bail!("no such graph"));
        waiter.wait(&jobs);
        assert_eq!(task.take().unwrap().unwrap_err().to_string(), "no such graph");
    }

    #[test]
    fn only_the_newest_job_counts_and_those_between_never_run() {
        let (jobs, waiter) = Waiter::with_jobs();
        let (report, reports) = channel();
        let mut task = Task::default();

        let first = report.clone();
        task.start(&jobs, move |ticket| {
            first.send("first")?;
            while !ticket.is_stale() {
                std::thread::yield_now();
            }
            Ok(1)
        });
        assert_eq!(reports.recv(), Ok("first"));

        // The worker is held up, so that the second job is replaced before it starts.
        let (release, released) = channel::<()>();
        task.worker.as_ref().unwrap().send(Box::new(move || released.recv().unwrap())).unwrap();
        task.start(&jobs, move |_| Ok(report.send("second").map(|()| 2)?));
        task.start(&jobs, |_| Ok(3));
        release.send(()).unwrap();

        waiter.wait(&jobs);
        assert_eq!(task.take().unwrap().unwrap(), 3);
        assert!(reports.try_recv().is_err());
    }

    #[test]
    fn no_key_waits_for_a_job_that_is_cancelled_dropped_or_unawaited() {
        let (jobs, _waiter) = Waiter::with_jobs();
        let mut task = Task::default();
        task.start(&jobs, |_| Ok(()));
        task.cancel();
        assert!(!jobs.is_busy() && task.take().is_none());

        task.start_unawaited(&jobs, |_| Ok(()));
        assert!(!jobs.is_busy());

        task.start(&jobs, |_| Ok(()));
        drop(task);
        assert!(!jobs.is_busy());
    }
}
