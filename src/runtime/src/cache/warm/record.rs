//! Turning a finished compilation into a [`Plan`].
//!
//! Each address in the code must get a symbol, and each look at the heap a probe. If one does not, or if a value is
//! private, the plan has no code.

use cortado_classfile::{Bci, CpIndex, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use super::directory::directory;
use super::plan::*;
use super::privacy::{Openness, Privacy};
use super::witness::Look;
use crate::cache::serialized;
use crate::code::{Blob, Dispatch, Quick};
use crate::metadata::{Low, RootCell};
use crate::speculation::Assumption;
use crate::{ClassRef, FieldRef, MethodRef, Thread};

/// Why a plan has no code.
pub(super) type Obstacle = &'static str;

const PRIVATE: Obstacle = "it holds a value of this run";

/// What the optimizer has to tell about one compilation.
pub struct Compilation<'a> {
    pub blob: &'static Blob,
    pub looks: &'a [Look],
    pub sightings: &'a [Sighting],
    pub assumptions: &'a [Assumption],
    /// Every method that the code calls or contains.
    pub methods: &'a [MethodRef],
    /// The bodies in the code, or none if the method is too large for its callers to inline.
    pub inlined_elsewhere: &'a [MethodRef],
    /// The constants of the graph that may be addresses.
    pub addresses: &'a [u32],
    /// Every field of the code that is wide enough for an address.
    pub fields: &'a [CodeField],
    /// Whether every call is bound, so that the code either suits another program or soon gives up.
    pub is_specialized: bool,
}

#[derive(Clone, Copy)]
pub struct CodeField {
    pub offset: u32,
    pub form: Form,
    /// The graph has its value as a plain number.
    pub is_number: bool,
}

/// A look at the heap. An object is named by the one cell that stands for it in the compilation.
#[derive(Clone, Copy)]
pub enum Sighting {
    Cell {
        cell: &'static RootCell,
        found: Option<&'static RootCell>,
    },
    Reference {
        object: &'static RootCell,
        offset: u32,
        field: Option<FieldRef>,
        found: Option<&'static RootCell>,
    },
    Number {
        object: &'static RootCell,
        offset: u32,
        size: u8,
        field: Option<FieldRef>,
        bits: u64,
    },
    Length {
        array: &'static RootCell,
        length: u32,
    },
    /// The method of a handle or of a `MemberName`.
    Target {
        object: &'static RootCell,
        method: MethodRef,
    },
    /// A constant cannot be resolved, so the code leaves its instruction to the interpreter for good.
    FailedResolution,
    /// The class that `user` means by its name.
    Declared {
        user: ClassRef,
        class: ClassRef,
    },
}

pub(super) struct Recorder<'a> {
    t: &'a Thread,
    privacy: &'a mut Privacy,
    pub classes: Vec<ClassRef>,
    class_numbers: FxHashMap<ClassRef, ClassNumber>,
    needs: Vec<Need>,
    seen_needs: FxHashSet<Need>,
    /// By the address of a cell of a pool or a site, how to find it again, and whether it holds a literal.
    origins: FxHashMap<u32, (Probe, Openness)>,
    objects: Vec<(Shape, Openness)>,
    /// By the address of the cell.
    pub object_numbers: FxHashMap<u32, ObjectNumber>,
    obstacle: Option<Obstacle>,
}

/// A serialized [`Plan`], with its code.
pub(super) struct Recorded {
    pub plan: Vec<u8>,
    pub obstacle: Option<Obstacle>,
    pub names_only_the_jdk: bool,
}

pub(super) fn record(t: &Thread, compilation: &Compilation<'_>, privacy: &mut Privacy) -> Recorded {
    let (classes, class_numbers, needs, seen_needs, origins, objects, object_numbers, obstacle) = Default::default();
    let mut recorder =
        Recorder { t, privacy, classes, class_numbers, needs, seen_needs, origins, objects, object_numbers, obstacle };
    compilation.methods.iter().for_each(|method| _ = recorder.class(method.holder()));
    let constants: Vec<_> = compilation.addresses.iter().filter_map(|&address| directory().class_at(address)).collect();
    constants.into_iter().for_each(|class| _ = recorder.class(class));
    #[expect(clippy::mutable_key_type, reason = "classes and methods hash by address")]
    let mut seen = FxHashSet::default();
    compilation.looks.iter().filter(|&&look| seen.insert(look)).for_each(|&look| recorder.look(look));
    let code = recorder.obstacle.map_or_else(|| recorder.code(compilation), Err);

    let names_only_the_jdk = recorder.classes.iter().all(|class| class.loader().is_boot() && !class.is_hidden());
    let classes = recorder.classes.iter().map(|&class| directory().key(class)).collect();
    let plan = serialized(&Plan { classes, needs: recorder.needs });
    Recorded { plan: [&plan, code.as_deref().unwrap_or_default()].concat(), obstacle: code.err(), names_only_the_jdk }
}

