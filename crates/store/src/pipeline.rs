//! Runs jobs on every core and gives their results in order, with a bound on the memory in flight.
//!
//! Waiting for a result blocks the thread, so a job must not use a pipeline of its own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

const MAX_BYTES_IN_FLIGHT: usize = 48 << 20;

/// Jobs under way, oldest first.
pub(crate) struct Pipeline<T> {
    jobs: VecDeque<(Receiver<T>, usize)>,
    bytes: usize,
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline with no jobs.
    pub(crate) fn new() -> Self {
        Self { jobs: VecDeque::new(), bytes: 0 }
    }

    /// Starts a job that needs about `bytes` of memory until its result is taken.
    pub(crate) fn spawn(&mut self, bytes: usize, job: impl FnOnce() -> T + Send + 'static) {
        let (sender, receiver) = sync_channel(1);
        rayon::spawn_fifo(move || drop(sender.send(job())));
        self.jobs.push_back((receiver, bytes));
        self.bytes += bytes;
    }

    /// Queues a result that needs no work.
    pub(crate) fn push(&mut self, result: T) {
        let (sender, receiver) = sync_channel(1);
        drop(sender.send(result));
        self.jobs.push_back((receiver, 0));
    }

    /// Waits for the oldest result, if there are jobs.
    pub(crate) fn pop(&mut self) -> Option<T> {
        let (receiver, bytes) = self.jobs.pop_front()?;
        self.bytes -= bytes;
        receiver.recv().ok()
    }

    /// Waits for the oldest result, if there are jobs enough to keep the cores busy.
    pub(crate) fn pop_if_full(&mut self) -> Option<T> {
        let is_full = self.jobs.len() > 4 * rayon::current_num_threads()
            || self.jobs.len() > 1 && self.bytes > MAX_BYTES_IN_FLIGHT;
        if is_full { self.pop() } else { None }
    }
}

impl<T> Drop for Pipeline<T> {
    /// No job outlives the work that started it.
    fn drop(&mut self) {
        self.jobs.drain(..).for_each(|(receiver, _)| drop(receiver.recv()));
    }
}

/// Maps `work` over `items` on every core, in order. `bytes` estimates the memory of an item's job.
pub fn map<I, T, E>(
    items: impl IntoIterator<Item = Result<I, E>>,
    bytes: impl Fn(&I) -> usize,
    work: impl Fn(I) -> Result<T, E> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<T, E>>
where
    I: Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    let (mut items, work, mut pipeline) =
        (Some(items.into_iter()), Arc::new(work), Pipeline::new());
    std::iter::from_fn(move || {
        loop {
            if let Some(result) = pipeline.pop_if_full() {
                return Some(result);
            }
            match items.as_mut().and_then(Iterator::next) {
                Some(Ok(item)) => {
                    let work = work.clone();
                    pipeline.spawn(bytes(&item), move || work(item));
                }
                last => {
                    items = None;
                    last.and_then(Result::err)
                        .into_iter()
                        .for_each(|error| pipeline.push(Err(error)));
                    return pipeline.pop();
                }
            }
        }
    })
}
