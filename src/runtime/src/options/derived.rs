//! Values that follow from several options, or from options and the machine.

use std::num::NonZero;

use cortado_platform::{Bytes, machine};

use super::Options;

impl Options {
    /// The stack size of a Java thread that asks for none.
    pub fn thread_stack_size(&self) -> Bytes {
        match self.thread_stack_kib {
            0 => Bytes::mib(1),
            kib => Bytes::kib(kib as usize),
        }
    }

    /// The limit of the heap on a machine, or in a container, with this much memory.
    pub fn heap_limit(&self, memory: Bytes) -> Bytes {
        // Below this, a quarter of memory is too little to be useful.
        const SMALL_HEAP: Bytes = Bytes::mib(128);
        self.max_heap_size.unwrap_or_else(|| {
            let small = self.share_of(memory, self.min_ram_percentage).min(SMALL_HEAP);
            let asked = [self.initial_heap(memory), self.min_heap_size].into_iter().flatten();
            asked.fold(self.share_of(memory, self.max_ram_percentage).max(small), Bytes::max)
        })
    }

    /// The size of the heap at the start, if the user has chosen one.
    pub fn initial_heap(&self, memory: Bytes) -> Option<Bytes> {
        self.initial_heap_size.or(self.initial_ram_percentage.map(|percent| self.share_of(memory, percent)))
    }

    fn share_of(&self, memory: Bytes, percent: f64) -> Bytes {
        Bytes::new((self.max_ram.unwrap_or(memory).get() as f64 * percent / 100.0) as usize)
    }

    /// The processors that the VM and the program are to count on.
    pub fn processors(&self) -> usize {
        let available = if self.use_container_support { machine::processors } else { machine::host_processors };
        if self.active_processor_count > 0 { self.active_processor_count as usize } else { available() }
    }

    /// How many frames a stack trace keeps.
    #[inline]
    pub fn most_trace_frames(&self) -> usize {
        NonZero::new(self.max_java_stack_trace_depth as usize).map_or(usize::MAX, usize::from)
    }

    /// The main class or jar with its arguments. Absent where a host program has created the VM.
    pub fn command(&self) -> Option<&str> {
        self.properties.get("sun.java.command")
    }

    /// The first word of the [command](Options::command).
    pub fn program(&self) -> Option<&str> {
        self.command()?.split(' ').next()
    }

    /// Whether any option needs the JNI checker.
    pub fn checks_jni(&self) -> bool {
        self.check_jni
            || self.jni_errors.is_some()
            || self.jni_report.is_some()
            || self.jni_suppressions.is_some()
            || self.jni_buffers.is_some()
            || self.jni_move_objects
            || self.jni_fail_allocation.is_some()
            || !self.trace_jni.is_empty()
    }

    /// Whether the JDK's JMX server is to be started.
    pub fn wants_management_agent(&self) -> bool {
        self.properties.keys().any(|key| key.starts_with("com.sun.management"))
    }
}