impl Recorder<'_> {
    pub fn class(&mut self, class: ClassRef) -> ClassNumber {
        *self.class_numbers.entry(class).or_insert_with(|| {
            self.classes.push(class);
            ClassNumber(self.classes.len() as u32 - 1)
        })
    }

    pub fn method(&mut self, method: MethodRef) -> MethodName {
        MethodName { holder: self.class(method.holder()), index: method.index }
    }

    fn need(&mut self, need: Need) {
        if self.seen_needs.insert(need) {
            self.needs.push(need);
        }
    }

    fn look(&mut self, look: Look) {
        let understood = match look {
            Look::Constant(holder, index) => self.constant(holder, index),
            Look::Initialized(address) => {
                let class = directory().class_at(address);
                class.map(|class| Need::Initialized(self.class(class))).map(|need| self.need(need))
            }
            Look::Site(method, bci) => self.site(method, bci),
        };
        self.obstacle = self.obstacle.or(understood.is_none().then_some("it has read a linked instruction"));
    }

    fn constant(&mut self, user: ClassRef, index: CpIndex) -> Option<()> {
        let (pool, holder) = (user.pool()?, self.class(user));
        let constants = pool.file.pool();
        let need = match constants.tag(index) {
            Tag::Class => Need::Class { holder, index: index.0, class: self.class(pool.resolved_class(index)?) },
            tag @ (Tag::Fieldref | Tag::Methodref | Tag::InterfaceMethodref) => {
                self.constant(user, constants.member_class(index))?;
                let (owner, flags) = match tag {
                    Tag::Fieldref => pool.resolved_field(index).map(|field| (field.holder(), field.flags)),
                    _ => pool.resolved_method(index).map(|method| (method.holder(), method.flags)),
                }?;
                // The check of access must not have to load the host of a nest.
                for member in
                    [user, owner].into_iter().filter(|it| flags.is_private() && owner != user && !it.is_hidden())
                {
                    member.file()?.nest_host().map_or(Some(()), |host| self.constant(member, host))?;
                }
                Need::Constant { holder, index: index.0 }
            }
            tag => {
                let openness = if tag == Tag::String { Openness::Open } else { Openness::Closed };
                let origin = (Probe::Constant { holder, index: index.0 }, openness);
                self.origins.insert(pool.resolved_object(index)?.address(), origin);
                Need::Constant { holder, index: index.0 }
            }
        };
        self.need(need);
        Some(())
    }

    fn site(&mut self, user: MethodRef, at: Bci) -> Option<()> {
        let (adapter, appendix) = adapter_at(user, at)?;
        let (method, bci, adapter) = (self.method(user), at.0 as u16, self.method(adapter));
        self.origins.insert(appendix.address(), (Probe::Appendix { method, bci }, Openness::Closed));
        self.need(Need::Adapter { method, bci, adapter });
        Some(())
    }

    fn code(&mut self, compilation: &Compilation<'_>) -> Result<Vec<u8>, Obstacle> {
        let (mut probes, mut seen) = (Vec::new(), FxHashSet::default());
        for &sighting in compilation.sightings {
            probes.extend(self.probe(sighting)?.filter(|&probe| seen.insert(probe)));
        }
        let assumptions = compilation.assumptions.iter().map(|&it| self.assumed(it)).collect::<Result<_, _>>()?;
        let code = compilation.blob.optimized().expect("the optimizer has made it");
        let (bytes, relocations) = self.relocate(compilation)?;
        let symbols = code.metadata().addresses().iter().map(|&address| self.data_symbol(address));
        let symbols = symbols.collect::<Option<_>>().ok_or("its frames name something unknown")?;
        Ok(serialized(&Code {
            target: super::target(),
            objects: self.objects.iter().map(|&(shape, _)| shape).collect(),
            probes,
            assumptions,
            bytes: Bulk(&bytes),
            relocations,
            frame_size: code.frame_size(),
            metadata: code.metadata().parts().map(Bulk),
            symbols,
        }))
    }

    fn assumed(&mut self, assumption: Assumption) -> Result<Assumed, Obstacle> {
        match assumption {
            Assumption::OnlyClass { of, is } => Ok(Assumed::OnlyClass { of: self.class(of), is: self.class(is) }),
            Assumption::NeverOverridden(method) => Ok(Assumed::NeverOverridden(self.method(method))),
            Assumption::NeverPatched(class) => Ok(Assumed::NeverPatched(self.class(class))),
            Assumption::NeverReplaced(_) => Err("an agent may redefine classes"),
            Assumption::CallSiteTarget { site, target } => {
                Ok(Assumed::CallSiteTarget { site: self.known(site)?.0, target: self.known(target)?.0 })
            }
        }
    }

    fn known(&self, cell: &RootCell) -> Result<(ObjectNumber, Openness), Obstacle> {
        let number = *self.object_numbers.get(&cell.address()).ok_or("a constant has no known origin")?;
        Ok((number, self.objects[number.0 as usize].1))
    }

    fn probe(&mut self, sighting: Sighting) -> Result<Option<(Probe, Found)>, Obstacle> {
        Ok(Some(match sighting {
            Sighting::Cell { cell, found } => {
                let mirrored = cell.get(self.t).and_then(|object| object.as_class());
                let (probe, openness) = match mirrored.filter(|class| class.mirror_cell() == cell) {
                    Some(class) => (Probe::Mirror(self.class(class)), Openness::Closed),
                    None => *self.origins.get(&cell.address()).ok_or("a constant has no known origin")?,
                };
                (probe, self.meet(found, |_, _| openness))
            }
            Sighting::Reference { object, offset, field, found } => {
                let (object, holder) = self.known(object)?;
                (
                    Probe::Reference { object, offset },
                    self.meet(found, |privacy, it| privacy.openness(holder, field, it)),
                )
            }
            Sighting::Number { object, offset, size, field, bits } => {
                let (object, holder) = self.known(object)?;
                self.privacy.may_save_number(holder, field, bits).then_some(()).ok_or(PRIVATE)?;
                (Probe::Number { object, offset, size }, Found::Bits(bits))
            }
            Sighting::Length { array, length } => {
                let (array, openness) = self.known(array)?;
                Privacy::may_save_length(openness, length.into()).then_some(()).ok_or(PRIVATE)?;
                (Probe::Length(array), Found::Bits(length.into()))
            }
            Sighting::Target { object, method } => {
                (Probe::Target(self.known(object)?.0), Found::Method(self.method(method)))
            }
            Sighting::FailedResolution => return Err("a class or member that it names is missing"),
            Sighting::Declared { user, class } => {
                let need = Need::Declared { user: self.class(user), class: self.class(class) };
                self.need(need);
                return Ok(None);
            }
        }))
    }

    /// An object is as open as the most open way to it.
    fn meet(&mut self, cell: Option<&RootCell>, judge: impl FnOnce(&mut Privacy, ClassRef) -> Openness) -> Found {
        let Some((cell, object)) = cell.and_then(|cell| Some((cell, cell.get(self.t)?))) else { return Found::Bits(0) };
        let openness = judge(self.privacy, object.class());
        let shape = match object.as_class() {
            Some(class) => Shape::MirrorOf(self.class(class)),
            None => Shape::InstanceOf(self.class(object.class())),
        };
        let number = *self.object_numbers.entry(cell.address()).or_insert_with(|| {
            self.objects.push((shape, openness));
            ObjectNumber(self.objects.len() as u32 - 1)
        });
        let known = &mut self.objects[number.0 as usize].1;
        *known = openness.max(*known);
        Found::Object(number)
    }
}

/// The method and the appendix that an instruction is linked to, if it is such a call.
pub(super) fn adapter_at(method: MethodRef, bci: Bci) -> Option<(MethodRef, &'static RootCell)> {
    let data = method.code.data()?;
    data.quick(bci).filter(|quick| matches!(quick, Quick::Invoke(Dispatch::Appendix, _)))?;
    let link = data.site(bci).get();
    // SAFETY: that is what the site of such a call holds, and its domain keeps both alive.
    unsafe { Low::target(link.target).zip(Low::target(link.detail)) }
}
