//! How the parameters of a call fit one another: members with their receivers, arguments and results.

use cortado_classfile::{BasicType, descriptor};
use cortado_runtime::jdk::lang;
use cortado_runtime::native::JObject;
use cortado_runtime::{ClassRef, MethodRef, Ref, Text};

use super::call::Call;
use super::fault::{Checked, Kind};
use super::ids::{Id, Member};
use super::parameters::{expect_class_name, expect_utf};
use super::types::{expect, expect_boolean, mismatch};
use crate::abi::variadic::VaList;
use crate::abi::{CArray, Plain};
use crate::jni::calls::{Source, ValueArray};
use crate::jni::classes::NativeMethod;
use crate::jni::row::{Dispatch, Form, Role, Type};

impl Call<'_> {
    fn id(&self) -> &'static Id {
        self.id.expect("the row has an ID")
    }

    #[inline]
    pub fn check_field(&mut self, is_static: bool) -> Checked<()> {
        let id = self.id();
        let Member::Field(field) = id.member else { unreachable!("the parameter's type is a field") };
        expect_static(id, is_static)?;
        if field.basic_type != self.row.element {
            let (actual, wanted) = (id.types[0].descriptor.java_name(), self.row.element.name());
            return Err(
                Kind::WrongType.fault(format_args!("wrong type: {} is declared {actual}, not {wanted}", id.name))
            );
        }
        match is_static {
            true => expect_member_of(self.class(0), id)?,
            false => expect_receiver(self.object(0), field.holder(), id)?,
        }
        let value = self.objects[2].map(|value| expect(value, &id.types[0], field.holder()));
        value.unwrap_or(Ok(())).map_err(|fault| fault.about(format_args!("the value for {}", id.name)))
    }

    #[inline]
    pub fn check_call(&mut self, dispatch: Dispatch, form: Form) -> Checked<()> {
        let id = self.id();
        let Member::Method(method) = id.member else { unreachable!("the parameter's type is a method") };
        expect_static(id, dispatch == Dispatch::Static)?;
        match dispatch {
            Dispatch::Virtual => expect_receiver(self.object(0), method.holder(), id)?,
            Dispatch::Nonvirtual => {
                expect_member_of(self.class(1), id)?;
                expect_receiver(self.object(0), self.class(1), id)?;
            }
            Dispatch::Construct if !method.is_constructor() => {
                return Err(Kind::WrongType.fault(format_args!("{} is not a constructor", id.name)));
            }
            Dispatch::Static | Dispatch::Construct => expect_member_of(self.class(0), id)?,
        }
        if dispatch != Dispatch::Construct && method.result_type != self.row.element {
            self.note_wrong_result(method);
        }
        if id.types.is_empty() {
            return Ok(());
        }
        // SAFETY: C can pass nothing else for these two forms. The list is copied, so the call finds it untouched.
        unsafe {
            match (form, self.words[self.row.parameters.len() - 1]) {
                (_, 0) => {
                    Err(Kind::NullArgument.fault(format_args!("`arguments` is null, but {} takes some", id.name)))
                }
                (Form::List, list) => self.check_arguments(id, &mut (*(list as *const VaList)).clone()),
                (Form::Array, array) => self.check_arguments(id, ValueArray(array as *const u64)),
            }
        }
    }

    #[cold]
    fn note_wrong_result(&mut self, method: MethodRef) {
        let (actual, asked) = (method.result_type, self.row.element);
        let kind =
            if [actual, asked].contains(&BasicType::Void) { Kind::IgnoredResultType } else { Kind::WrongResultType };
        let (name, actual, asked) = (&self.id().name, actual.name(), asked.name());
        self.state.noted.push(kind.fault(format_args!("wrong result type: {name} returns {actual}, not {asked}")));
    }

    /// # Safety
    /// `source` can be read for as many arguments as the method takes.
    #[inline]
    unsafe fn check_arguments(&mut self, id: &Id, mut source: impl Source) -> Checked<()> {
        for (index, expected) in id.types.iter().enumerate() {
            let subject =
                |fault: Box<super::fault::Fault>| fault.about(format_args!("argument {} of {}", index + 1, id.name));
            let basic_type = expected.descriptor.basic();
            // SAFETY: the caller's promise.
            let word = unsafe { source.next(basic_type) };
            match basic_type {
                BasicType::Boolean => self.state.note(expect_boolean(word).map_err(subject)),
                BasicType::Reference => {
                    if let Some(object) = self.state.resolve(self.t, JObject(word)).map_err(subject)? {
                        expect(object, expected, id.member.holder()).map_err(subject)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The rules that only one or two functions have.
    pub fn check_relations(&mut self) -> Checked<()> {
        match self.row.role {
            Role::Reflect => {
                expect_static(self.id(), self.words[2] as u8 != 0)?;
                expect_member_of(self.class(0), self.id())?;
            }
            Role::FindMember => self.state.note(expect_signature(self.text(2).unwrap_or_default(), self.row.result)),
            Role::DefineClass => {
                self.state.note(self.text(0).map_or(Ok(()), expect_class_name).map_err(|it| it.about("`name`")))
            }
            Role::NewObjectArray => match (self.class(1), self.objects[2]) {
                (class, _) if class.is_primitive() => {
                    return Err(
                        Kind::WrongType.fault(format_args!("`component` is {class}, which is not a reference type"))
                    );
                }
                (class, Some(initial)) if !initial.is_instance_of(class) => {
                    return Err(mismatch(initial, class).about("`initial`"));
                }
                _ => {}
            },
            Role::ThrowNew if !lang::Throwable::CLASS.includes(self.class(0)) => {
                return Err(
                    Kind::WrongType.fault(format_args!("`class` is {}, which is not a Throwable", self.class(0)))
                );
            }
            Role::Register => {
                self.buffer::<NativeMethod>(1).iter().try_for_each(|method| self.check_registration(method))?
            }
            Role::SetRegion if self.row.element == BasicType::Boolean => {
                let fits = self.words[1] as u32 as usize + self.words[2] as u32 as usize <= self.object(0).length();
                let values = if fits { self.buffer::<u8>(3) } else { &[] };
                let outcome = values.iter().try_for_each(|&value| expect_boolean(value.into()));
                self.state.note(outcome.map_err(|fault| fault.about("an element of `buffer`")));
            }
            Role::DirectBuffer => match (self.words[0], self.words[1] as i64) {
                (0, 1..) => return Err(Kind::NullArgument.fault("`address` is null")),
                (_, capacity) if !(0..=i32::MAX.into()).contains(&capacity) => {
                    return Err(
                        Kind::BadValue.fault(format_args!("`capacity` is {capacity}, out of the range of a buffer"))
                    );
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    /// The elements of a buffer parameter.
    fn buffer<'b, T: Copy>(&self, index: usize) -> &'b [T] {
        // SAFETY: that it has `length` elements is taken on trust, as the unchecked function is about to.
        let buffer = unsafe { CArray::from_word(self.words[index]) };
        buffer.map_or(&[], |buffer| buffer.as_slice(self.length().unwrap_or(0).max(0) as usize))
    }

    fn check_registration(&mut self, method: &NativeMethod) -> Checked<()> {
        let signature =
            method.signature().ok_or_else(|| Kind::NullArgument.fault("a method's name or signature is null"))?;
        if method.code.is_null() {
            return Err(Kind::NullArgument.fault(format_args!("the function for {} is null", Text(signature.name))));
        }
        self.state.note(expect_utf(signature.name).map_err(|fault| fault.about("a method's name")));
        self.state.note(expect_signature(signature.descriptor, Type::MethodId));
        Ok(())
    }
}

#[inline]
fn expect_static(id: &Id, wanted: bool) -> Checked<()> {
    if id.member.is_static() == wanted {
        return Ok(());
    }
    let (is, use_) = if wanted { ("is not static", "an instance member") } else { ("is static", "a static member") };
    Err(Kind::WrongType.fault(format_args!("{} {is}: use the function for {use_}", id.name)))
}

#[inline]
fn expect_receiver(receiver: Ref<'_>, class: ClassRef, id: &Id) -> Checked<()> {
    match receiver.is_instance_of(class) {
        true => Ok(()),
        false => Err(mismatch(receiver, class).about(format_args!("the receiver of {}", id.name))),
    }
}

#[inline]
fn expect_member_of(class: ClassRef, id: &Id) -> Checked<()> {
    match class.is_subtype_of(id.member.holder()) {
        true => Ok(()),
        false => {
            Err(Kind::WrongType
                .fault(format_args!("wrong class: {class} has neither declared nor inherited {}", id.name)))
        }
    }
}

fn expect_signature(signature: &[u8], id: Type) -> Checked<()> {
    let (is_valid, example): (fn(&[u8]) -> bool, _) = match id {
        Type::MethodId => (descriptor::is_method_descriptor, "(ILjava/lang/String;)V"),
        _ => (descriptor::is_field_descriptor, "Ljava/lang/String;"),
    };
    match is_valid(signature) {
        true => Ok(()),
        false => Err(Kind::BadName
            .fault(format_args!("the signature \"{}\" is malformed: it should read like {example}", Text(signature)))),
    }
}
