//! The numbers that agents attach to objects. A tag does not keep its object alive.

use std::sync::Once;

use cortado_runtime::debugging::Event;
use cortado_runtime::gc::{self, Cause};
use cortado_runtime::native::JObject;
use cortado_runtime::{Handle, Ref, Thread, threads};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::call::{In, Out, count, in_native, local, new_array};
use super::callbacks::Callback;
use super::environment::Agent;
use super::error::{Error, Status};

/// Invariant: each reference is a weak global one that the table alone owns.
#[derive(Default)]
pub struct Tags {
    /// By identity hash, which stays as it is when an object moves.
    table: FxHashMap<u32, SmallVec<[(JObject, i64); 1]>>,
    /// The size of the table at which the tags of dead objects are next looked for.
    sweep_at: usize,
    /// Tags of dead objects that the agent has yet to hear of.
    dead: Vec<i64>,
}

fn refers_to(reference: JObject, object: Option<Ref<'_>>) -> bool {
    // SAFETY: the invariant of `Tags`.
    unsafe { reference.slot() }.load() == object.map(Ref::raw)
}

impl Tags {
    pub fn get(&self, object: Ref<'_>) -> i64 {
        let bucket = object.raw().existing_hash().and_then(|hash| self.table.get(&hash.get()));
        bucket.and_then(|bucket| bucket.iter().find(|it| refers_to(it.0, Some(object)))).map_or(0, |it| it.1)
    }

    /// 0 is no tag.
    pub fn set(&mut self, t: &Thread, object: Ref<'_>, tag: i64) {
        let bucket = self.table.entry(t.identity_hash(object)).or_default();
        match bucket.iter().position(|it| refers_to(it.0, Some(object))) {
            // SAFETY: the invariant of the type.
            Some(position) if tag == 0 => unsafe { t.jni.weak_globals.delete(bucket.remove(position).0) },
            Some(position) => bucket[position].1 = tag,
            None => bucket.extend((tag != 0).then(|| (t.jni.weak_globals.add(Some(object.raw())), tag))),
        }
    }

    /// Returns the tags that it has removed.
    fn remove(&mut self, t: &Thread, is_due: impl Fn(JObject) -> bool) -> Vec<i64> {
        let mut removed = Vec::new();
        self.table.retain(|_, bucket| {
            removed.extend(bucket.iter().filter(|it| is_due(it.0)));
            bucket.retain(|it| !is_due(it.0));
            !bucket.is_empty()
        });
        self.sweep_at = 2 * self.table.len();
        // SAFETY: the invariant of the type.
        removed.into_iter().map(|(reference, tag)| unsafe { (t.jni.weak_globals.delete(reference), tag) }.1).collect()
    }

    fn sweep(&mut self, t: &Thread, keeps_dead: bool) {
        let dead = self.remove(t, |reference| refers_to(reference, None));
        self.dead.extend(dead.into_iter().filter(|_| keeps_dead));
    }

    pub fn clear(&mut self, t: &Thread) {
        self.remove(t, |_| true);
        *self = Tags::default();
    }
}

pub fn get(t: &mut Thread, agent: Agent, object: Handle, out: Out<i64>) -> Status {
    out.set(agent.tags.lock().get(object.get(t)))
}

pub fn set(t: &mut Thread, agent: Agent, object: Handle, tag: i64) -> Status {
    let mut tags = agent.tags.lock();
    if tags.table.len() > tags.sweep_at {
        tags.sweep(t, Callback::all(None, Event::ObjectFree).iter().any(|it| it.agent.id() == agent.id()));
    }
    tags.set(t, object.get(t), tag);
    Ok(())
}

pub fn objects_with(
    t: &mut Thread,
    agent: Agent,
    wanted_count: i32,
    wanted: In<i64>,
    length: Out<i32>,
    objects_out: Option<Out<*mut JObject>>,
    tags_out: Option<Out<*mut i64>>,
) -> Status {
    let wanted: rustc_hash::FxHashSet<_> = wanted.slice(count(wanted_count)?)?.iter().collect();
    Error::ILLEGAL_ARGUMENT.unless(!wanted.contains(&0))?;
    let tags = agent.tags.lock();
    let matching = tags.table.values().flatten().filter(|it| wanted.contains(&it.1));
    // SAFETY: the invariant of `Tags`.
    let (objects, found): (Vec<_>, Vec<_>) =
        matching.filter_map(|it| Some((unsafe { it.0.resolve(t) }?, it.1))).unzip();
    length.set(found.len() as i32)?;
    objects_out
        .map_or(Ok(()), |out| out.set(new_array(objects.into_iter().map(|it| local(t, Some(it))).collect())?))?;
    tags_out.map_or(Ok(()), |out| out.set(new_array(found)?))
}

pub fn size(t: &mut Thread, object: Handle, out: Out<usize>) -> Status {
    out.set(gc::size_of(object.get(t)).get())
}

pub fn hash(t: &mut Thread, object: Handle, out: Out<u32>) -> Status {
    out.set(t.identity_hash(object.get(t)))
}

pub fn collect(t: &mut Thread) -> Status {
    gc::collect(t, Cause::Explicit);
    report_dead_objects(t);
    Ok(())
}

/// Whether there has been a collection since the reporting thread last looked.
static HAS_COLLECTED: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());
/// Held by that thread while it reports.
static WANTS_REPORTS: Mutex<bool> = Mutex::new(true);

/// A collection has ended, and the world is still stopped. A thread of its own tells the agents.
pub fn objects_may_be_dead() {
    static START: Once = Once::new();
    if !Callback::all(None, Event::ObjectFree).is_empty() {
        *HAS_COLLECTED.0.lock() = true;
        HAS_COLLECTED.1.notify_one();
        // Without the thread, the agents hear of all at the end.
        START.call_once(|| _ = threads::spawn_hidden("Object Free", keep_reporting));
    }
}

fn keep_reporting(t: &mut Thread) {
    loop {
        t.blocking(|| HAS_COLLECTED.1.wait_while(&mut HAS_COLLECTED.0.lock(), |has| !std::mem::take(has)));
        let is_wanted = t.blocking(|| WANTS_REPORTS.lock());
        if *is_wanted {
            report_dead_objects(t);
        }
    }
}

/// The VM is about to end. No report may come after that event, or when the agent has been unloaded.
pub fn report_for_the_last_time(t: &mut Thread) {
    t.blocking(|| *WANTS_REPORTS.lock() = false);
    report_dead_objects(t);
}

fn report_dead_objects(t: &mut Thread) {
    for callback in Callback::all(None, Event::ObjectFree) {
        let dead = {
            let mut tags = callback.agent.tags.lock();
            tags.sweep(t, true);
            std::mem::take(&mut tags.dead)
        };
        // SAFETY: the event's argument is the tag.
        in_native(t, |_| dead.into_iter().for_each(|tag| unsafe { callback.call(&[tag as u64]) }));
    }
}
