//! One compilation, from bytecode to published code, with all that the options ask to see of it.

use std::time::Instant;

use cortado_classfile::Bci;
use cortado_runtime::code::MethodData;
use cortado_runtime::{MethodRef, Thread, logging, options, speculation};

use super::CAUTIOUS_RESTARTS;
use super::saving::Inventory;
use crate::builder::{self, Refusal, Request};
use crate::ir::{Graph, Graphviz, verify};
use crate::passes::Pass;
use crate::vm::{Knowledge, Vm};
use crate::{backend, passes};

fn print(text: &str) {
    logging::write_quietly(std::io::stdout(), text);
}

fn is_named(patterns: &[String], method: MethodRef) -> bool {
    !patterns.is_empty() && patterns.iter().any(|pattern| method.to_string().contains(pattern))
}

struct Inspector(MethodRef);

impl passes::Observer for Inspector {
    fn is_enabled(&self, pass: Pass) -> bool {
        let options = options::get();
        let is_switched_on = match pass {
            Pass::Escape => options.escape_analysis,
            Pass::Vectorize => options.vectorize,
            _ => true,
        };
        is_switched_on && !options.disable_passes.iter().any(|name| name == pass.name())
    }

    fn after(&self, pass: Pass, graph: &Graph) {
        let (options, method, pass) = (options::get(), self.0, pass.name());
        if is_named(&options.print_ir, method) {
            let text = if options.print_ir_graph { Graphviz(graph).to_string() } else { graph.to_string() };
            print(&format!("// {method:?} after {pass}\n{text}\n"));
        }
        if options.verify_ir
            && let Err(error) = verify(graph)
        {
            panic!("{method:?} after {pass}: {error}\n{graph}");
        }
    }
}

fn translate(vm: &Vm, request: Request) -> Result<(backend::Compiled, Inventory), Refusal> {
    let (options, method) = (options::get(), request.data.method());
    if !options.optimize_only.is_empty() && !is_named(&options.optimize_only, method) {
        return Err("not selected");
    }
    if options.print_inlining {
        print(&format!("  {method:?}\n"));
    }
    let mut graph = request.empty_graph();
    builder::build(vm, request, &mut graph)?;
    passes::optimize(&mut graph, vm, &Inspector(method));
    if let Some(period) = options.stress_deoptimization {
        passes::deoptimize_periodically(&mut graph, period);
    }
    let compiled =
        backend::compile(&graph, backend::Options::configured()).map_err(|_| "too large for the back end")?;
    let inventory = Inventory::of(&graph, compiled.assembler());
    Ok((compiled, inventory))
}

/// Compiles and publishes a method, or a loop of it. What cannot be compiled is not tried again.
pub(super) fn run(t: &mut Thread, knowledge: &mut Knowledge, data: &'static MethodData, osr: Option<Bci>) {
    // The request may have been made while the last one was being published.
    if osr.map_or(data.optimization.code_size() != 0, |bci| speculation::osr_entry(data, bci).is_some()) {
        return;
    }
    let (method, started) = (data.method(), Instant::now());
    let request = Request { data, osr, is_cautious: data.optimization.restarts() >= CAUTIOUS_RESTARTS };
    let (compiled, findings) = Vm::run(t, knowledge, method, |vm| translate(vm, request));
    let classes = findings.classes.iter().map(|&(class, _)| class).collect();
    let outcome = match compiled.map(|(compiled, inventory)| compiled.install(classes).zip(Some(inventory))) {
        Ok(Some((blob, inventory))) => {
            let (size, is_published) = (blob.size, speculation::publish(t, blob, data, osr, &findings.assumptions));
            if is_published && osr.is_none() {
                inventory.record(t, blob, &findings);
            }
            is_published.then_some(size).ok_or("overtaken by a change")
        }
        Ok(None) => {
            speculation::sweep(t, true);
            data.optimization.start_over(data, false);
            Err("the code cache is full")
        }
        Err(refusal) => {
            findings.culprit.unwrap_or(data).optimization.refuse();
            Err(refusal)
        }
    };
    if let Ok(size) = outcome {
        cortado_runtime::recording::compiled(method, "optimized", started, size);
    }
    if options::get().print_compilation {
        let place = osr.map(|bci| format!(" @{}", bci.0)).unwrap_or_default();
        let (now, micros) = (logging::start_time().elapsed().as_millis(), started.elapsed().as_micros());
        print(&match outcome {
            Ok(size) => format!(
                "optimized {method:?}{place}, {size} bytes from {} in {micros} us, at {now} ms\n",
                findings.bytecode_read
            ),
            Err(why) => format!("not optimized {method:?}{place}: {why}\n"),
        });
    }
}
