//! The `crfkit` command.

fn main() -> std::process::ExitCode {
    crfkit_cli::run(std::env::args_os()).into()
}
