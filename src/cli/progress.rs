//! A progress line on a terminal's stderr, shown once an activity has lasted [`DISPLAY_DELAY`].

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use console::Term;

const DISPLAY_DELAY: Duration = Duration::from_secs(1);
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

static PROGRESS_LINE: Mutex<ProgressLine> =
    Mutex::new(ProgressLine { activity: None, is_visible: false });

pub struct ProgressLine {
    /// The current activity and its start time. `None` while waiting for the user.
    activity: Option<(&'static str, Instant)>,
    is_visible: bool,
}

pub fn start_thread() {
    if !Term::stderr().is_term() || console::is_dumb() {
        return;
    }
    set_activity("Working");
    thread::spawn(|| {
        loop {
            thread::sleep(REDRAW_INTERVAL);
            lock_progress_line().draw();
        }
    });
}

/// Sets the displayed activity, and restarts its timer.
pub fn set_activity(name: &'static str) {
    lock_progress_line().activity = Some((name, Instant::now()));
}

/// Hides the line until the next [`set_activity`].
pub fn pause() {
    clear_line().activity = None;
}

/// Erases the line. It is not redrawn while the returned guard is alive.
pub fn clear_line() -> MutexGuard<'static, ProgressLine> {
    let mut progress_line = lock_progress_line();
    if std::mem::take(&mut progress_line.is_visible) {
        let _ = Term::stderr().clear_line();
    }
    progress_line
}

fn lock_progress_line() -> MutexGuard<'static, ProgressLine> {
    PROGRESS_LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ProgressLine {
    fn draw(&mut self) {
        if let Some((name, start_time)) =
            self.activity.filter(|(_, start_time)| start_time.elapsed() >= DISPLAY_DELAY)
        {
            let terminal = Term::stderr();
            let line = format!("{name}... {:.1} s", start_time.elapsed().as_secs_f32());
            let _ = terminal.clear_line().and_then(|()| terminal.write_str(&line));
            self.is_visible = true;
        }
    }
}
