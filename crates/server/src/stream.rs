//! Sends a response while a thread writes it, holding only a little of it at a time.

use std::io::{self, BufWriter, Write};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use quick_cache::sync::Cache;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::listen::PATIENCE;
use crate::reply::{Answer, Refusal, Writer};

const PART_BYTES: usize = 256 << 10;
const MAX_STREAMS: usize = 32;
const MAX_STREAMS_PER_CLIENT: usize = 8;
const WAIT_FOR_A_TURN: Duration = Duration::from_secs(10);

type Turn = [OwnedSemaphorePermit; 2];

/// Each stream holds a thread, so there are few, and no one client gets them all.
pub(crate) struct Turns {
    all: Arc<Semaphore>,
    by_client: Cache<IpAddr, Arc<Semaphore>>,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self { all: Semaphore::new(MAX_STREAMS).into(), by_client: Cache::new(10_000) }
    }

    pub(crate) async fn wait(&self, client: IpAddr) -> Answer<Turn> {
        let own = self.by_client.get_or_insert_with(&client, || {
            Ok::<_, ()>(Semaphore::new(MAX_STREAMS_PER_CLIENT).into())
        });
        let both = async {
            Some([
                own.ok()?.acquire_owned().await.ok()?,
                self.all.clone().acquire_owned().await.ok()?,
            ])
        };
        let turn = tokio::time::timeout(WAIT_FOR_A_TURN, both).await.ok().flatten();
        turn.ok_or_else(|| {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, "Too many downloads are under way")
        })
    }
}

struct Pipe(mpsc::Sender<Answer<Bytes>>, Handle);

impl Pipe {
    fn send(&self, part: Answer<Bytes>) -> io::Result<()> {
        self.1
            .block_on(self.0.send_timeout(part, PATIENCE))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = &bytes[..bytes.len().min(PART_BYTES)];
        self.send(Ok(Bytes::copy_from_slice(part))).map(|()| part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A failure after the first part breaks the connection, so that the body cannot pass for whole.
pub(crate) async fn start(
    write: Writer,
    turn: Turn,
    report: impl Fn(&Refusal) + Send + 'static,
) -> Answer<Body> {
    let (sender, mut receiver) = mpsc::channel(4);
    let mut out = BufWriter::with_capacity(PART_BYTES, Pipe(sender, Handle::current()));
    tokio::task::spawn_blocking(move || {
        let written =
            write(&mut out).and_then(|()| out.flush().map_err(attestory_repo::Error::Output));
        // An empty part marks the end.
        let _ =
            (out.into_parts().0.send(written.map(|()| Bytes::new()).map_err(Refusal::from)), turn);
    });
    let lost = || Refusal::from(attestory_repo::Error::Output(io::ErrorKind::TimedOut.into()));
    let first = receiver.recv().await.ok_or_else(lost)??;
    let rest =
        stream::unfold((!first.is_empty()).then_some(receiver), move |receiver| async move {
            let mut receiver = receiver?;
            let part = receiver.recv().await.unwrap_or_else(|| Err(lost()));
            let goes_on = part.as_ref().is_ok_and(|part| !part.is_empty());
            Some((part, goes_on.then_some(receiver)))
        });
    let broken = move |refusal| {
        report(&refusal);
        io::Error::other("the response could not be finished")
    };
    Ok(Body::from_stream(
        stream::iter([Ok(first)]).chain(rest).map(move |part| part.map_err(&broken)),
    ))
}
