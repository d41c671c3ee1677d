//! The `outlive` binary.

fn main() -> std::process::ExitCode {
    outlive::main()
}
