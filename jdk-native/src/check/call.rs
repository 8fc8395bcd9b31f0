//! The checks before one JNI call, and the records after it.

use cortado_classfile::BasicType;
use cortado_runtime::native::{JObject, ReferenceKind};
use cortado_runtime::{ClassRef, Ref, Thread, monitors, threads};

use super::fault::{Checked, Kind};
use super::globals::kind_name;
use super::ids::{Id, Member};
use super::site::Site;
use super::state::State;
use crate::abi::Plain;
use crate::jni::OK;
use crate::jni::row::{Dispatch, Loan, Role, Row, Type};

/// The integer arguments after the `JNIEnv`. Those that the function does not take are rubbish.
pub type Words = [u64; 4];

pub enum Next {
    /// Make the unchecked call.
    Forward,
    /// The checker has done the work itself.
    Return(u64),
}

pub struct Call<'a> {
    pub t: &'a Thread,
    pub state: &'a mut State,
    pub row: &'static Row,
    pub site: Site,
    /// An ID among them is replaced by the one that the unchecked function takes.
    pub words: &'a mut Words,
    /// What the references among `words` refer to, once they have been checked.
    pub objects: [Option<Ref<'a>>; 4],
    /// The method or field among them.
    pub id: Option<&'static Id>,
}

impl Row {
    #[inline]
    fn returns_local(&self) -> bool {
        match self.result {
            Type::Element => self.element == BasicType::Reference,
            result => matches!(
                result,
                Type::Nullable | Type::Object | Type::Class | Type::String | Type::Throwable | Type::Array
            ),
        }
    }

    /// Whether [`Call::after`] has anything to do.
    #[inline]
    pub(super) fn needs_record(&self) -> bool {
        self.returns_local()
            || matches!(self.result, Type::Global | Type::MethodId | Type::FieldId | Type::Status)
            || matches!(self.role, Role::Call(..))
    }
}

