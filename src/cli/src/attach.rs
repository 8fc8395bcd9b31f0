//! Asking a running Cortado for a diagnostic command, as `jcmd` does.
//!
//! A VM starts to listen when it gets `SIGQUIT` and finds a file with its number. That signal ends most other
//! programs, so it is sent only to a process that is known to be Cortado and to catch it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cortado_platform::memory::LOW_LIMIT;
use cortado_platform::signal::Signal;
use cortado_platform::survey::for_each_mapping;
use cortado_platform::{files, process};

/// How long a VM may take to start listening.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(10);

/// A running Cortado.
pub struct Vm {
    pub pid: u32,
}

/// The file that asks a VM to listen, deleted on drop.
struct Knock(PathBuf);

impl Drop for Knock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

impl Vm {
    pub fn find(pid: u32) -> Result<Vm> {
        let vm = Vm { pid };
        ensure!(process::exists(pid), "there is no process {pid}");
        vm.explained(vm.check()).map(|()| vm)
    }

    /// Whatever has failed, the cause that matters is that the process has gone, if it has.
    pub fn explained<T>(&self, outcome: Result<T>) -> Result<T> {
        // A process that has begun to exit has no memory any more. The kernel's own threads never had any.
        let has_exited = || self.status("VmSize").is_none() && self.status("Kthread").is_none_or(|it| it == "0");
        outcome.map_err(|error| if has_exited() { anyhow!("process {} has exited", self.pid) } else { error })
    }

    /// Runs a command of `jcmd`, and returns what it prints.
    pub fn command(&self, line: &str) -> Result<String> {
        let exchange = || {
            let (mut socket, mut reply) = (self.connect()?, String::new());
            socket.write_all(format!("1\0jcmd\0{line}\0\0\0").as_bytes())?;
            socket.read_to_string(&mut reply)?;
            match reply.split_once('\n') {
                // The VM closes the socket as it does when it dies, so only the text can show that it is whole.
                Some(("0", text)) if text.ends_with("\n\n") => Ok(text.to_owned()),
                Some(("0", _)) | None => bail!("process {} has stopped answering, and is probably exiting", self.pid),
                Some((_, cause)) => bail!("process {} refuses: {}", self.pid, cause.trim_end()),
            }
        };
        self.explained(exchange())
    }

    fn status(&self, key: &str) -> Option<String> {
        let status = fs::read(format!("/proc/{}/status", self.pid)).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(|value| value.trim().to_owned())
    }

    /// Only Cortado has both a `libjvm.so` and shared code at a low address. That shows even if its file was replaced.
    fn check(&self) -> Result<()> {
        let pid = self.pid;
        let group = self.status("Tgid").and_then(|group| group.parse().ok()).unwrap_or(pid);
        ensure!(group == pid, "{pid} is a thread of process {group}");
        let (mut has_vm, mut has_code) = (false, false);
        let listed = for_each_mapping(pid, "maps", |mapping| {
            has_vm |= mapping.name.contains("/libjvm.so");
            has_code |= mapping.permissions == *b"r-xs" && mapping.range.end <= LOW_LIMIT;
            Ok(())
        });
        match listed {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                bail!("process {pid} may not be inspected by this user: run this command as the user who started it")
            }
            listed => listed.with_context(|| format!("cannot read /proc/{pid}/maps"))?,
        }
        ensure!(has_vm, "process {pid} is not Cortado: it runs no Java VM");
        ensure!(has_code, "process {pid} is not Cortado: it runs another Java VM, or has not started one yet");
        Ok(())
    }

    fn catches_quit(&self) -> bool {
        let caught = self.status("SigCgt").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        caught.is_some_and(|mask| mask >> (Signal::QUIT.number() - 1) & 1 == 1)
    }

    /// In a container, the VM has a `/tmp` and a number of its own.
    fn connect(&self) -> Result<UnixStream> {
        let own_number = self.status("NSpid").and_then(|all| all.split_whitespace().last()?.parse().ok());
        let (folder, number) = (PathBuf::from(format!("/proc/{}/root/tmp", self.pid)), own_number.unwrap_or(self.pid));
        let (start, mut knock) = (Instant::now(), None);
        loop {
            if let Ok(socket) = UnixStream::connect(folder.join(format!(".java_pid{number}"))) {
                let owner = fs::metadata(format!("/proc/{}", self.pid))?.uid();
                let listener = process::peer_user(&socket)?;
                ensure!(
                    listener == owner || listener == files::effective_user(),
                    "another user has taken the VM's socket"
                );
                return Ok(socket);
            }
            ensure!(
                start.elapsed() < PATIENCE && self.status("VmSize").is_some(),
                "process {} does not answer: it is stopped, or runs with -XX:+DisableAttachMechanism",
                self.pid
            );
            if knock.is_none() && self.catches_quit() {
                knock = Some(self.knock(&folder.join(format!(".attach_pid{number}")))?);
            }
            thread::sleep(RETRY);
        }
    }

    fn knock(&self, path: &Path) -> Result<Option<Knock>> {
        let knock = match File::create_new(path) {
            Ok(_) => Some(Knock(path.to_owned())),
            // Another tool is knocking too, or was killed while it did.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
            Err(error) => return Err(error).with_context(|| format!("cannot create {}", path.display())),
        };
        Signal::QUIT.send_to(self.pid).with_context(|| format!("cannot signal process {}", self.pid))?;
        Ok(knock)
    }
}
