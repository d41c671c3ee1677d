//! The `outlive` binary.

/// A review or a manifest is many small strings, which this hands out far faster than glibc does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    outlive::main()
}
