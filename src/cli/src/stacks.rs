//! `cortado stacks`.

use anyhow::Result;

use crate::attach::{Vm, print};

pub fn run(pid: u32) -> Result<()> {
    print(Vm::find(pid)?.command("Cortado.stacks")?)
}
