//! The `outlive-watchdog` binary.

fn main() -> std::process::ExitCode {
    outlive::main()
}
