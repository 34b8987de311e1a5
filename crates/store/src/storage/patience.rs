//! When to send a request to a web host again.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::RETRY_AFTER;

/// The waits between these add up to 13 seconds, unless the host asks for longer ones.
const ATTEMPTS_IF_BUSY: u32 = 8;
const ATTEMPTS_IF_BROKEN: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(100);
/// The most that one request waits in all.
const LONGEST_WAIT: Duration = Duration::from_secs(90);

/// Counts the attempts at one request.
#[derive(Default)]
pub(super) struct Patience {
    failures: u32,
    waited: Duration,
}

impl Patience {
    /// Waits after an answer that is not a success, and says whether to try again.
    pub(super) fn after_answer(&mut self, response: &Response) -> bool {
        let status = response.status();
        let is_busy = status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED
            || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
        is_busy && self.wait(ATTEMPTS_IF_BUSY, retry_after(response).unwrap_or_default())
    }

    /// The same after a connection has failed.
    pub(super) fn after_break(&mut self) -> bool {
        self.wait(ATTEMPTS_IF_BROKEN, Duration::ZERO)
    }

    fn wait(&mut self, attempts: u32, asked: Duration) -> bool {
        let wait = asked.max(FIRST_WAIT * 2_u32.pow(self.failures));
        self.failures += 1;
        self.waited = self.waited.saturating_add(wait);
        let goes_on = self.failures < attempts && self.waited <= LONGEST_WAIT;
        if goes_on {
            std::thread::sleep(wait);
        }
        goes_on
    }
}

/// How long a busy host asks for, in seconds or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until)
}

/// What a host has answered, in words.
pub(super) fn describe(response: &Response) -> String {
    let wait = retry_after(response).filter(|it| !it.is_zero());
    let wait = wait.map(|it| format!(", and asks for a wait of {} seconds", it.as_secs()));
    format!("the host answers {}{}", response.status(), wait.unwrap_or_default())
}
