//! A progress bar on standard error.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crfkit::{Monitor, Progress};
use indicatif::ProgressStyle;

/// A monitor that draws each stage of a job, if standard error is a terminal, and can cancel it.
pub struct ProgressBar {
    /// The bar and the stage that it shows.
    shown: Option<Mutex<(indicatif::ProgressBar, &'static str)>>,
    cancelled: AtomicBool,
}

impl ProgressBar {
    /// With `visible` false it only cancels.
    pub fn new(visible: bool) -> Self {
        let bar = visible.then(indicatif::ProgressBar::no_length).filter(|bar| !bar.is_hidden());
        Self { shown: bar.map(|bar| Mutex::new((bar, ""))), cancelled: AtomicBool::new(false) }
    }

    /// Asks the job to stop, and says whether that had been asked before.
    pub fn cancel(&self) -> bool {
        self.cancelled.swap(true, Relaxed)
    }

    /// Erases the bar.
    pub fn finish(&self) {
        if let Some(Ok(shown)) = self.shown.as_ref().map(Mutex::lock) {
            shown.0.finish_and_clear();
        }
    }
}

impl Monitor for ProgressBar {
    fn report(&self, progress: &Progress) {
        let Some(Ok(mut shown)) = self.shown.as_ref().map(Mutex::try_lock) else { return };
        let (bar, stage) = &mut *shown;
        if *stage != progress.stage {
            *stage = progress.stage;
            let template = match progress.total {
                Some(_) => "{elapsed_precise} {prefix} {wide_bar} {pos}/{len} {msg}",
                None => "{elapsed_precise} {prefix} {pos} {msg}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are well formed"));
            bar.set_prefix(progress.stage);
        }
        bar.update(|state| {
            state.set_len(progress.total.unwrap_or(0) as u64);
            state.set_pos(progress.done as u64);
        });
        bar.set_message(progress.gap.map_or_else(String::new, |gap| format!("gap {gap:.1e}")));
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }
}
