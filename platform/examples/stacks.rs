//! Shows the stacks of the first thread and of a new one, before and after a recursion.
//!
//! `cargo run -p cortado-platform --example stacks`, also after `ulimit -s 2048`

use std::hint::black_box;
use std::io;
use std::sync::mpsc;

use cortado_platform::stack::{self, StackBounds};
use cortado_platform::survey::PageMap;
use cortado_platform::{Addr, Bytes, thread};

/// Recurses until the stack pointer is below `floor`, and returns the depth.
fn descend(floor: Addr) -> usize {
    if stack::pointer() < floor { 0 } else { black_box(descend(floor)) + 1 }
}

fn explore(name: &str) -> io::Result<()> {
    let (bounds, pages) = (StackBounds::current()?, PageMap::open(std::process::id())?);
    println!("{name}: {} above a guard of {}, from {}", bounds.size(), bounds.guard, bounds.source);
    println!("  high-water mark {}", pages.high_water_mark(&bounds)?);
    let depth = descend(bounds.low + bounds.size() / 2);
    println!("  high-water mark {} after {depth} calls", pages.high_water_mark(&bounds)?);
    Ok(())
}

fn main() -> io::Result<()> {
    explore("the first thread")?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(Bytes::kib(512), move || _ = sender.send(explore("a new thread")))?;
    receiver.recv().map_err(io::Error::other)?
}
