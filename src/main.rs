fn main() -> std::process::ExitCode {
    probelens::main()
}
