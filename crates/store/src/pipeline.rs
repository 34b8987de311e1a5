//! Runs jobs on every core and gives their results in order, with a bound on the memory in flight.
//!
//! The threads are this library's own. So a program's other threads, such as those of rayon's global
//! pool, can all wait for results here with no deadlock.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Error;
use crate::per_process::PerProcess;

const MAX_BYTES_IN_FLIGHT: usize = 48 << 20;

/// It is `None` if threads cannot be started, and each job then runs on its caller's thread.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: PerProcess<Option<ThreadPool>> = PerProcess::new();
    let builder = || ThreadPoolBuilder::new().thread_name(|number| format!("attestory-{number}"));
    POOL.get_or_init(|| builder().build().ok()).as_ref()
}

fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
    Error::Panicked(literal.or_else(|| payload.downcast_ref().cloned()).unwrap_or_default())
}

/// Waits for a thread. Its panic is an error, like that of a job.
pub fn join<T>(thread: JoinHandle<T>) -> Result<T, Error> {
    thread.join().map_err(panicked)
}

/// Jobs under way, oldest first.
pub(crate) struct Pipeline<T> {
    jobs: VecDeque<Job<T>>,
    bytes: usize,
}

struct Job<T> {
    result: Receiver<Result<T, Error>>,
    bytes: usize,
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline with no jobs.
    pub(crate) fn new() -> Self {
        Self { jobs: VecDeque::new(), bytes: 0 }
    }

    /// Starts a job that needs about `bytes` of memory until its result is taken.
    pub(crate) fn spawn(&mut self, bytes: usize, job: impl FnOnce() -> T + Send + 'static) {
        let (sender, result) = sync_channel(1);
        let run =
            move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(job)).map_err(panicked)));
        // A nested job runs on the worker that starts it, since all the others might be waiting
        // too.
        match pool().filter(|pool| pool.current_thread_index().is_none()) {
            Some(pool) => pool.spawn_fifo(run),
            None => run(),
        }
        self.jobs.push_back(Job { result, bytes });
        self.bytes += bytes;
    }

    /// Queues a result that needs no work.
    pub(crate) fn push(&mut self, value: T) {
        let (sender, result) = sync_channel(1);
        drop(sender.send(Ok(value)));
        self.jobs.push_back(Job { result, bytes: 0 });
    }

    /// Waits for the oldest result, if there are jobs. It is an error if its job panicked.
    pub(crate) fn pop(&mut self) -> Option<Result<T, Error>> {
        let job = self.jobs.pop_front()?;
        self.bytes -= job.bytes;
        Some(job.result.recv().unwrap_or_else(|lost| Err(Error::Panicked(lost.to_string()))))
    }

    /// Waits for the oldest result, if there are jobs enough to keep the cores busy.
    pub(crate) fn pop_if_full(&mut self) -> Option<Result<T, Error>> {
        let is_full = self.jobs.len() > 4 * pool().map_or(1, ThreadPool::current_num_threads)
            || self.jobs.len() > 2 && self.bytes > MAX_BYTES_IN_FLIGHT
            || self.jobs.len() > 1 && self.bytes > 2 * MAX_BYTES_IN_FLIGHT;
        if is_full { self.pop() } else { None }
    }
}

impl<T> Drop for Pipeline<T> {
    /// No job outlives the work that started it.
    fn drop(&mut self) {
        self.jobs.drain(..).for_each(|job| drop(job.result.recv()));
    }
}

/// Maps `work` over `items` on every core, in order. `bytes` estimates the memory of an item's job.
/// A job that panics gives [`Error::Panicked`] in place of its result.
pub fn try_map<I, T, E>(
    items: impl IntoIterator<Item = Result<I, E>>,
    bytes: impl Fn(&I) -> usize,
    work: impl Fn(I) -> Result<T, E> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<T, E>>
where
    I: Send + 'static,
    T: Send + 'static,
    E: From<Error> + Send + 'static,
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
    .map(|result| result?)
}
