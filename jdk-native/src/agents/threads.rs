//! Threads and their groups.

use cortado_runtime::debugging;
use cortado_runtime::jdk::agents::ThreadConstants;
use cortado_runtime::jdk::references::Reference;
use cortado_runtime::jdk::threads::{JavaThread, ThreadGroup};
use cortado_runtime::native::{Env, JObject};
use cortado_runtime::threads::{self, object};
use cortado_runtime::{Handle, Ref, Thread};

use super::call::{Group, In, Out, ThreadOrSelf, as_thread, in_native, local, locals, new_text};
use super::environment::Agent;
use super::error::{Error, Status};
use super::function::Function;

/// `jvmtiThreadInfo`.
#[repr(C)]
pub struct ThreadInfo {
    name: *mut u8,
    priority: i32,
    is_daemon: bool,
    group: JObject,
    context_loader: JObject,
}

/// `jvmtiThreadGroupInfo`.
#[repr(C)]
pub struct GroupInfo {
    parent: JObject,
    name: *mut u8,
    max_priority: i32,
    is_daemon: bool,
}

pub fn all(t: &mut Thread, length: Out<i32>, out: Out<*mut JObject>) -> Status {
    let all = threads::all(t);
    out.set_array(&length, locals(t, &all))
}

pub fn current(t: &mut Thread, out: Out<JObject>) -> Status {
    out.set(local(t, debugging::identity(t)))
}

pub fn state(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, out: Out<i32>) -> Status {
    out.set(debugging::state(t, &thread))
}

fn text_of(string: Option<Ref<'_>>) -> Result<*mut u8, Error> {
    new_text(&string.map(Ref::to_mutf8).unwrap_or_default())
}

pub fn info(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, out: Out<ThreadInfo>) -> Status {
    let has_ended = debugging::state(t, &thread) == object::Status::Terminated as i32;
    let thread = thread.get(t);
    let group = match object::is_virtual(thread) {
        true => ThreadConstants::CLASS.loaded().and_then(|it| it.mirror(t).read_ref(&ThreadConstants::VTHREAD_GROUP)),
        false => object::group(thread),
    };
    out.set(ThreadInfo {
        name: text_of(thread.read_ref(&JavaThread::name))?,
        priority: object::priority(thread),
        is_daemon: object::is_daemon(thread),
        group: local(t, group.filter(|_| !has_ended)),
        context_loader: local(t, thread.read_ref(&JavaThread::contextClassLoader)),
    })
}

pub fn set_suspended<const ON: bool>(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf) -> Status {
    debugging::set_suspended(t, &thread, ON)?;
    t.hold_if_asked();
    Ok(())
}

fn listed(t: &Thread, length: i32, list: &In<JObject>) -> Result<Vec<Result<Handle, Error>>, Error> {
    Ok(list.objects(t, length)?.map(|object| as_thread(t, object)).collect())
}

pub fn set_each_suspended<const ON: bool>(t: &mut Thread, length: i32, list: In<JObject>, out: Out<u32>) -> Status {
    for (index, thread) in listed(t, length, &list)?.into_iter().enumerate() {
        out.set_at(index, Error::of(thread.and_then(|thread| Ok(debugging::set_suspended(t, &thread, ON)?))).0)?;
    }
    t.hold_if_asked();
    Ok(())
}

pub fn set_virtual_suspended<const ON: bool>(t: &mut Thread, length: i32, except: In<JObject>) -> Status {
    let except: Vec<_> = listed(t, length, &except)?.into_iter().collect::<Result<_, _>>()?;
    Error::INVALID_THREAD.unless(except.iter().all(|thread| object::is_virtual(thread.get(t))))?;
    debugging::set_virtual_threads_suspended(t, ON, &except);
    t.hold_if_asked();
    Ok(())
}

pub fn stop(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, exception: Handle) -> Status {
    Error::INVALID_OBJECT.unless(cortado_runtime::jdk::lang::Throwable::CLASS.includes(exception.get(t).class()))?;
    Ok(debugging::stop(t, &thread, &exception)?)
}

pub fn interrupt(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf) -> Status {
    Error::THREAD_NOT_ALIVE.unless(debugging::is_alive(thread.get(t)))?;
    if object::is_virtual(thread.get(t)) {
        return JavaThread::interrupt.call(t, &[(&thread).into()]).map(drop).map_err(|_| Error::INTERNAL);
    }
    thread.get(t).write(&JavaThread::interrupted, true);
    threads::interrupt(thread.get(t));
    Ok(())
}

pub fn run_agent(
    t: &mut Thread,
    agent: Agent,
    thread: Option<Handle>,
    start: Function,
    data: usize,
    priority: i32,
) -> Status {
    let thread = as_thread(t, thread.as_ref().map(|it| it.get(t)))?;
    Error::UNSUPPORTED_OPERATION.unless(!object::is_virtual(thread.get(t)))?;
    Error::INVALID_PRIORITY.unless((1..=10).contains(&priority))?;
    object::set_priority(thread.get(t), priority);
    object::set_daemon(thread.get(t), true);
    // SAFETY: these are the arguments of a `jvmtiStartFunction`.
    let run = move |env: Env| _ = unsafe { start.call([agent.id().0, env.address(), data].map(|it| it as u64)) };
    let body = move |t: &mut Thread, _: &Handle| in_native(t, run);
    threads::start_with(t, &thread, body).map_err(|_| Error::OUT_OF_MEMORY)
}

pub fn storage(t: &mut Thread, agent: Agent, ThreadOrSelf(thread): ThreadOrSelf, out: Out<usize>) -> Status {
    out.set(debugging::storage(thread.get(t), agent.id())?)
}

pub fn set_storage(t: &mut Thread, agent: Agent, ThreadOrSelf(thread): ThreadOrSelf, word: usize) -> Status {
    Ok(debugging::set_storage(thread.get(t), agent.id(), word)?)
}

pub fn top_groups(t: &mut Thread, length: Out<i32>, out: Out<*mut JObject>) -> Status {
    out.set_array(&length, locals(t, [&threads::system_group(t)]))
}

pub fn group_info(t: &mut Thread, Group(group): Group, out: Out<GroupInfo>) -> Status {
    let group = group.get(t);
    out.set(GroupInfo {
        parent: local(t, group.read_ref(&ThreadGroup::parent)),
        name: text_of(group.read_ref(&ThreadGroup::name))?,
        max_priority: group.read(&ThreadGroup::maxPriority),
        is_daemon: group.read(&ThreadGroup::daemon),
    })
}

/// The group's lock is not taken, since a suspended thread may hold it.
pub fn group_children(
    t: &mut Thread,
    Group(group): Group,
    thread_count: Out<i32>,
    threads_out: Out<*mut JObject>,
    group_count: Out<i32>,
    groups_out: Out<*mut JObject>,
) -> Status {
    let all = threads::all(t);
    let group = group.get(t);
    let members = all.iter().filter(|thread| object::group(thread.get(t)) == Some(group));
    threads_out.set_array(&thread_count, locals(t, members))?;
    let elements = |array| group.read_ref(array).into_iter().flat_map(Ref::references).flatten();
    let weak = ThreadGroup::weaks.exists().then(|| elements(&ThreadGroup::weaks)).into_iter().flatten();
    let weak = weak.filter_map(|reference| Ref::load_weak(t, reference.slot(&Reference::referent)));
    groups_out
        .set_array(&group_count, elements(&ThreadGroup::groups).chain(weak).map(|it| local(t, Some(it))).collect())
}
