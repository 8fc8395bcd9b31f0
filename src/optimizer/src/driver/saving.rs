//! Telling the start-up cache what a compilation has made.

use cortado_runtime::code::Blob;
use cortado_runtime::warm::{self, CodeField, Compilation, Form};
use cortado_runtime::{MethodRef, Thread, options};
use cortado_x64::{Assembler, RelocationKind};

use crate::ir::{Graph, Op, Target};
use crate::vm::{Findings, method_of_id};

/// What the cache needs of the graph and the assembler, which are gone by the time that the code is published.
pub(super) struct Inventory {
    callees: Vec<MethodRef>,
    addresses: Vec<u32>,
    fields: Vec<CodeField>,
    is_specialized: bool,
}

impl Inventory {
    pub fn of(graph: &Graph, assembler: &Assembler) -> Inventory {
        let (mut callees, mut addresses, mut is_specialized) = (Vec::new(), Vec::new(), true);
        for node in graph.nodes.values() {
            match node.op {
                Op::Call(target @ (Target::Direct(id) | Target::Virtual(id) | Target::Interface(id))) => {
                    callees.push(method_of_id(id));
                    is_specialized &= matches!(target, Target::Direct(_));
                }
                Op::Const(bits) if !graph.has_number(bits) => addresses.extend(u32::try_from(bits)),
                _ => {}
            }
        }
        let wide = assembler.wide_fields().iter().map(|field| CodeField {
            offset: field.offset,
            form: if field.bytes == 8 { Form::Wide } else { Form::Narrow },
            // It may be subtracted, or be the bits of a negative `float`.
            is_number: [
                field.value,
                field.value.wrapping_neg(),
                if field.bytes == 8 { field.value } else { (field.value as u32).into() },
            ]
            .into_iter()
            .any(|bits| graph.has_number(bits)),
        });
        let placed = assembler.relocations().iter().map(|relocation| CodeField {
            offset: relocation.offset,
            form: if matches!(relocation.kind, RelocationKind::BranchTo(_)) { Form::Relative } else { Form::Narrow },
            is_number: false,
        });
        Inventory { callees, addresses, fields: wide.chain(placed).collect(), is_specialized }
    }

    /// The code has just been published.
    pub fn record(self, t: &Thread, blob: &'static Blob, findings: &Findings) {
        let Some(looks) = &findings.looks else { return };
        let Findings { bodies, sightings, assumptions, .. } = findings;
        let Inventory { callees, addresses, fields, is_specialized } = &self;
        let (methods, is_specialized) = (&[&bodies[..], callees].concat(), *is_specialized);
        let (limits, size) = (options::get(), bodies[0].bytecode().map_or(0, |code| code.bytes().len()));
        let is_large = size > limits.freq_inline_size as usize || blob.size > limits.inline_small_code;
        let inlined_elsewhere = if is_large { &[][..] } else { bodies };
        warm::record(
            t,
            &Compilation {
                blob,
                looks,
                sightings,
                assumptions,
                methods,
                inlined_elsewhere,
                addresses,
                fields,
                is_specialized,
            },
        );
    }
}
