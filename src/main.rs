//! The binary `outlive` holds every command.

/// A review or a manifest is many small strings, and mimalloc allocates those far faster than glibc does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    outlive::main()
}
