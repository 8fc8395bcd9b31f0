//! The x86-64 back end: from an optimized graph to machine code and the metadata of its frames.
//!
//! ```text
//! graph --lower--> LIR --regalloc--> LIR with places --layout, emit--> code and sites
//! ```

mod convention;
mod disassembly;
mod emit;
mod layout;
mod lir;
mod lower;
mod monitors;
mod order;
mod regalloc;
mod registers;
mod shortcuts;
mod stubs;

use cortado_runtime::code::{Blob, BlobKind};
use cortado_runtime::optimized::{Metadata, OptimizedCode};
use cortado_runtime::{ClassRef, MethodRef, logging, options};
use cortado_templates::masm::Masm;
use cortado_x64::Features;

pub use self::stubs::numbered_stub;
use crate::ir::Graph;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether to use AVX2, FMA and the bit-manipulation instructions.
    pub avx2: bool,
    pub implicit_null_checks: bool,
    /// Whether to check the register allocation and the stack maps.
    pub verify: bool,
}

impl Options {
    /// What the processor has and the command line says.
    pub fn configured() -> Options {
        let options = options::get();
        Options {
            avx2: options.use_avx >= 2 && Features::host().avx2,
            implicit_null_checks: options.implicit_null_checks,
            verify: options.verify_ir,
        }
    }
}

/// The method needs a larger frame than optimized code may have.
#[derive(Clone, Copy, Debug)]
pub struct TooLarge;

/// Code that has no address yet.
pub struct Compiled {
    method: MethodRef,
    masm: Masm,
    /// Where the instructions end and their constants start.
    instruction_bytes: u32,
    frame_size: u32,
    metadata: Metadata,
}

/// Compiles a graph whose classes and methods are loaded. The code is entered at its start.
pub fn compile(graph: &Graph, options: Options) -> Result<Compiled, TooLarge> {
    let mut function = lower::lower(graph, options);
    let mut allocation = regalloc::Allocation::compute(&function);
    if options.verify
        && let Err(fault) = regalloc::check(&function, &allocation)
    {
        panic!("wrong register allocation in {fault}\n{graph}");
    }
    shortcuts::take_shortcuts(&mut function, &mut allocation);
    emit::emit(graph, &function, &allocation, options)
}

impl Compiled {
    pub fn assembler(&self) -> &cortado_x64::Assembler {
        &self.masm
    }

    /// Publishes the code, whose frames will keep `classes` loaded. `None` if the code cache is full.
    pub fn install(self, classes: Box<[ClassRef]>) -> Option<&'static Blob> {
        let Compiled { method, mut masm, instruction_bytes, frame_size, metadata } = self;
        let metadata_size = metadata.size();
        // Even code that calls none of them may have its frames redirected.
        stubs::stubs();
        let blob = masm.install(BlobKind::Optimized(OptimizedCode::new(method, classes, frame_size, metadata)))?;
        if options::get().print_assembly {
            let listing = disassembly::list(&masm.place(blob.start)[..instruction_bytes as usize], blob.start);
            let heading = format!("{blob}: frame of {frame_size} bytes, {metadata_size} bytes of metadata");
            logging::write_quietly(std::io::stdout(), &format!("{heading}\n{listing}\n"));
        }
        Some(blob)
    }
}
