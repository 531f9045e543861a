//! The processes that last as long as the suite, and their logs.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use super::file;
use crate::support::process::spawn;

static DAEMONS: Mutex<Vec<(&str, Child)>> = Mutex::new(Vec::new());

/// Starts a program in the rig's folder, with its output in `NAME.log`, and gives its process id.
///
/// No destructor runs for what all tests share, or when the suite is killed. So the kernel is asked
/// to kill this one process as soon as the calling thread is gone.
pub fn start(name: &'static str, program: &str, args: &[&str]) -> u32 {
    let log = File::create(file(&format!("{name}.log"))).unwrap();
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL", program]).args(args).current_dir(file(""));
    // A proxy in the developer's settings cannot be reached from the namespace.
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    let child = spawn(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log));
    let id = child.id();
    DAEMONS.lock().unwrap().push((name, child));
    id
}

/// The name of a daemon that has ended, after which no wait can succeed.
pub fn ended() -> Option<&'static str> {
    let mut daemons = DAEMONS.lock().unwrap();
    daemons.iter_mut().find_map(|(name, child)| child.try_wait().unwrap().map(|_| *name))
}

/// Prints the end of the node's logs if it is dropped by a failure.
pub struct LogsOnFailure;

impl Drop for LogsOnFailure {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        eprintln!("Every daemon's whole log is in {}", file("").display());
        for name in ["console", "containerd", "kubelet", "balancer"].into_iter().chain(ended()) {
            print_end(name, &log(name));
        }
    }
}

pub fn log(name: &str) -> String {
    String::from_utf8_lossy(&fs::read(file(&format!("{name}.log"))).unwrap_or_default()).into()
}

pub fn print_end(title: &str, text: &str) {
    let lines: Vec<_> = text.lines().collect();
    eprintln!("--- {title}");
    for line in &lines[lines.len().saturating_sub(20)..] {
        eprintln!("{line:.400}");
    }
}
