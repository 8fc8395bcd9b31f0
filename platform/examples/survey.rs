//! Lists its own memory by owner: a reservation, `malloc`, a thread, the libraries.
//!
//! `cargo run -p cortado-platform --example survey`

use std::hint::black_box;
use std::io;

use cortado_platform::survey::{Claims, Survey};
use cortado_platform::{Bytes, Owner, Reservation};

fn main() -> io::Result<()> {
    let table = Reservation::new(Owner("table"), Bytes::gib(1), Bytes::PAGE)?;
    table.commit(table.base(), Bytes::mib(16))?;
    table.populate(table.base(), Bytes::mib(4));
    let _block = black_box(vec![1_u8; Bytes::mib(8).get()]);
    std::thread::Builder::new().name("sleeper".to_owned()).spawn(std::thread::park)?;

    let mut claims = Claims::known();
    claims.recognize_the_rest()?;
    print!("{}", Survey::take(std::process::id(), &claims)?);
    Ok(())
}
