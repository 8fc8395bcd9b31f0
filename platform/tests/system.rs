//! Threads, futexes, fences, clocks, libraries and foreign calls.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use cortado_platform::clock::{self, Deadline};
use cortado_platform::stack::{self, GUARD_SIZE, GuardPages, StackBounds};
use cortado_platform::thread::{self, CpuTime, OsThreadId};
use cortado_platform::{Addr, Bytes, ForeignSignature, ForeignType, Library, elf, fence, futex, library, machine};

#[test]
fn futex_wait_ends_on_a_wake_or_a_deadline() {
    static WORD: AtomicU32 = AtomicU32::new(0);
    assert!(!futex::wait(&WORD, 0, Deadline::after(Duration::from_millis(1))));
    assert!(!futex::wait(&WORD, 0, Deadline::Wall(clock::wall())));
    let release = || {
        WORD.store(1, Ordering::SeqCst);
        futex::wake_one(&WORD);
    };
    thread::spawn(Bytes::kib(64), release).unwrap();
    while WORD.load(Ordering::SeqCst) == 0 {
        assert!(futex::wait(&WORD, 0, Deadline::after(Duration::MAX)));
    }
}

#[test]
fn one_side_of_an_asymmetric_fence_sees_the_other() {
    let rounds: Vec<[AtomicU32; 2]> = (0..2000).map(|_| Default::default()).collect();
    let side = |mine: usize, fence: fn()| -> Vec<u32> {
        let round = |flags: &[AtomicU32; 2]| {
            flags[mine].store(1, Ordering::Relaxed);
            fence();
            flags[1 - mine].load(Ordering::Relaxed)
        };
        rounds.iter().map(round).collect()
    };
    let (light, heavy) = std::thread::scope(|scope| {
        let heavy = scope.spawn(|| side(1, fence::heavy));
        (side(0, fence::light), heavy.join().unwrap())
    });
    assert!(light.iter().zip(heavy).all(|(light, heavy)| light + heavy > 0));
}

#[test]
fn guard_pages_shrink_the_stack() {
    let (sender, receiver) = channel();
    let body = move || {
        let (before, (_guard, after)) = (StackBounds::current().unwrap(), GuardPages::install().unwrap());
        sender.send((before, after, stack::pointer())).unwrap();
    };
    thread::spawn(Bytes::kib(256), body).unwrap();
    let (before, after, pointer) = receiver.recv().unwrap();
    assert_eq!(after.low, before.low + GUARD_SIZE);
    assert!(after.contains(pointer) && after.is_overflow(before.low));
}

#[test]
fn impossible_stack_is_an_error() {
    assert!(thread::spawn(Bytes::new(usize::MAX), || ()).is_err());
    assert!(thread::spawn(Bytes::gib(1 << 20), || ()).is_err());
}

#[test]
fn thread_time_is_part_of_process_time() {
    let before = clock::thread_cpu_time();
    let measured = OsThreadId::current().cpu_time(CpuTime::Total).unwrap();
    assert!(before <= measured && measured <= clock::thread_cpu_time());
    assert_eq!(OsThreadId(i32::MAX >> 4).cpu_time(CpuTime::User), None);
}

#[test]
fn container_never_has_more_than_its_host() {
    assert!((1..=machine::host_processors()).contains(&machine::processors()));
    assert!((Bytes::mib(1)..=machine::host_memory()).contains(&machine::memory()));
}

#[test]
fn library_function_is_found_named_and_called() {
    let function = Library::open(Path::new("libm.so.6")).unwrap().symbol(c"ldexp").unwrap();
    assert!(library::locate(function).unwrap().path.ends_with("libm.so.6"));
    let signature = ForeignSignature::new(&[ForeignType::F64, ForeignType::I32], ForeignType::F64);
    // SAFETY: that is the signature of `ldexp`.
    assert_eq!(f64::from_bits(unsafe { signature.call(function, &[1.5f64.to_bits(), 4]) }), 24.0);
    assert_eq!(Library::process().symbol(c"no_such_function"), None);
}

#[test]
fn private_function_is_described_by_name() {
    let description = elf::describe(Addr::of(private_function_is_described_by_name as *const ()) + Bytes::new(1));
    assert!(description.unwrap().ends_with("system::private_function_is_described_by_name+0x1"));
}

#[test]
fn library_for_another_machine_is_explained() {
    const MACHINE_FIELD: usize = 18;
    const AARCH64: u8 = 183;
    let mut bytes = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    bytes[MACHINE_FIELD] = AARCH64;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &bytes[..4096]).unwrap();
    assert!(Library::open(file.path()).unwrap_err().to_string().contains("can't load AARCH64"));
}
