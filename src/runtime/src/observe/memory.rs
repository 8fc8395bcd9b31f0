//! Who holds the VM's memory.

use std::io;

use cortado_platform::Owner;
use cortado_platform::survey::{Blocks, Claims, Survey};

use super::stacks::stack_of;
use crate::threads::stop_the_world;
use crate::{Thread, gc};

/// What `Unsafe` has allocated: direct buffers, and the segments of the foreign memory API.
pub static DIRECT_BUFFERS: Blocks = Blocks::new(Owner("direct buffers"));

/// Whom each address of this process serves. The world is stopped only to list the regions and the threads.
pub fn claims(t: &mut Thread) -> io::Result<Claims> {
    // This waits for the dynamic linker, which may be running a library's initializer.
    let mut claims = t.blocking(Claims::known);
    stop_the_world(Some(t), |world| {
        gc::heap().for_each_part(|range, owner| claims.add(range, owner));
        world.threads().filter_map(|thread| stack_of(world, thread)).for_each(|stack| claims.add_stack(stack));
    });
    t.blocking(|| claims.recognize_the_rest().map(|()| DIRECT_BUFFERS.add_to(&mut claims)))?;
    Ok(claims)
}

/// The claims, joined with the kernel's figures.
pub fn survey(t: &mut Thread) -> io::Result<Survey> {
    let claims = claims(t)?;
    t.blocking(|| Survey::take(std::process::id(), &claims))
}
