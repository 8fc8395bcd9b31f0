//! Linking a class and running its initializer (JVMS 5.4 and 5.5).

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use cortado_classfile::{BasicType, Constant};
use parking_lot::{Condvar, Mutex};

use super::{Class, ClassRef, Traits};
use crate::jdk::{errors, lang};
use crate::metadata::RootCell;
use crate::{Thread, Throws, linking, log};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[repr(u8)]
pub enum State {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
}

const UNCHECKED_NESTING: u32 = 16;

/// Guards the steps into and out of [`State::Initializing`].
static RUNNING: Mutex<Vec<Running>> = Mutex::new(Vec::new());
static FINISHED: Condvar = Condvar::new();

struct Running {
    class: ClassRef,
    /// The address of the thread. A virtual thread stays on its carrier meanwhile.
    thread: usize,
}

enum Claim {
    /// This thread is to run the initializer.
    Ours,
    /// It has run, or this thread is in the middle of it.
    Done,
    Failed,
    Busy,
}

impl Class {
    #[inline]
    pub fn state(&self) -> State {
        const STATES: [State; 5] =
            [State::Loaded, State::Linked, State::Initializing, State::Failed, State::Initialized];
        crate::warm::witness::state(self, STATES[usize::from(self.state.load(Acquire))])
    }

