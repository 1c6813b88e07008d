//! One line at the bottom of a terminal, about the lists, compilations and transfers that take long.

use std::collections::BTreeMap;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use kubehook_cluster::text::one_line;
use kubehook_informer::PROGRESS_TARGET;
use parking_lot::Mutex;
use tracing::Subscriber;
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

use super::format::{Fields, unquoted};

/// Work is shown once it has taken this long. Quicker work would only flicker.
const SHOWN_AFTER: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(100);

/// The work in progress, by span id. Its lock is separate from [`LINE`], so that no work waits for a terminal.
static WORK: Mutex<BTreeMap<u64, Work>> = Mutex::new(BTreeMap::new());
static LINE: Mutex<Line> = Mutex::new(Line::Blank);

enum Line {
    Blank,
    Shown(ProgressBar),
    Ended,
}

struct Work {
    verb: &'static str,
    began: Instant,
    fields: BTreeMap<&'static str, String>,
}

impl Work {
    fn record(&mut self, record: &Record<'_>) {
        let mut fields = Fields::default();
        record.record(&mut fields);
        self.fields.extend(fields.others.iter().map(|(name, value)| (*name, unquoted(value))));
    }

    fn describe(&self) -> String {
        let what = self.fields.get("what").map_or("", String::as_str);
        let done = self.fields.get("done").map(|done| format!("{done} so far, ")).unwrap_or_default();
        one_line(&format!("{} {what} ({done}{} s)", self.verb, self.began.elapsed().as_secs()))
    }
}

/// Follows the spans of [`PROGRESS_TARGET`].
pub struct Progress(Thread);

impl Progress {
    pub fn start() -> Self {
        let draw_thread = thread::spawn(|| {
            loop {
                draw();
                if WORK.lock().is_empty() && !matches!(*LINE.lock(), Line::Shown(_)) {
                    thread::park();
                }
                thread::sleep(FRAME);
            }
        });
        Self(draw_thread.thread().clone())
    }
}

impl<S: Subscriber> Layer<S> for Progress {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, _: Context<'_, S>) {
        if span.metadata().target() == PROGRESS_TARGET {
            let mut work = Work { verb: span.metadata().name(), began: Instant::now(), fields: BTreeMap::new() };
            work.record(&Record::new(span.values()));
            WORK.lock().insert(id.into_u64(), work);
            self.0.unpark();
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, _: Context<'_, S>) {
        WORK.lock().entry(id.into_u64()).and_modify(|work| work.record(record));
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        WORK.lock().remove(&id.into_u64());
    }
}

fn draw() {
    let is_long = |work: &&Work| work.began.elapsed() >= SHOWN_AFTER;
    let text = WORK.lock().values().filter(is_long).map(Work::describe).collect::<Vec<_>>().join(", ");
    let mut line = LINE.lock();
    match &*line {
        Line::Shown(bar) if text.is_empty() => {
            bar.finish_and_clear();
            *line = Line::Blank;
        }
        Line::Shown(bar) => {
            bar.set_message(text);
            bar.tick();
        }
        Line::Blank if !text.is_empty() => {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            *line = Line::Shown(ProgressBar::new_spinner().with_style(style));
        }
        Line::Blank | Line::Ended => {}
    }
}

/// Hides the progress line while `write` writes to the terminal.
pub fn above<T>(write: impl FnOnce() -> T) -> T {
    let line = LINE.lock();
    match &*line {
        Line::Shown(bar) => bar.suspend(write),
        Line::Blank | Line::Ended => {
            // A pipe that nobody reads must not block other writers.
            drop(line);
            write()
        }
    }
}

/// Removes the progress line permanently.
pub fn end() {
    if let Line::Shown(bar) = std::mem::replace(&mut *LINE.lock(), Line::Ended) {
        bar.finish_and_clear();
    }
}
