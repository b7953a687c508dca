//! The `crfkit` command, as a library so that the Python package can install the same one.

mod commands;
mod options;
mod progress;

use std::ffi::OsString;
use std::io::Write;
use std::sync::Arc;

use clap::Parser;
pub use progress::ProgressBar;

/// Learn and solve conditional random fields.
#[derive(Parser)]
#[command(name = "crfkit", bin_name = "crfkit", version, after_help = "Example:\n  crfkit demo -o demo")]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    /// Threads to use [default: one per core]
    #[arg(long, global = true, value_name = "N", help_heading = "General", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print one JSON object on standard output, and nothing else there
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
}

/// Runs a command line, whose first item is the program's name, and returns the exit status: 0 for an answer,
/// 1 for bad input, 2 for bad usage and 130 after Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Arguments { command, threads, json } = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let bar = Arc::new(ProgressBar::new(true));
    let interrupted = Arc::clone(&bar);
    // Without a handler Ctrl-C still ends the process, and outputs are atomic either way.
    _ = ctrlc::set_handler(move || {
        if interrupted.cancel() {
            std::process::exit(130);
        }
    });
    let outcome =
        crfkit::thread_pool(threads.map(usize::from)).and_then(|pool| pool.install(|| command.run(&*bar)));
    bar.finish();
    match outcome {
        Ok(report) => {
            let text = if json { report.json.to_string() } else { report.text };
            u8::from(!text.is_empty() && commands::print(&(text + "\n")).is_err())
        }
        Err(error) => {
            _ = writeln!(std::io::stderr(), "error: {error}");
            if error.is_cancelled() { 130 } else { 1 }
        }
    }
}