    /// Only then may code skip [`Class::initialize`]: while the initializer runs, other threads must wait for it.
    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state() == State::Initialized
    }

    /// Verifies the class and its supertypes, and imposes their loader constraints. Threads may race to do that.
    pub fn link(&'static self, t: &mut Thread) -> Throws<()> {
        if self.state() >= State::Linked {
            return Ok(());
        }
        t.check_stack()?;
        for supertype in self.superclass().into_iter().chain(self.interfaces()) {
            supertype.link(t)?;
        }
        linking::verify(t, self)?;
        linking::constrain_overrides(t, self)?;
        crate::speculation::add_to_hierarchy(t, self);
        crate::debugging::prepare_class(t, self, || {
            self.state.compare_exchange(State::Loaded as u8, State::Linked as u8, AcqRel, Acquire).is_ok()
        });
        self.pool().filter(|_| !crate::loading::has_security_manager(t)).inspect(|pool| pool.begin_plan());
        Ok(())
    }

    /// The class is being unloaded. If it was prebuilt, its memory stays, and plans still look at its state.
    pub(crate) fn unlink(&self) {
        self.state.store(State::Loaded as u8, Release);
    }

    /// Returns when the class is initialized, or at once if this thread is initializing it.
    #[inline]
    pub fn initialize(&'static self, t: &mut Thread) -> Throws<()> {
        self.initialize_as_supertype(t, 0)
    }

    /// `nesting` counts the subtypes that are waiting for this class.
    #[inline]
    fn initialize_as_supertype(&'static self, t: &mut Thread, nesting: u32) -> Throws<()> {
        if self.is_initialized() { Ok(()) } else { self.initialize_now(t, nesting) }
    }

    #[cold]
    fn initialize_now(&'static self, t: &mut Thread, nesting: u32) -> Throws<()> {
        self.link(t)?;
        crate::debugging::await_preparation(t, self);
        // An overflow in a supertype fails its subtypes for good, even those with no initializer. So only a very deep
        // hierarchy checks again.
        if nesting.is_multiple_of(UNCHECKED_NESTING) {
            t.check_stack()?;
        }
        loop {
            match self.claim(std::ptr::from_ref(t) as usize) {
                Claim::Ours => break,
                Claim::Done => return Ok(()),
                Claim::Failed => return Err(self.throw_earlier_failure(t)),
                Claim::Busy => t.blocking(|| {
                    FINISHED.wait_while(&mut RUNNING.lock(), |_| self.state() == State::Initializing);
                }),
            }
        }
        let outcome = self
            .set_constants(t)
            .and_then(|()| self.initialize_supertypes(t, nesting + 1))
            .and_then(|()| self.run_initializer(t));
        if outcome.is_err() {
            self.record_failure(t);
        }
        let mut running = RUNNING.lock();
        running.retain(|entry| entry.class != self);
        self.state.store(if outcome.is_ok() { State::Initialized } else { State::Failed } as u8, Release);
        drop(running);
        FINISHED.notify_all();
        outcome.map_err(|_| wrap_in_error(t))
    }

    fn claim(&'static self, thread: usize) -> Claim {
        let mut running = RUNNING.lock();
        match self.state() {
            State::Initialized => Claim::Done,
            State::Failed => Claim::Failed,
            State::Initializing if running.iter().rev().any(|it| it.class == self && it.thread == thread) => {
                Claim::Done
            }
            State::Initializing => Claim::Busy,
            State::Loaded | State::Linked => {
                running.push(Running { class: self, thread });
                self.state.store(State::Initializing as u8, Release);
                Claim::Ours
            }
        }
    }

    fn set_constants(&'static self, t: &mut Thread) -> Throws<()> {
        let Some(pool) = self.pool() else { return Ok(()) };
        for (field, info) in self.fields().iter().zip(pool.file.fields()) {
            let Some(index) = info.constant_value().filter(|_| field.flags.is_static()) else { continue };
            match pool.file.pool().constant(index) {
                Some(Constant::String(text)) => {
                    let string = t.intern_text(text)?;
                    self.mirror(t).write_ref(t, field, Some(string.get(t)));
                }
                Some(Constant::Long(value)) => self.mirror(t).write(field, value),
                Some(Constant::Float(value)) => self.mirror(t).write(field, value),
                Some(Constant::Double(value)) => self.mirror(t).write(field, value),
                Some(Constant::Integer(value)) => match field.basic_type {
                    BasicType::Boolean => self.mirror(t).write(field, value & 1 != 0),
                    BasicType::Byte => self.mirror(t).write(field, value as i8),
                    BasicType::Char => self.mirror(t).write(field, value as u16),
                    BasicType::Short => self.mirror(t).write(field, value as i16),
                    _ => self.mirror(t).write(field, value),
                },
                _ => unreachable!("the format checks allow no other constant value"),
            }
        }
        Ok(())
    }

    fn initialize_supertypes(&'static self, t: &mut Thread, nesting: u32) -> Throws<()> {
        if self.is_interface() {
            return Ok(());
        }
        self.superclass().map_or(Ok(()), |superclass| superclass.initialize_as_supertype(t, nesting))?;
        self.initialize_interfaces_with_defaults(t)
    }

    fn initialize_interfaces_with_defaults(&'static self, t: &mut Thread) -> Throws<()> {
        let is_due = |it: ClassRef| it.traits.contains(Traits::DECLARES_DEFAULTS) && !it.is_initialized();
        for interface in self.interfaces() {
            if interface.all_interfaces().any(is_due) {
                t.check_stack()?;
                interface.initialize_interfaces_with_defaults(t)?;
            }
            if is_due(interface) {
                interface.initialize(t)?;
            }
        }
        Ok(())
    }

    fn run_initializer(&'static self, t: &mut Thread) -> Throws<()> {
        log!(Info, "class,init", "Initializing '{}'", crate::Text(self.name));
        self.declared_method(b"<clinit>", b"()V").map_or(Ok(()), |initializer| t.call(initializer, &[]).map(drop))
    }

    /// Keeps a summary of the pending exception, as the cause of later errors. The exception itself could keep
    /// anything alive.
    fn record_failure(&'static self, t: &mut Thread) {
        let Some(exception) = t.take_exception() else { return };
        let summary = (|| {
            let message = format!("Exception {} [in thread \"{}\"]", exception.get(t).exception_text(), t.name());
            let summary = t.new_throwable(&errors::ExceptionInInitializerError, Some(&message))?;
            if let Some(trace) = lang::Throwable::getStackTrace.call(t, &[(&exception).into()])?.object() {
                summary.get(t).write_ref(t, &lang::Throwable::stackTrace, Some(trace.get(t)));
                summary.get(t).write_ref(t, &lang::Throwable::backtrace, None);
            }
            Throws::Ok(summary)
        })();
        if let (Ok(summary), Some(pool)) = (summary, self.pool()) {
            pool.initialization_failure.set(Some(self.domain.new_cell(Some(summary.get(t)))));
        }
        t.exception.set(Some(exception.get(t)));
    }

    fn throw_earlier_failure(&'static self, t: &mut Thread) -> crate::Thrown {
        let cell = self.pool().and_then(|pool| pool.initialization_failure.get());
        let cause = cell.and_then(|cell: &RootCell| cell.get(t)).map(|cause| cause.root(t));
        t.throw_with_cause(
            &errors::NoClassDefFoundError,
            format_args!("Could not initialize class {self}"),
            cause.as_ref(),
        )
    }
}

/// Makes the pending exception an `Error`.
fn wrap_in_error(t: &mut Thread) -> crate::Thrown {
    let exception = t.take_exception().expect("the initializer has thrown");
    if errors::Error.includes(exception.get(t).class()) {
        return t.throw_object(&exception);
    }
    let error = lang::ExceptionInInitializerError::new.construct(t, &[(&exception).into()]);
    error.map_or_else(|thrown| thrown, |error| t.throw_object(&error))
}
