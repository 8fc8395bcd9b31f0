//! Classes that an earlier run has built for this one: parsed, checked and laid out, with the interpreter's data for
//! the methods that ran, and a [plan](crate::linking::Plan) for linking those.
//!
//! The item is a picture of a [`Room`], which is read back to the same address, so nothing is relocated. It is not a
//! picture of classes in use: the [`builder`] makes a fresh twin of each. **So whatever `class::build` and
//! `MethodData::of` make must point only into the arena that they are given**, but for what [`Class::move_in`] sets.
//!
//! A prebuilt class is invisible until a loader defines the same bytes with the same prebuilt supertypes. It then
//! takes the place of the class that would have been built, and all else goes on as in a cold run. The item holds
//! the bytes of the runtime image's classes, but never those that a program has supplied.

mod builder;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{LazyLock, OnceLock};

use cortado_cache::{Key, Miss};
use cortado_platform::{Addr, Bytes};

use super::{CACHE, Cache, Fingerprint, program};
use crate::class::{Blueprint, Traits};
use crate::jdk::lang;
use crate::metadata::{AtomicLow, Low, Room};
use crate::{Class, ClassRef, Loader, code, log, options};

/// An item is replaced if it lacks or wastes more classes than this. The number doubles each time, up to a share of
/// the item, since many programs generate some other classes in each run.
const FIRST_TOLERANCE: u32 = 8;
const LARGEST_TOLERATED_SHARE: u32 = 4;

static STOCK: LazyLock<Option<Stock>> = LazyLock::new(Stock::open);
/// The classes of this run that could have been prebuilt, and those that were.
static WANTED: AtomicU32 = AtomicU32::new(0);
static TAKEN: AtomicU32 = AtomicU32::new(0);
/// How many classes the boot loader had when the program's turn came.
static CLASSES_OF_BOOT: OnceLock<usize> = OnceLock::new();

struct Stock {
    program: Key,
    /// What every program needs. It serves those that have no item of their own yet.
    common: Key,
    found: Option<(Key, &'static Directory)>,
}

/// The start of an item.
#[repr(C)]
struct Directory {
    /// The address that the item was built at.
    room: usize,
    /// The entry of each method. It is not known yet when the item is read.
    first_call: u32,
    /// How many items this one's program has had before it.
    generation: u32,
    count: u32,
    /// The classes that the earlier run wanted, but that could not be saved.
    left_out: u32,
    /// A hash table, at most half full, whose length is a power of two.
    table: &'static [AtomicLow<Prebuilt>],
}

pub(crate) struct Prebuilt {
    fingerprint: Fingerprint,
    standing: Standing,
    is_taken: AtomicBool,
    class: Low<Class>,
    /// See [`kinship`].
    kinship: u64,
    pub index: &'static [u32],
    /// Empty unless the class is from the runtime image.
    bytes: &'static [u8],
}

/// What parsing and building a class depend on, besides its bytes and its supertypes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Standing {
    traits: Traits,
    is_boot: bool,
    is_privileged: bool,
}

impl Standing {
    /// `None` for the kinds of classes that are not prebuilt.
    fn of(loader: &Loader, traits: Traits) -> Option<Standing> {
        let (is_boot, is_privileged) = (loader.is_boot(), loader.is_privileged());
        let standing = Standing { traits: traits & (Traits::TRUSTED | Traits::IN_IMAGE), is_boot, is_privileged };
        // Static fields follow those of `Class`, which an agent may have changed.
        let has_usual_mirror = lang::Class::CLASS.loaded().is_none_or(|class| class.traits.contains(Traits::IN_IMAGE));
        (has_usual_mirror && !traits.intersects(Traits::HIDDEN | Traits::ACCESSOR)).then_some(standing)
    }
}

/// A bit for each superclass that is in the class's run-time package, which decides what it overrides.
fn kinship(plan: &Blueprint<'_>) -> Option<u64> {
    let mut ancestors = plan.superclass.into_iter().flat_map(Class::ancestry);
    ancestors.try_fold(1u64, |bits, it| Some(bits.checked_mul(2)? | u64::from(it.package == plan.package)))
}

impl Directory {
    /// The entry of that class, or the empty one where it belongs.
    fn entry(&self, fingerprint: Fingerprint) -> &'static AtomicLow<Prebuilt> {
        let table = self.table;
        let mut entries = (fingerprint.short()..).map(|position| &table[position & (table.len() - 1)]);
        entries.find(|entry| entry.get().is_none_or(|it| it.fingerprint == fingerprint)).expect("an endless search")
    }
}

impl Stock {
    fn open() -> Option<Stock> {
        let (cache, options) = (CACHE.as_ref()?, options::get());
        if !options.module_patches.is_empty() {
            log!(Info, "cache", "classes are not prebuilt with --patch-module");
            return None;
        }
        let address = Room::all().next()?.start().get();
        let language = (options.enable_preview, options.disable_finalization);
        let tiers = (options.mode as u8, options.tiered_stop_at_level, options.baseline_threshold);
        let [program, common] = [Some(program()), None].map(|it| cache.key("prebuilt", (it, address, language, tiers)));
        let found = [program, common].into_iter().find_map(|key| {
            let directory = read(cache, key).inspect_err(|miss| log!(Info, "cache", "miss {key}: {miss}")).ok()?;
            let whose = if key == program { "this program" } else { "any program" };
            log!(Info, "cache", "hit {key}: {} classes for {whose}", directory.count);
            Some((key, directory))
        });
        Some(Stock { program, common, found })
    }

