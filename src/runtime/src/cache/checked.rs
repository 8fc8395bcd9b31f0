//! The classes that have passed the format checks and the verifier in earlier runs of the same program.
//!
//! The verdict of the verifier also depends on other classes, so its questions about those are kept with their
//! answers, and asked again.
//! That loads the same classes in the same order, and a different answer leads to a real verification.

use std::borrow::Cow;
use std::sync::LazyLock;

use cortado_cache::Key;
use cortado_classfile::{ClassFile, CpIndex, Hierarchy, LoadFailed, MemberRef, Rejection, Tag};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{CACHE, Cache, Fingerprint, program, serialized};
use crate::{ClassRef, Thread, Throws, log, options};

/// Bounds the memory of a program that generates classes without end.
const MOST_CLASSES: usize = 30_000;
/// Fewer new classes are not worth a write: many programs generate a few different ones in each run.
const FEWEST_NEWS: usize = 16;

static PROGRAM: LazyLock<Option<(Key, Mutex<Known>)>> = LazyLock::new(open);

#[derive(Default)]
struct Known {
    classes: FxHashMap<Fingerprint, Entry>,
    news: usize,
}

#[derive(Default)]
struct Entry {
    /// A hash of the names of its ancestors and the serialized [`Answer`]s, once the class has been verified. For
    /// an old class, its [`Outline`] and what was [`Seen`].
    answers: Option<Cow<'static, [u8]>>,
    is_used: bool,
}

type Saved<'a> = Vec<(Fingerprint, Option<&'a [u8]>)>;

#[derive(Serialize, Deserialize)]
enum Question<'a> {
    Interface(&'a [u8]),
    Subclass(&'a [u8], &'a [u8]),
    ProtectedElsewhere { class: &'a [u8], is_field: bool, name: &'a [u8], descriptor: &'a [u8] },
}

type Outline = [u8; size_of::<u128>()];
/// The names that `libverify` has asked for, each with what it got.
type Seen<'a> = Vec<(&'a [u8], Outline)>;

type Answer<'a> = (Question<'a>, bool);

fn open() -> Option<(Key, Mutex<Known>)> {
    let (cache, options) = (CACHE.as_ref()?, options::get());
    let key = cache.key("classes", (program(), options.enable_preview));
    let saved: Option<Saved<'static>> =
        cache.read(key).and_then(|item| postcard::from_bytes(Box::leak(Box::new(item))).ok());
    let saved = saved.inspect(|saved| log!(Info, "cache", "hit {key}: {} classes", saved.len())).unwrap_or_default();
    let entry =
        |(class, answers): (_, Option<_>)| (class, Entry { answers: answers.map(Cow::Borrowed), is_used: false });
    Some((key, Mutex::new(Known { classes: saved.into_iter().map(entry).collect(), news: 0 })))
}

fn known() -> parking_lot::MutexGuard<'static, Known> {
    PROGRAM.as_ref().expect("there is no fingerprint without a cache").1.lock()
}

impl Fingerprint {
    pub(crate) fn is_well_formed(self) -> bool {
        known().classes.get_mut(&self).map(|entry| entry.is_used = true).is_some()
    }

    pub(crate) fn note_well_formed(self) {
        self.note(None);
    }

    fn note(self, answers: Option<Vec<u8>>) {
        let mut known = known();
        if known.classes.len() < MOST_CLASSES {
            known.classes.insert(self, Entry { answers: answers.map(Cow::Owned), is_used: true });
            known.news += 1;
        }
    }

