//! The socket that tools and self-attaching libraries talk to.
//!
//! ```text
//!   tool: make .attach_pid<pid>; send SIGQUIT         VM: listen on /tmp/.java_pid<pid>
//!   tool: "1" OPERATION ARG ARG ARG, each ending in 0  VM: a status line, then text; close
//! ```
//!
//! A tool can do anything that the VM's user can, so only that user and root are heard.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use cortado_platform::process;
use cortado_runtime::{Thread, errln, options, threads};
use parking_lot::Mutex;

use super::{counters, operations};
use crate::jvm::system::TEMPORARY_FOLDER;

const FIELDS: usize = 5;
const LONGEST_REQUEST: u64 = 16 << 10;
/// Tools are served in turn, so one that says nothing must not keep the others out.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(PartialEq, Eq)]
enum State {
    Idle,
    Listening,
    Stopped,
}

static STATE: Mutex<State> = Mutex::new(State::Idle);
/// Done when the class library has started. A tool that comes sooner waits.
static OPEN: Once = Once::new();

fn socket_path() -> PathBuf {
    Path::new(TEMPORARY_FOLDER).join(format!(".java_pid{}", std::process::id()))
}

pub fn open() {
    OPEN.call_once(|| {});
}

/// A tool would take the socket of a killed process that had the same number for ours, and never knock.
pub fn remove_stale_socket() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        if let State::Idle = *STATE.lock() {
            _ = fs::remove_file(socket_path());
        }
    });
}

/// Takes a `SIGQUIT` for a tool's knock if the tool has left its file, and tells whether it has.
pub fn start_if_asked() -> bool {
    let name = format!(".attach_pid{}", std::process::id());
    let is_knock =
        |folder: &str| fs::metadata(Path::new(folder).join(&name)).is_ok_and(|it| process::trusts_user(it.uid()));
    let is_asked = [".", TEMPORARY_FOLDER].into_iter().any(is_knock);
    if is_asked {
        start();
    }
    is_asked
}

pub fn start() {
    let mut state = STATE.lock();
    // A tool knocks again while it waits. The socket is gone if somebody has tidied the folder.
    let is_needed = *state == State::Idle || (*state == State::Listening && !socket_path().exists());
    if is_needed && !options::get().disable_attach {
        match listen() {
            Ok(()) => *state = State::Listening,
            Err(error) => errln!("Cortado: cannot listen for tools at {}: {error}", socket_path().display()),
        }
    }
}

pub fn stop() {
    if std::mem::replace(&mut *STATE.lock(), State::Stopped) == State::Listening {
        _ = fs::remove_file(socket_path());
    }
}

fn listen() -> io::Result<()> {
    // Tools check the mode as soon as the socket has its name.
    let (path, unready) = (socket_path(), socket_path().with_extension("tmp"));
    _ = fs::remove_file(&unready);
    let listener = UnixListener::bind(&unready)?;
    fs::set_permissions(&unready, Permissions::from_mode(0o600))?;
    fs::rename(unready, &path)?;
    let serve_all = move || {
        OPEN.wait();
        // A tool that goes away has only itself to blame.
        threads::serve_as_daemon("Attach Listener", || listener.accept().ok(), |t, (tool, _)| _ = serve(t, tool));
        // The process may be out of descriptors. The next tool then knocks again.
        _ = fs::remove_file(socket_path());
    };
    threads::spawn_unattached(serve_all).inspect_err(|_| _ = fs::remove_file(path))
}

fn serve(t: &mut Thread, mut tool: UnixStream) -> io::Result<()> {
    if !process::trusts_user(process::peer_user(&tool)?) {
        return Ok(());
    }
    tool.set_read_timeout(Some(PATIENCE))?;
    let read = || BufReader::new((&tool).take(LONGEST_REQUEST)).split(0).take(FIELDS).collect::<io::Result<Vec<_>>>();
    let fields = t.blocking(read)?;
    let fields: Vec<_> = fields.iter().map(|field| String::from_utf8_lossy(field)).collect();
    let reply = match fields.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..] {
        ["1", operation, first, second, third] => operations::obey(t, operation, [first, second, third]),
        _ => Err("unknown protocol".to_owned()),
    };
    let (status, text) = reply.map_or_else(|cause| ("-1\n", cause + "\n"), |text| ("0\n", text));
    t.blocking(|| {
        // The next tool may look for what this one has caused.
        counters::publish();
        tool.write_all(status.as_bytes()).and_then(|()| tool.write_all(text.as_bytes()))
    })
}
