//! Runs a command to its end.

use std::io::Write;
use std::process::{Command, Stdio};

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// The binary under test, with none of the developer's own settings or clusters.
pub fn binary() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_probelens"));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("KUBECONFIG", "/nonexistent");
    command
}

/// A program run from the repository's root, with none of the developer's clusters.
pub fn tool(program: &str) -> Command {
    let root = super::repository_file("");
    let mut command =
        Command::new(if program.contains('/') { root.join(program) } else { program.into() });
    command.current_dir(root).env("KUBECONFIG", "/nonexistent");
    command
}

pub fn probelens(args: &[&str]) -> Finished {
    probelens_with_input(args, "")
}

pub fn probelens_with_input(args: &[&str], input: impl AsRef<[u8]>) -> Finished {
    finish(binary().args(args), input)
}

/// Runs any program with `input` as its standard input.
#[track_caller]
pub fn finish(command: &mut Command, input: impl AsRef<[u8]>) -> Finished {
    let mut child = super::process::spawn(
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()),
    );
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        // The program may exit without reading it all.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    Finished {
        code: output.status.code().expect("ended by a signal"),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}