    fn get() -> Option<&'static Stock> {
        STOCK.as_ref()
    }

    fn usable(&self) -> Option<(Key, &'static Directory)> {
        self.found.filter(|found| found.1.first_call == code::stubs().first_call)
    }

    fn own_directory(&self) -> Option<&'static Directory> {
        self.usable().filter(|found| found.0 == self.program).map(|found| found.1)
    }
}

fn read(cache: &Cache, key: Key) -> Result<&'static Directory, Miss> {
    let item = cache.store.open(key)?;
    let start = Addr::new(usize::from_ne_bytes(item.peek()?));
    let room = Room::all().find(|room| room.start() == start).ok_or(Miss::Damaged)?;
    // SAFETY: the rooms are empty until an item has been read, and one thread reads. By its key and its checksum, the
    // item is what this build's builder has made at this address.
    unsafe {
        room.fill(Bytes::new(item.size()), |bytes| item.read_into(bytes))?;
        Ok(&*start.as_ptr())
    }
}

fn look_up(fingerprint: Fingerprint) -> Option<&'static Prebuilt> {
    Stock::get()?.usable()?.1.entry(fingerprint).get()
}

impl Prebuilt {
    /// The class file of a class of the runtime image.
    pub fn image_bytes(name: &[u8]) -> Option<&'static [u8]> {
        Some(look_up(Fingerprint::of_image_class(name)?)?.bytes)
    }

    /// What there is for a class that `loader` is defining. Its format has been checked as `traits` demand.
    pub fn find(fingerprint: Fingerprint, loader: &Loader, traits: Traits) -> Option<&'static Prebuilt> {
        let standing = Standing::of(loader, traits)?;
        if !standing.is_boot {
            CLASSES_OF_BOOT.get_or_init(|| Loader::boot().domain.classes().len());
        }
        WANTED.fetch_add(1, Relaxed);
        look_up(fingerprint).filter(|it| it.standing == standing)
    }

    /// The class that building `plan` would give, if this is it. It is handed out once.
    pub fn take(&self, plan: &Blueprint<'_>) -> Option<ClassRef> {
        if self.is_taken.swap(true, Relaxed) {
            return None;
        }
        let has_supertypes =
            self.class.superclass() == plan.superclass && self.class.interfaces().eq(plan.interfaces.iter().copied());
        if !has_supertypes || kinship(plan) != Some(self.kinship) {
            log!(Debug, "cache", "miss {}: it has other supertypes", crate::Text(plan.name));
            return None;
        }
        TAKEN.fetch_add(1, Relaxed);
        // SAFETY: the class was built from an equal plan, and this thread alone has taken it.
        Some(unsafe { Class::move_in(self.class, plan) })
    }
}

pub(super) fn read_ahead() {
    LazyLock::force(&STOCK);
}

pub(super) fn is_due() -> bool {
    let Some(stock) = Stock::get() else { return false };
    let (wanted, taken) = (WANTED.load(Relaxed), TAKEN.load(Relaxed));
    log!(Info, "cache", "{taken} of {wanted} classes were prebuilt");
    stock.own_directory().is_none_or(|&Directory { generation, count, left_out, .. }| {
        let tolerance = FIRST_TOLERANCE.saturating_mul(2u32.saturating_pow(generation));
        (wanted - taken).saturating_sub(left_out) + (count - taken) > tolerance.min(count / LARGEST_TOLERATED_SHARE)
    })
}

pub(super) fn save(cache: &Cache) {
    let Some(stock) = Stock::get() else { return };
    let is_in_use = |room: &Room| stock.found.is_some_and(|found| found.1.room == room.start().get());
    let Some(room) = Room::all().find(|room| !is_in_use(room)) else { return };
    let write = |key, classes: &[ClassRef], generation| {
        let order = builder::Order { classes, generation, wanted: WANTED.load(Relaxed) };
        // SAFETY: the room is not the one that was read into, and each item leaves it empty.
        let built = unsafe { builder::build_item(room, &order, |item| cache.write_bytes(key, item)) };
        built.unwrap_or_else(|error| log!(Info, "cache", "did not write {key}: {error}"));
    };
    let mut all = Vec::new();
    crate::metadata::for_each_domain(|domain| all.extend(domain.classes()));
    write(stock.program, &all, stock.own_directory().map_or(0, |earlier| earlier.generation.saturating_add(1)));
    if stock.usable().is_none() {
        let boot = Loader::boot().domain.classes();
        write(stock.common, &boot[..CLASSES_OF_BOOT.get().copied().unwrap_or(boot.len())], 0);
    }
}
