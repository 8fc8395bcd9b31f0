//! Faults and queued signals.

use std::os::fd::AsRawFd;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use std::time::Duration;

use cortado_platform::clock::Deadline;
use cortado_platform::signal::{self, BusError, Disposition, FaultContext, FaultHandlers, Register, Signal};
use cortado_platform::{Addr, Bytes};

static HOST_HANDLER_RAN: AtomicBool = AtomicBool::new(false);

extern "C" fn host_handler(_: i32) {
    HOST_HANDLER_RAN.store(true, Ordering::SeqCst);
}

/// Steps over `ud2`, and leaves a mark in `rax`.
fn skip_undefined_instruction(context: &mut FaultContext) -> bool {
    let ours = context.signal() == Signal::ILL;
    if ours {
        // SAFETY: the only `ud2` that runs is the test's, which expects this.
        unsafe {
            context.set(Register::Rax, Addr::new(7));
            context.set(Register::Rip, context.pc() + Bytes::new(2));
        }
    }
    ours
}

fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: `host_handler` is a signal handler.
        unsafe { Signal::FPE.set_disposition(Disposition::Foreign(host_handler as *const () as usize)) }.unwrap();
        signal::handle_faults(FaultHandlers { recover: skip_undefined_instruction, report: |_| () }).unwrap();
    });
}

#[test]
fn recovered_fault_resumes_with_changed_registers() {
    install();
    let mark: usize;
    // SAFETY: the handler steps over the instruction.
    unsafe { std::arch::asm!("ud2", out("rax") mark) };
    assert_eq!(mark, 7);
}

#[test]
fn unwanted_fault_goes_to_the_host() {
    install();
    Signal::FPE.raise();
    assert!(HOST_HANDLER_RAN.load(Ordering::SeqCst));
}

#[test]
fn access_beyond_a_file_is_caught() {
    install();
    let file = tempfile::tempfile().unwrap();
    // SAFETY: the mapping is fresh, and the closure holds nothing.
    unsafe {
        let page = libc::mmap(std::ptr::null_mut(), 1, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0);
        let read = || signal::catch_bus_error(|| page.cast::<u8>().read_volatile());
        assert_eq!(read(), Err(BusError));
        file.set_len(1).unwrap();
        assert_eq!(read(), Ok(0));
    }
}

#[test]
fn queued_signal_is_delivered_as_often_as_it_came() {
    let usr1 = Signal::named("USR1").unwrap();
    // SAFETY: no foreign handler is involved.
    assert_eq!(unsafe { usr1.set_disposition(Disposition::Queue) }.unwrap(), Disposition::Default);
    assert_eq!(usr1.disposition().unwrap(), Disposition::Queue);
    usr1.raise();
    usr1.raise();
    let next = || signal::next_queued(Deadline::after(Duration::ZERO));
    assert_eq!([next(), next(), next()], [Some(usr1), Some(usr1), None]);
}
