//! `cortado stacks`.

use anyhow::Result;

use crate::attach::Vm;
use crate::output::print;

pub fn run(pid: u32) -> Result<()> {
    print(Vm::find(pid)?.command("Cortado.stacks")?)
}
