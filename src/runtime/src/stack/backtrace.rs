//! Recording stack traces cheaply, and turning them into `StackTraceElement`s on demand.
//!
//! `Throwable.backtrace` is an `int[]` with the method's address and the bci of each frame. If some of the methods
//! can be unloaded, it is an `Object[]` of that array and of the mirrors that keep them loaded.

use cortado_classfile::{Bci, explain_null_pointer};
use smallvec::SmallVec;

use super::Location;
use super::element::ElementFiller;
use crate::frames::java_frames;
use crate::jdk::lang::{self, Throwable};
use crate::jdk::stack::StackTraceElement;
use crate::metadata::Low;
use crate::{Handle, Ref, Thread, Throws, options};

/// Set in the first bci if a hidden frame was above it, so that it is not where the exception arose.
const BELOW_HIDDEN_FRAME: i32 = i32::MIN;

/// The shown frames of a stack, innermost first.
#[derive(Default)]
pub struct Trace {
    locations: SmallVec<[Location; 32]>,
    /// Keeps the methods loaded.
    mirrors: SmallVec<[Handle; 2]>,
}

impl Trace {
    /// `t` is the calling thread; the frames may be another's.
    #[inline]
    pub fn capture(t: &Thread, frames: impl Iterator<Item = impl Into<Location>>) -> Trace {
        let mut trace = Trace::default();
        let mut kept = None;
        for location in frames.map(Into::into).filter(|location| location.is_shown()) {
            let holder = location.method.holder();
            if !holder.domain.is_permanent() && kept.replace(std::ptr::from_ref(holder.domain)) != Some(holder.domain) {
                trace.mirrors.push(holder.mirror_handle(t));
            }
            trace.locations.push(location);
        }
        trace
    }

    pub fn locations(&self) -> &[Location] {
        &self.locations
    }

    /// A `StackTraceElement[]`.
    pub fn elements(&self, t: &mut Thread) -> Throws<Handle> {
        let class = StackTraceElement::CLASS.initialized(t)?;
        let mut filler = ElementFiller::default();
        t.build_array(class, &self.locations, |t, &location| {
            let element = t.new_instance(class)?;
            filler.fill(t, &element, location).map(|()| Some(element))
        })
    }

    fn into_backtrace(self, t: &mut Thread, below_hidden_frame: bool) -> Throws<Handle> {
        let pairs = self.locations.iter().map(|it| [it.method.address() as i32, it.bci.0 as i32]);
        let mut pairs: SmallVec<[_; 32]> = pairs.collect();
        if let Some([_, bci]) = pairs.first_mut().filter(|_| below_hidden_frame) {
            *bci |= BELOW_HIDDEN_FRAME;
        }
        let words = t.new_primitive_array(pairs.as_flattened())?;
        if self.mirrors.is_empty() {
            return Ok(words);
        }
        let parts: Vec<_> = std::iter::once(words).chain(self.mirrors).collect();
        t.build_array(lang::JavaObject::CLASS.get(), parts, |_, part| Ok(Some(part)))
    }
}

/// The frames in a backtrace, each with whether a hidden frame was above it.
fn recorded(backtrace: Ref<'_>) -> impl Iterator<Item = (Location, bool)> {
    let is_plain = backtrace.class().element().is_primitive();
    let words = if is_plain { backtrace } else { backtrace.element(0).expect("the frames come first") };
    words.elements::<i32>().as_chunks().0.iter().map(|&[method, bci]| {
        // SAFETY: only `into_backtrace` makes backtraces, which keep their methods loaded. Java code cannot reach one.
        let method =
            unsafe { Low::<crate::Method>::from_address(method as u32) }.expect("a method is not at address 0").get();
        (Location { method, bci: Bci((bci & !BELOW_HIDDEN_FRAME) as u32) }, bci & BELOW_HIDDEN_FRAME != 0)
    })
}

/// Records the stack, without the frames that are making `throwable`. If memory is short it records nothing.
pub fn fill_in_stack_trace(t: &mut Thread, throwable: &Handle) {
    let options = options::get();
    if !options.stack_trace_in_throwable {
        return;
    }
    let class = throwable.get(t).class();
    let is_own =
        |name: &'static [u8]| move |it: &Location| class.is_subtype_of(it.method.holder()) && it.method.name() == name;
    let frames = java_frames(t).map(Location::from);
    let mut frames = frames.skip_while(is_own(b"fillInStackTrace")).skip_while(is_own(b"<init>")).peekable();
    let below_hidden_frame = frames.peek().is_some_and(|top| !top.is_shown());
    let limit = std::num::NonZero::new(options.max_java_stack_trace_depth as usize).map_or(usize::MAX, usize::from);
    let trace = Trace::capture(t, frames.filter(|location| location.is_shown()).take(limit));
    let depth = trace.locations.len() as i32;
    let backtrace = trace.into_backtrace(t, below_hidden_frame).map_err(|_| t.take_exception()).ok();
    throwable.get(t).write(&Throwable::depth, if backtrace.is_some() { depth } else { 0 });
    throwable.store(t, &Throwable::backtrace, backtrace.as_ref());
}

/// Fills the new `StackTraceElement`s in `elements`.
pub fn fill_stack_trace_elements(t: &mut Thread, elements: &Handle, backtrace: &Handle) -> Throws<()> {
    let locations: Vec<_> = recorded(backtrace.get(t)).take(elements.get(t).length()).collect();
    let mut filler = ElementFiller::default();
    locations.into_iter().enumerate().try_for_each(|(position, (location, _))| {
        let element = elements.get(t).element(position).map(|element| element.root(t));
        element.map_or(Ok(()), |element| filler.fill(t, &element, location))
    })
}

/// Says what was null, for a `NullPointerException` that the VM has thrown.
pub fn null_pointer_message(exception: Ref<'_>) -> Option<String> {
    let (top, below_hidden_frame) = recorded(exception.read_ref(&Throwable::backtrace)?).next()?;
    let is_wanted = options::get().helpful_null_pointers && !below_hidden_frame;
    is_wanted.then(|| explain_null_pointer(top.method.info(), top.bci))?
}
