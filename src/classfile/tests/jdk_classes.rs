//! Runs the reader, the verifier and the analyses over classes of the JDK, intact and with seeded damage.

use cortado_classfile::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const OPTIONS: ParseOptions<'static> =
    ParseOptions { name: None, trusted: false, privileged: true, max_major: u16::MAX, preview: false };

struct Parsed {
    bytes: Vec<u8>,
    index: Vec<u32>,
}

impl Parsed {
    fn new(bytes: Vec<u8>) -> Result<Self, ClassError> {
        parse(&bytes, &OPTIONS).map(|index| Self { bytes, index })
    }

    fn class(&self) -> ClassFile<'_> {
        ClassFile::new(&self.bytes, &self.index)
    }
}

/// `java.lang` and `java.util` with their subpackages, from the JDK in `JAVA_HOME` or on the path.
static CLASSES: LazyLock<BTreeMap<Vec<u8>, Parsed>> = LazyLock::new(|| {
    let on_path = || {
        let javac =
            std::env::split_paths(&std::env::var_os("PATH")?).find_map(|bin| bin.join("javac").canonicalize().ok());
        Some(javac?.parent()?.parent()?.to_owned())
    };
    let home = std::env::var_os("JAVA_HOME").map(PathBuf::from).or_else(on_path).expect("a JDK");
    let folder = tempfile::tempdir().unwrap();
    let mut extract = Command::new(home.join("bin/jimage"));
    extract.args(["extract", "--include", r"regex:/java\.base/java/(lang|util)/.*\.class", "--dir"]);
    assert!(extract.arg(folder.path()).arg(home.join("lib/modules")).status().unwrap().success());
    let mut classes = BTreeMap::new();
    read_folder(folder.path(), &mut classes);
    assert!(classes.len() > 1000);
    classes
});

fn read_folder(folder: &Path, classes: &mut BTreeMap<Vec<u8>, Parsed>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            read_folder(&path, classes);
        } else {
            let parsed = Parsed::new(std::fs::read(&path).unwrap()).unwrap_or_else(|error| panic!("{path:?}: {error}"));
            classes.insert(parsed.class().name().to_vec(), parsed);
        }
    }
}

/// Gives a class outside the sample the benefit of the doubt.
struct Sample;

impl Hierarchy for Sample {
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed> {
        Ok(CLASSES.get(class).is_none_or(|found| found.class().flags().is_interface()))
    }

    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Result<bool, LoadFailed> {
        let Some(found) = CLASSES.get(class).map(Parsed::class).filter(|_| class != ancestor) else { return Ok(true) };
        found.super_class().map_or(Ok(false), |parent| self.is_subclass(found.pool().class_name(parent), ancestor))
    }

    fn is_protected_elsewhere(&mut self, _: &[u8], _: MemberRef<'_>) -> bool {
        false
    }
}

/// Reads all that the VM may read of a class that has passed the format checks. Returns the count of items.
fn read_everything(class: ClassFile<'_>) -> usize {
    let pool = class.pool();
    let listed = class.interfaces().chain(class.nest_members()).chain(class.nest_host());
    let listed = listed.chain(class.permitted_subclasses().into_iter().flatten());
    let listed = listed.chain(class.inner_classes().map(|row| row.inner));
    let listed = listed.chain(class.methods().flat_map(MethodInfo::exceptions));
    let constants = class.bootstrap_methods().flat_map(BootstrapMethod::arguments);
    let constants = constants.chain(class.fields().filter_map(FieldInfo::constant_value));
    let codes = class.methods().filter_map(MethodInfo::code);
    listed.map(|index| pool.class_name(index)).chain(class.source_file()).count()
        + constants.map(|index| pool.constant(index).unwrap().basic_type().slots()).sum::<usize>()
        + class.record_components().into_iter().flatten().filter_map(|part| part.attributes.signature()).count()
        + codes.map(|code| code.line_numbers().count() + code.local_variables().count()).sum::<usize>()
}

/// The analyses must agree with what each instruction of verified code does.
fn check_analyses(class: ClassFile<'_>) {
    for (method, code) in class.methods().filter_map(|method| Some((method, method.code()?))) {
        let (maps, liveness) = (FrameMaps::of(method), Liveness::of(code));
        for instruction in code.instructions().filter(|found| maps.stack_depth(found.bci).is_some()) {
            let (opcode, map) = (instruction.opcode, maps.at(instruction.bci, |_| unreachable!()));
            let mut top = usize::from(code.max_locals()) + usize::from(map.depth);
            assert!(map.depth <= code.max_stack() && map.references().all(|slot| slot < top));
            for operand in opcode.pops().iter().rev() {
                top -= operand.slots();
                assert_eq!(map.is_reference(top), operand.is_reference());
            }
            if opcode.is(OpcodeFlags::LOADS) {
                assert_eq!(map.is_reference(instruction.local().into()), opcode == Opcode::Aload);
                assert!(liveness.at(instruction.bci).contains(instruction.local().into()));
            }
        }
        assert!(liveness.at(Bci(0)).iter().all(|slot| slot < method.argument_slots()));
    }
}

#[test]
fn intact_classes_verify_and_their_maps_fit() {
    for class in CLASSES.values().map(Parsed::class) {
        assert_eq!(verify(class, &mut Sample), Ok(()));
        check_analyses(class);
    }
}

#[test]
fn annotations_count_in_privileged_classes_only() {
    let bytes = &CLASSES[&b"java/lang/Class"[..]].bytes;
    for privileged in [true, false] {
        let index = parse(bytes, &ParseOptions { privileged, ..OPTIONS }).unwrap();
        let mut methods = ClassFile::new(bytes, &index).methods();
        let method = methods.find(|method| method.name() == b"getMethods").unwrap();
        assert_eq!(method.annotations().contains(VmAnnotations::CALLER_SENSITIVE), privileged);
    }
}

#[test]
fn every_truncation_is_a_format_error() {
    let bytes = &CLASSES[&b"java/util/Optional"[..]].bytes;
    assert!((0..bytes.len()).all(|end| parse(&bytes[..end], &OPTIONS).unwrap_err().kind == ErrorKind::ClassFormat));
}

/// `MUTATIONS` sets the number of rounds.
#[test]
fn damaged_classes_are_refused_or_safe_to_analyse() {
    let rounds = std::env::var("MUTATIONS").map_or(20_000, |rounds| rounds.parse().unwrap());
    let small: Vec<_> = CLASSES.values().filter(|parsed| parsed.bytes.len() < 4000).collect();
    let (mut malformed, mut unverifiable, mut items) = (0, 0, 0);
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = small[random.usize(..small.len())].bytes.clone();
        // The members follow the pool, and damage to them gets further.
        let first = if random.u8(..4) == 0 { 0 } else { bytes.len() * 2 / 3 };
        for _ in 0..random.usize(1..3) {
            let at = random.usize(first..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { bytes[at].wrapping_add_signed(random.i8(-2..=2)) };
        }
        let Ok(parsed) = Parsed::new(bytes) else {
            malformed += 1;
            continue;
        };
        items += read_everything(parsed.class());
        match verify(parsed.class(), &mut Sample) {
            Ok(()) => check_analyses(parsed.class()),
            Err(_) => unverifiable += 1,
        }
    }
    assert!(malformed > rounds / 10 && unverifiable > rounds / 50 && items > 0, "{malformed} {unverifiable}");
}
