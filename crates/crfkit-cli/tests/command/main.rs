//! The command as users run it.

mod depth;
mod discrete;
mod text;

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run in.
struct Place(TempDir);

impl Place {
    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crfkit"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let output = self.run(&format!("{line} --json"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The line must fail with `words`, and leave no new file.
    #[track_caller]
    fn refuses(&self, line: &str, status: i32, words: &[&str]) {
        let count = || self.0.path().read_dir().unwrap().count();
        let (before, output) = (count(), self.run(line));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{message}");
        assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
        assert!(output.stdout.is_empty() && count() == before);
    }
}

#[test]
fn bad_usage_exits_with_2_and_every_help_has_an_example() {
    let place = Place::empty();
    place.refuses("depth train pairs", 2, &["--output"]);
    place.refuses("depth train pairs -o m --learner best", 2, &["max-margin"]);
    place.refuses("depth train pairs -o m --crop 1,2", 2, &["4 numbers"]);
    place.refuses("demo --threads 0", 2, &["--threads"]);
    let depth = ["", "train", "predict", "eval", "refine", "experiments", "make3d"]
        .map(|verb| format!("depth {verb}"));
    let jobs = ["tag", "parse", "classify", "segment", "denoise"]
        .map(|job| ["", "train", "predict", "eval"].map(|verb| format!("{job} {verb}")));
    for command in ["", "demo", "inspect", "solve", "stereo", "tag score"]
        .into_iter()
        .chain(depth.iter().chain(jobs.as_flattened()).map(String::as_str))
    {
        let help = String::from_utf8(place.run(&format!("{command} --help")).stdout).unwrap();
        assert!(help.contains("Example:") && help.contains("--threads"), "{command}");
    }
}
