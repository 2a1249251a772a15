//! The `ironwave` program.

fn main() -> std::process::ExitCode {
    ironwave_cli::main()
}
