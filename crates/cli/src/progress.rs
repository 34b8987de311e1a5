use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use attestory_repo::{Progress, Unit};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Quick work shows no bar.
const DELAY: Duration = Duration::from_millis(300);

/// A progress bar on standard error, if that is a terminal.
pub(crate) struct Bar {
    started: Instant,
    /// The current stage's bar, and whether it is being drawn yet.
    current: Mutex<Option<(ProgressBar, bool)>>,
}

impl Default for Bar {
    fn default() -> Self {
        Self { started: Instant::now(), current: Mutex::default() }
    }
}

impl Bar {
    fn current(&self) -> MutexGuard<'_, Option<(ProgressBar, bool)>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Clears the bar until the next stage starts.
    pub(crate) fn hide(&self) {
        if let Some((bar, _)) = self.current().take() {
            bar.finish_and_clear();
        }
    }
}

impl Progress for Bar {
    fn start(&self, stage: &str, total: u64, unit: Unit) {
        self.hide();
        let counts = if unit == Unit::Bytes {
            "{decimal_bytes} of {decimal_total_bytes}"
        } else {
            "{human_pos} of {human_len}"
        };
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        if let Ok(style) =
            ProgressStyle::with_template(&format!("{stage:>10} [{{bar:30}}] {counts}"))
        {
            bar.set_style(style.progress_chars("=> "));
        }
        *self.current() = Some((bar, false));
    }

    fn advance(&self, amount: u64) {
        if let Some((bar, is_drawn)) = &mut *self.current() {
            if !*is_drawn && self.started.elapsed() > DELAY {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                *is_drawn = true;
            }
            bar.inc(amount);
        }
    }
}
