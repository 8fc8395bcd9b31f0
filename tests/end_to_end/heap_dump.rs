//! Heap dumps, read back by a parser that knows only HotSpot's.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use cortado_tests::Platform;
use jvm_hprof::heap_dump::{Class, FieldValue, Instance, SubRecord};
use jvm_hprof::{Id, IdSize, parse_hprof};

use crate::Check;
use crate::jni::holds;
use crate::subject::run_to_end;

pub const CHECKS: &[Check] = &[("by_the_bean", by_the_bean), ("when_memory_runs_out", when_memory_runs_out)];

#[derive(Default)]
struct Dump<'a> {
    names: HashMap<Id, &'a [u8]>,
    class_names: HashMap<Id, Id>,
    classes: HashMap<Id, Class<'a>>,
    instances: Vec<Instance<'a>>,
    long_arrays: Vec<Vec<i64>>,
    /// Of every class, instance and array.
    objects: HashSet<Id>,
    /// What roots, static fields and arrays refer to.
    targets: Vec<Id>,
    methods: Vec<Id>,
}

fn parsed<T, E>(outcome: Result<T, E>) -> Result<T> {
    outcome.map_err(|_| anyhow!("the dump is malformed"))
}

fn target(value: FieldValue) -> Option<Id> {
    if let FieldValue::ObjectId(id) = value { id } else { None }
}

impl<'a> Dump<'a> {
    fn read(bytes: &'a [u8]) -> Result<Dump<'a>> {
        let mut dump = Dump::default();
        for record in parsed(parse_hprof(bytes))?.records_iter() {
            let record = parsed(record)?;
            if let Some(name) = record.as_utf_8().map(parsed).transpose()? {
                dump.names.insert(name.name_id(), name.text());
            } else if let Some(class) = record.as_load_class().map(parsed).transpose()? {
                dump.class_names.insert(class.class_obj_id(), class.class_name_id());
            } else if let Some(frame) = record.as_stack_frame().map(parsed).transpose()? {
                dump.methods.push(frame.method_name_id());
            } else if let Some(segment) = record.as_heap_dump_segment().map(parsed).transpose()? {
                segment.sub_records().try_for_each(|entry| dump.add(parsed(entry)?))?;
            }
        }
        Ok(dump)
    }

    fn add(&mut self, entry: SubRecord<'a>) -> Result<()> {
        let object = match &entry {
            SubRecord::Class(class) => Some(class.obj_id()),
            SubRecord::Instance(instance) => Some(instance.obj_id()),
            SubRecord::ObjectArray(array) => Some(array.obj_id()),
            SubRecord::PrimitiveArray(array) => Some(array.obj_id()),
            _ => None,
        };
        ensure!(object.is_none_or(|object| self.objects.insert(object)), "an object is there twice");
        match entry {
            SubRecord::Class(class) => {
                for field in class.static_fields() {
                    self.targets.extend(target(parsed(field)?.value()));
                }
                self.classes.insert(class.obj_id(), class);
            }
            SubRecord::Instance(instance) => self.instances.push(instance),
            SubRecord::ObjectArray(array) => {
                self.targets
                    .extend(parsed(array.elements(IdSize::U64).collect::<Result<Vec<_>, _>>())?.iter().flatten());
            }
            SubRecord::PrimitiveArray(array) => {
                self.long_arrays.extend(parsed(array.longs().map(Iterator::collect).transpose())?);
            }
            SubRecord::GcRootJavaStackFrame(root) => self.targets.push(root.obj_id()),
            SubRecord::GcRootSystemClass(root) => self.targets.push(root.obj_id()),
            SubRecord::GcRootUnknown(root) => self.targets.push(root.obj_id()),
            _ => {}
        }
        Ok(())
    }

    fn fields(&self, instance: &Instance<'a>) -> Result<Vec<(&'a [u8], FieldValue)>> {
        let (mut fields, mut rest, mut next) = (Vec::new(), *instance.fields(), Some(instance.class_obj_id()));
        while let Some(class) = next.map(|id| self.classes.get(&id).context("a class is missing")).transpose()? {
            for field in class.instance_field_descriptors() {
                let field = parsed(field)?;
                let (after, value) = parsed(field.field_type().parse_value(rest, IdSize::U64))?;
                fields.push((self.names[&field.name_id()], value));
                rest = after;
            }
            next = class.super_class_obj_id();
        }
        ensure!(rest.is_empty(), "an instance has more than its fields");
        Ok(fields)
    }
}

/// Checks that a dump is private and whole, and has what the step `markers` makes.
pub fn has_markers(path: &Path) -> Result<()> {
    ensure!(fs::metadata(path)?.permissions().mode() & 0o777 == 0o600, "others can read {}", path.display());
    let mut bytes = fs::read(path)?;
    if path.extension().is_some_and(|extension| extension == "gz") {
        flate2::read::GzDecoder::new(&*std::mem::take(&mut bytes)).read_to_end(&mut bytes)?;
    }
    let dump = Dump::read(&bytes)?;
    let (mut targets, mut markers) = (dump.targets.clone(), HashSet::new());
    for instance in &dump.instances {
        let fields = dump.fields(instance)?;
        targets.extend(fields.iter().filter_map(|&(_, value)| target(value)));
        if dump.names[&dump.class_names[&instance.class_obj_id()]] == b"Subject$Marker" {
            let plain = fields.iter().filter(|(name, _)| name != b"next");
            markers
                .insert(plain.map(|(name, value)| format!("{}={value:?} ", name.escape_ascii())).collect::<String>());
        }
    }
    ensure!(targets.iter().all(|target| dump.objects.contains(target)), "a reference leads nowhere");
    let marker = |serial| format!("letter=Char(233) share=Double(0.5) tag=Byte(-2) serial=Long({serial}) ");
    ensure!(markers == (0..1234).map(marker).collect(), "the markers are such as {:?}", markers.iter().next());
    ensure!(dump.long_arrays.contains(&(0..300_000).map(|root| root * root).collect()), "the squares are missing");
    ensure!(dump.methods.iter().any(|name| dump.names[name] == b"main"), "the main thread has no trace");
    Ok(())
}

fn by_the_bean(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let output = run_to_end(platform, folder.path(), "", "markers dump")?.with_status(0)?.stdout;
    holds(&output, &["Unable to create bean.hprof: File exists"])?;
    has_markers(&folder.path().join("bean.hprof"))
}

fn when_memory_runs_out(platform: &Platform) -> Result<()> {
    for (flags, steps, suffix) in [
        ("-XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=. -XX:HeapDumpGzipLevel=1", "markers exhaust", ".hprof.gz"),
        ("", "markers arm exhaust", ".armed"),
    ] {
        let folder = tempfile::tempdir()?;
        let outcome = run_to_end(platform, folder.path(), &format!("-Xmx16m {flags}"), steps)?.with_status(1)?;
        holds(&outcome.stdout, &[&format!("{suffix} ...\nHeap dump file created [")])?;
        has_markers(&fs::read_dir(&folder)?.next().context("there is no dump")??.path())?;
    }
    Ok(())
}