impl State {
    /// What `reference` refers to. It may be any bits.
    #[inline(always)]
    pub fn resolve<'t>(&mut self, t: &'t Thread, reference: JObject) -> Checked<Option<Ref<'t>>> {
        match reference.kind() {
            _ if reference.is_null() => Ok(None),
            ReferenceKind::Local | ReferenceKind::Lent => Ok(Some(self.locals.resolve(t, reference)?.0)),
            // SAFETY: its record says that it is live.
            _ => self.globals.check(reference).map(|_| unsafe { reference.resolve(t) }),
        }
    }

    /// Keeps the fault of a check that does not prevent the call.
    #[inline]
    pub fn note(&mut self, outcome: Checked<()>) {
        if let Err(fault) = outcome {
            self.noted.push(fault);
        }
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn new(t: &'a Thread, state: &'a mut State, row: &'static Row, site: Site, words: &'a mut Words) -> Call<'a> {
        Call { t, state, row, site, words, objects: [None; 4], id: None }
    }

    /// A parameter that has been checked not to be null.
    #[inline]
    pub fn object(&self, index: usize) -> Ref<'a> {
        self.objects[index].expect("the parameter's type rules out null")
    }

    #[inline]
    pub fn class(&self, index: usize) -> ClassRef {
        self.object(index).as_class().expect("the parameter's type is a class")
    }

    #[inline(always)]
    pub fn before(&mut self) -> Checked<Next> {
        self.check_moment();
        let reference = JObject(self.words[0]);
        match self.row.role {
            Role::DeleteLocal => self.delete_local(reference)?,
            Role::DeleteGlobal => self.delete_global(reference, ReferenceKind::Global)?,
            Role::DeleteWeak => self.delete_global(reference, ReferenceKind::Weak)?,
            Role::Classify if self.state.resolve(self.t, reference).is_err() => return Ok(Next::Return(0)),
            _ => self.check_parameters()?,
        }
        match self.row.role {
            Role::Acquire(loan) => return Ok(Next::Return(self.lend(loan))),
            Role::Release(loan) => return self.take_back(loan).map(|()| Next::Return(0)),
            Role::Call(dispatch, form) => self.check_call(dispatch, form)?,
            Role::Field { is_static } => self.check_field(is_static)?,
            Role::PopFrame => {
                let popped = self.state.locals.pop();
                self.state.note(popped);
            }
            Role::MonitorExit => self.exit_monitor(),
            Role::Plain => {}
            _ => self.check_relations()?,
        }
        Ok(Next::Forward)
    }

    /// Whether the function may be called now.
    #[inline(always)]
    fn check_moment(&mut self) {
        let is_pending = self.t.exception.get(self.t).is_some();
        if is_pending || self.state.unchecked.is_some() || !self.state.criticals.is_empty() {
            self.check_special_moment();
        }
    }

    fn check_special_moment(&mut self) {
        use Loan::{CriticalChars, CriticalElements};
        let row = self.row;
        let unchecked = self.state.unchecked.take_if(|_| row.role == Role::Inspect || !row.cleans_up);
        if !row.cleans_up {
            if let Some(exception) = self.t.exception.get(self.t) {
                let message =
                    format_args!("called with a pending {}: return to Java, or clear it first", exception.class());
                self.state
                    .noted
                    .push(Kind::PendingException.fault(message).after("thrown", unchecked.unwrap_or_default()));
            } else if let Some(earlier) = unchecked {
                let message =
                    format_args!("called without checking whether {} threw: call ExceptionCheck", earlier.function());
                self.state.noted.push(Kind::UncheckedException.fault(message).after("Java was called", earlier));
            }
        }
        let nests = matches!(
            row.role,
            Role::Acquire(CriticalChars | CriticalElements) | Role::Release(CriticalChars | CriticalElements)
        );
        if let Some(open) = self.state.criticals.last().filter(|_| !nests) {
            let may_block = row.allocates || matches!(row.role, Role::Call(..) | Role::MonitorEnter);
            let kind = if may_block { Kind::BlockingInCritical } else { Kind::CallInCritical };
            let fault =
                kind.fault("called inside a critical section, where only critical sections may be entered and left");
            self.state.noted.push(fault.after("the section was entered", open.site));
        }
    }

    #[inline]
    fn delete_local(&mut self, reference: JObject) -> Checked<()> {
        if !reference.is_null() {
            self.expect_kind(reference, ReferenceKind::Local)?;
            let (_, position) =
                self.state.locals.resolve(self.t, reference).map_err(|fault| fault.about("the reference"))?;
            self.state.locals.deleted(reference, position, self.site);
        }
        Ok(())
    }

    fn delete_global(&mut self, reference: JObject, kind: ReferenceKind) -> Checked<()> {
        if !reference.is_null() {
            self.expect_kind(reference, kind)?;
            self.state.globals.check(reference).map_err(|fault| fault.about("the reference"))?.deleted(self.site);
        }
        Ok(())
    }

    #[inline]
    fn expect_kind(&mut self, reference: JObject, kind: ReferenceKind) -> Checked<()> {
        if reference.kind() == kind {
            return Ok(());
        }
        self.state.resolve(self.t, reference).map_err(|fault| fault.about("the reference"))?;
        let function = match reference.kind() {
            ReferenceKind::Global => "DeleteGlobalRef",
            ReferenceKind::Weak => "DeleteWeakGlobalRef",
            _ => "DeleteLocalRef",
        };
        let (actual, expected) = (kind_name(reference.kind()), kind_name(kind));
        let fault =
            Kind::WrongDelete.fault(format_args!("this is a {actual} reference, not a {expected} one: use {function}"));
        Err(fault.after("created", self.state.globals.check(reference).map_or(Site::NONE, |record| record.created())))
    }

    fn exit_monitor(&mut self) {
        let (t, object) = (self.t, self.objects[0]);
        // SAFETY: the list owns these weak references.
        let entered = self.state.monitors.iter().rposition(|(weak, _)| unsafe { weak.resolve(t) } == object);
        match entered {
            // SAFETY: as above.
            Some(index) => unsafe { t.jni.weak_globals.delete(self.state.monitors.remove(index).0) },
            // A virtual thread may have entered it on another carrier.
            None if t.current_object().is_some_and(threads::object::is_virtual) => {}
            None => self.state.noted.push(Kind::HeldMonitor.fault(match monitors::holds(t, self.object(0)) {
                true => "this monitor is held by Java code, not by MonitorEnter",
                false => "this thread does not own the monitor",
            })),
        }
    }

    /// Records the result `word`, and returns it as native code is to see it.
    #[inline(always)]
    pub fn after(&mut self, word: u64) -> u64 {
        let (t, state, row, site) = (self.t, &mut *self.state, self.row, self.site);
        // An object for a result is proof enough that nothing was thrown.
        if matches!(row.role, Role::Call(dispatch, _) if dispatch != Dispatch::Construct)
            && !(row.returns_local() && word != 0)
        {
            state.unchecked = Some(site);
        }
        match (row.result, row.role) {
            (Type::Status, _) if word as i32 != OK => {}
            (_, Role::PushFrame) => state.locals.enter(t, Some((site, self.words[0] as u32 as usize))),
            (_, Role::EnsureCapacity) => state.locals.ensure(self.words[0] as u32 as usize),
            (_, Role::MonitorEnter) => {
                let object = state.resolve(t, JObject(self.words[0])).ok().flatten();
                state.monitors.push((t.jni.weak_globals.add(object.map(Ref::raw)), site));
            }
            _ if word == 0 => {}
            (Type::Global, _) => return state.globals.stamp(JObject(word), site, state.epoch).0,
            (result @ (Type::MethodId | Type::FieldId), _) => {
                // SAFETY: the unchecked function has returned such an ID.
                let member = unsafe {
                    if result == Type::MethodId {
                        Plain::from_word(word).map(Member::Method)
                    } else {
                        Plain::from_word(word).map(Member::Field)
                    }
                };
                return member.map_or(0, |member| state.ids.issue(member, site));
            }
            _ if row.returns_local() => {
                let counted = state.locals.count();
                state.note(counted);
                return state.locals.stamp(t, JObject(word), site).0;
            }
            _ => {}
        }
        word
    }
}
