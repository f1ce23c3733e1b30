fn main() -> std::process::ExitCode {
    copilot_harness::cli::main()
}
