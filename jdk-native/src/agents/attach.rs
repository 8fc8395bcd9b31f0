//! The listener that `jstack`, `jcmd` and self-attaching libraries talk to.
//!
//! ```text
//!   tool: make .attach_pid<pid>; send SIGQUIT       VM: listen on /tmp/.java_pid<pid>
//!   tool: "1" COMMAND ARG ARG ARG, each ending in 0  VM: a status line, then text; close
//! ```
//!
//! An agent can do anything that the VM's user can, so only that user and root are heard.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cortado_platform::process;
use cortado_runtime::gc::{self, Cause};
use cortado_runtime::jdk::agents::Support;
use cortado_runtime::jdk::{JdkMethod, lang};
use cortado_runtime::{Thread, Throws, logging, options, threads};

/// Where the JDK's tools look, whatever `java.io.tmpdir` is.
const FOLDER: &str = "/tmp";
const FIELDS: usize = 5;
const LONGEST_REQUEST: u64 = 16 << 10;

static HAS_LISTENED: AtomicBool = AtomicBool::new(false);

type Reply = Result<Vec<u8>, String>;
type Diagnostic = fn(&mut Thread) -> Throws<Vec<u8>>;

/// The commands of `jcmd`.
static DIAGNOSTICS: &[(&str, Diagnostic)] = &[
    ("GC.run", |t| {
        gc::collect(t, Cause::Explicit);
        Ok(Vec::new())
    }),
    ("Thread.print", |t| Ok(threads::thread_dump(t).into())),
    ("VM.command_line", |_| Ok(format!("jvm_args: {}\n", options::get().arguments.join(" ")).into())),
    ("VM.system_properties", |t| serialized(t, &Support::serializePropertiesToByteArray)),
    ("VM.uptime", |_| Ok(format!("{:.3} s\n", logging::start_time().elapsed().as_secs_f64()).into())),
    ("help", |_| Ok(DIAGNOSTICS.iter().flat_map(|(name, _)| [name, "\n"]).collect::<String>().into())),
];

fn socket_path() -> PathBuf {
    Path::new(FOLDER).join(format!(".java_pid{}", std::process::id()))
}

/// Takes a `SIGQUIT` for a tool's knock if the tool has left its file, and tells whether it has.
pub fn start_if_asked() -> bool {
    let name = format!(".attach_pid{}", std::process::id());
    let is_knock =
        |folder: &str| fs::metadata(Path::new(folder).join(&name)).is_ok_and(|it| process::trusts_user(it.uid()));
    if ![".", FOLDER].into_iter().any(is_knock) {
        return false;
    }
    // A tool knocks again while it waits. The socket is gone if somebody has tidied the folder.
    if !(HAS_LISTENED.load(Relaxed) && socket_path().exists())
        && let Err(error) = listen()
    {
        eprintln!("Cortado: cannot listen for tools at {}: {error}", socket_path().display());
    }
    true
}

fn listen() -> io::Result<()> {
    // Tools check the mode as soon as the socket has its name.
    let (path, unready) = (socket_path(), socket_path().with_extension("tmp"));
    _ = fs::remove_file(&unready);
    let listener = UnixListener::bind(&unready)?;
    fs::set_permissions(&unready, Permissions::from_mode(0o600))?;
    fs::rename(unready, path)?;
    HAS_LISTENED.store(true, Relaxed);
    threads::spawn_daemon("Attach Listener", move |t| {
        while let Ok((tool, _)) = t.blocking(|| listener.accept()) {
            // A tool that goes away has only itself to blame.
            _ = serve(t, tool);
        }
    })
}

/// Removes the socket, when the VM ends.
pub fn stop_listening() {
    if HAS_LISTENED.load(Relaxed) {
        _ = fs::remove_file(socket_path());
    }
}

fn serve(t: &mut Thread, mut tool: UnixStream) -> io::Result<()> {
    if !process::trusts_user(process::peer_user(&tool)?) {
        return Ok(());
    }
    let read = || BufReader::new((&tool).take(LONGEST_REQUEST)).split(0).take(FIELDS).collect::<io::Result<Vec<_>>>();
    let fields = t.blocking(read)?;
    let fields: Vec<_> = fields.iter().map(|field| String::from_utf8_lossy(field)).collect();
    let reply = match fields.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..] {
        ["1", command, first, _, third] => obey(t, command, first, third),
        _ => Err("unknown protocol".to_owned()),
    };
    let (status, text) = reply.map_or_else(|cause| ("-1\n", (cause + "\n").into()), |text| ("0\n", text));
    t.blocking(|| tool.write_all(&[status.as_bytes(), &text].concat()))
}

fn obey(t: &mut Thread, command: &str, first: &str, third: &str) -> Reply {
    let outcome = match (command, first) {
        ("load", _) if !options::get().enable_dynamic_agent_loading => {
            return Err("Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading.".to_owned());
        }
        ("load", "instrument") => {
            super::run_instrument(t, c"Agent_OnAttach", third).map(|status| format!("return code: {status}\n").into())
        }
        ("load", _) => return Err(format!("{first} was not loaded: Cortado has no support for native agents")),
        ("properties", _) => serialized(t, &Support::serializePropertiesToByteArray),
        ("agentProperties", _) => serialized(t, &Support::serializeAgentPropertiesToByteArray),
        ("threaddump", _) => Ok(threads::thread_dump(t).into()),
        ("jcmd", line) => {
            let name = line.split_whitespace().next().unwrap_or("help");
            let found = DIAGNOSTICS.iter().find(|(known, _)| *known == name);
            found.ok_or_else(|| format!("Cortado has no diagnostic command {name}"))?.1(t)
        }
        _ => return Err(format!("Cortado has no operation {command}")),
    };
    outcome.map_err(|_| match t.exception.take(t) {
        Some(thrown) => {
            let message = thrown.read_ref(&lang::Throwable::detailMessage).map(|it| it.to_text());
            format!("{}: {}", thrown.class(), message.unwrap_or_default())
        }
        None => String::new(),
    })
}

fn serialized(t: &mut Thread, serialize: &JdkMethod) -> Throws<Vec<u8>> {
    Ok(serialize.call(t, &[])?.object().map_or(Vec::new(), |bytes| bytes.get(t).elements::<u8>().to_vec()))
}
