//! Takes address space through its states, and shows what the kernel counts at each.
//!
//! `cargo run -p cortado-platform --example memory_states`

use std::io;

use cortado_platform::survey::{Claims, Sizes, Survey};
use cortado_platform::{Bytes, Owner, Reservation};

const OWNER: Owner = Owner("example");

fn show(step: &str) -> io::Result<()> {
    let survey = Survey::take(std::process::id(), &Claims::known())?;
    let sizes: Sizes = survey.parts.iter().filter(|part| part.holder.kind == OWNER.0).map(|part| part.sizes).sum();
    println!("{sizes}  {step}");
    Ok(())
}

fn main() -> io::Result<()> {
    println!("{}", Sizes::HEADINGS);
    let (space, half) = (Reservation::new(OWNER, Bytes::gib(1), Bytes::HUGE_PAGE)?, Bytes::mib(32));
    show("reserve 1G")?;

    let (small, huge) = (space.base(), space.base() + half);
    space.advise_small_pages(small, half);
    space.advise_huge_pages(huge, half);
    space.commit(small, half * 2)?;
    show("commit 64M")?;

    for (start, kind) in [(small, "small"), (huge, "huge")] {
        // SAFETY: the pages are committed, and nothing else uses them.
        (0..4).for_each(|index| unsafe { (start + Bytes::HUGE_PAGE * index).write(1_u8) });
        show(&format!("write 4 bytes, 2M apart, where {kind} pages were asked for"))?;
    }

    // SAFETY: nothing needs the contents.
    unsafe { space.discard(huge, half) }?;
    show("discard the second half")?;

    // SAFETY: nothing uses the pages again.
    unsafe { space.uncommit(small, half * 2) }?;
    show("uncommit")
}
