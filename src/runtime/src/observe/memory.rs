//! Who holds the VM's memory.

use std::io;

use cortado_platform::Owner;
use cortado_platform::survey::{Blocks, Claims, Survey};

use super::stacks::stack_of;
use crate::metadata::Room;
use crate::{Thread, gc};

/// What `Unsafe` has allocated: direct buffers, and the segments of the foreign memory API.
pub static DIRECT_BUFFERS: Blocks = Blocks::new(Owner("direct buffers"));

/// Whom each address of this process serves. No thread is stopped for this.
pub fn claims(t: &mut Thread) -> io::Result<Claims> {
    // This waits for the dynamic linker, which may be running a library's initializer.
    let mut claims = t.blocking(Claims::known);
    Room::all().for_each(|room| claims.add(room.start()..room.start() + Room::SIZE, Owner("cache")));
    t.with_all_threads(|t, threads| {
        gc::heap().for_each_part(|range, owner| claims.add(range, owner));
        threads.filter_map(|thread| stack_of(t, thread)).for_each(|stack| claims.add_stack(stack));
    });
    t.blocking(|| claims.recognize_the_rest().map(|()| DIRECT_BUFFERS.add_to(&mut claims)))?;
    Ok(claims)
}

/// The claims, joined with the kernel's figures.
pub fn survey(t: &mut Thread) -> io::Result<Survey> {
    let claims = claims(t)?;
    t.blocking(|| Survey::take(std::process::id(), &claims))
}