    fn answers(self) -> Option<Cow<'static, [u8]>> {
        let mut known = known();
        let entry = known.classes.get_mut(&self)?;
        entry.is_used = true;
        entry.answers.clone()
    }

    /// Whether `libverify` has accepted the class among the same classes, which this loads in the same order.
    pub(crate) fn has_passed_old_verifier(self, t: &mut Thread, class: ClassRef) -> Throws<bool> {
        let Some(answers) = self.answers() else { return Ok(false) };
        let Some(Ok(seen)) = answers.strip_prefix(&outline(class, class)).map(postcard::from_bytes::<Seen<'_>>) else {
            return Ok(false);
        };
        for (name, expected) in seen {
            if outline(class.loader().load(t, name)?, class) != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `libverify` has accepted the class, and has asked for `others`.
    pub(crate) fn note_passed_old_verifier(self, class: ClassRef, others: &[ClassRef]) {
        let seen: Seen<'_> = others.iter().map(|&other| (other.name(), outline(other, class))).collect();
        self.note(Some([&outline(class, class)[..], &serialized(&seen)].concat()));
    }

    /// Does what [`cortado_classfile::verify`] does.
    pub(crate) fn verify(
        self,
        class: ClassRef,
        file: ClassFile<'_>,
        hierarchy: &mut dyn Hierarchy,
    ) -> Result<(), Rejection> {
        let ancestors: Vec<_> = class.ancestry().skip(1).map(|ancestor| ancestor.name()).collect();
        let lineage = cortado_cache::content_hash(&ancestors.join(&b';')).to_ne_bytes();
        if let Some(answers) = self.answers()
            && let Some(answers) = answers.strip_prefix(&lineage)
            && still_hold(answers, hierarchy).map_err(|LoadFailed| Rejection::LoadFailed)?
        {
            return Ok(());
        }
        let mut recorder = Recorder { hierarchy, ancestors, answers: lineage.to_vec(), seen: FxHashSet::default() };
        cortado_classfile::verify(file, &mut recorder)?;
        self.note(Some(recorder.answers));
        Ok(())
    }
}

/// Stands for all that the verification of `user` can learn about a class.
fn outline(class: ClassRef, user: ClassRef) -> Outline {
    let element = std::iter::successors(Some(class), |it| it.component()).last().unwrap_or(class);
    let facts: Vec<_> = element.supertypes().map(|it| (it.fingerprint(), it.shares_package_with(user))).collect();
    cortado_cache::content_hash(&serialized(&facts)).to_ne_bytes()
}

fn still_hold(mut answers: &[u8], hierarchy: &mut dyn Hierarchy) -> Result<bool, LoadFailed> {
    while let Ok(((question, answer), rest)) = postcard::take_from_bytes::<Answer<'_>>(answers) {
        if question.put_to(hierarchy)? != answer {
            return Ok(false);
        }
        answers = rest;
    }
    Ok(answers.is_empty())
}

impl Question<'_> {
    fn put_to(&self, hierarchy: &mut dyn Hierarchy) -> Result<bool, LoadFailed> {
        match *self {
            Question::Interface(class) => hierarchy.is_interface(class),
            Question::Subclass(class, ancestor) => hierarchy.is_subclass(class, ancestor),
            Question::ProtectedElsewhere { class, is_field, name, descriptor } => {
                let tag = if is_field { Tag::Fieldref } else { Tag::Methodref };
                Ok(hierarchy.is_protected_elsewhere(class, MemberRef { tag, class: CpIndex(0), name, descriptor }))
            }
        }
    }
}

/// Passes questions on, and writes down each different one with its answer.
struct Recorder<'a> {
    hierarchy: &'a mut dyn Hierarchy,
    ancestors: Vec<&'static [u8]>,
    answers: Vec<u8>,
    seen: FxHashSet<Vec<u8>>,
}

impl Recorder<'_> {
    fn ask(&mut self, question: Question<'_>) -> Result<bool, LoadFailed> {
        let answer = question.put_to(self.hierarchy)?;
        let record = serialized(&(question, answer));
        if !self.seen.contains(&record) {
            self.answers.extend(&record);
            self.seen.insert(record);
        }
        Ok(answer)
    }
}

impl Hierarchy for Recorder<'_> {
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed> {
        self.ask(Question::Interface(class))
    }

    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Result<bool, LoadFailed> {
        self.ask(Question::Subclass(class, ancestor))
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], MemberRef { tag, name, descriptor, .. }: MemberRef<'_>) -> bool {
        let question = Question::ProtectedElsewhere { class, is_field: tag == Tag::Fieldref, name, descriptor };
        // This is asked about every member in use, and the names of the ancestors settle nearly all of them.
        self.ancestors.contains(&class) && matches!(self.ask(question), Ok(true))
    }
}

pub(super) fn read_ahead() {
    LazyLock::force(&PROGRAM);
}

pub(super) fn is_due() -> bool {
    known().news >= FEWEST_NEWS
}

/// Keeps this run's classes, and at most as many of earlier runs, which may have taken other paths.
pub(super) fn save(cache: &Cache) {
    let Some((key, known)) = PROGRAM.as_ref() else { return };
    let known = known.lock();
    let (used, unused): (Vec<_>, Vec<_>) = known.classes.iter().partition(|(_, entry)| entry.is_used);
    let kept = used.iter().chain(unused.iter().take(used.len())).take(MOST_CLASSES * 3 / 4);
    cache.write(*key, &kept.map(|&(&class, entry)| (class, entry.answers.as_deref())).collect::<Saved<'_>>());
}
