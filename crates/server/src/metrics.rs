//! Prometheus metrics. They are by route, never by collection, so they show nothing that is hidden.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

const BOUNDS: [f64; 7] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, f64::INFINITY];

#[derive(Default)]
struct Series {
    statuses: BTreeMap<u16, u64>,
    /// How many took at most each bound.
    buckets: [u64; BOUNDS.len()],
    seconds: f64,
}

#[derive(Default)]
pub(crate) struct Metrics(Mutex<BTreeMap<&'static str, Series>>);

impl Metrics {
    pub(crate) fn record(&self, route: &'static str, status: u16, time: Duration) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (series, seconds) = (all.entry(route).or_default(), time.as_secs_f64());
        *series.statuses.entry(status).or_default() += 1;
        series
            .buckets
            .iter_mut()
            .zip(BOUNDS)
            .for_each(|(count, bound)| *count += u64::from(seconds <= bound));
        series.seconds += seconds;
    }

    pub(crate) fn to_text(&self) -> String {
        let (total, time) = ("attestory_requests_total", "attestory_request_seconds");
        let mut counts = format!("# HELP {total} Requests answered.\n# TYPE {total} counter\n");
        let mut times =
            format!("# HELP {time} Time until the response starts.\n# TYPE {time} histogram\n");
        for (route, Series { statuses, buckets, seconds }) in
            &*self.0.lock().unwrap_or_else(PoisonError::into_inner)
        {
            counts.extend(statuses.iter().map(|(status, count)| {
                format!("{total}{{route=\"{route}\",status=\"{status}\"}} {count}\n")
            }));
            let bounds = BOUNDS
                .map(|bound| if bound.is_finite() { bound.to_string() } else { "+Inf".into() });
            times.extend(bounds.iter().zip(buckets).map(|(bound, count)| {
                format!("{time}_bucket{{route=\"{route}\",le=\"{bound}\"}} {count}\n")
            }));
            times += &format!(
                "{time}_sum{{route=\"{route}\"}} {seconds}\n{time}_count{{route=\"{route}\"}} {}\n",
                buckets[BOUNDS.len() - 1]
            );
        }
        counts + &times
    }
}
