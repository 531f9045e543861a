//! Servers that live as long as a test.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{wait_for, wait_until};

/// A missing program fails the test; nothing is skipped.
#[track_caller]
pub fn spawn(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| {
        panic!("cannot start {:?}: {error}. `.ci/install` installs it", command.get_program())
    })
}

/// A loopback port below the ephemeral range, so that no client takes it before its server does.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = std::process::id() % 120 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed);
        let port = 20_000 + (offset % 12_000) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// A background process. It is stopped when dropped, and shows its output if the test failed.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::Builder::new().append(true).tempfile().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let child = spawn(command.stdin(Stdio::null()).stdout(file()).stderr(file()));
        Self { child, output }
    }

    /// Starts a server, and waits until it listens on a loopback port.
    #[track_caller]
    pub fn serve(command: &mut Command, port: u16) -> Self {
        let mut process = Self::start(command);
        wait_until(&format!("{:?} to listen", command.get_program()), || {
            process.assert_running();
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        process
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "the process ended early");
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Standard output and standard error so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            let last = &lines[lines.len().saturating_sub(40)..];
            eprintln!("--- output of process {}\n{}", self.id(), last.join("\n"));
        }
        // SIGTERM first, so that a server takes its workers with it.
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::TERM);
            for _ in 0..100 {
                if self.child.try_wait().is_ok_and(|status| status.is_some()) {
                    return;
                }
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            self.child.kill().ok();
            self.child.wait().ok();
        }
    }
}
