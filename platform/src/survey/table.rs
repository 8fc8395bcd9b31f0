//! A survey as text.

use std::fmt::{self, Display, Formatter};

use super::{Sizes, Survey};
use crate::Bytes;

/// The summary names this many holders of one kind.
const MOST_NAMED: usize = 6;

impl Sizes {
    /// What goes above the columns that sizes display as.
    pub const HEADINGS: &str = "    reserved   committed    resident  huge pages";
}

/// Four columns, in KiB.
impl Display for Sizes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns = [self.reserved, self.committed, self.resident, self.huge];
        columns.into_iter().try_for_each(|size| write!(f, "{:>11}K", size / Bytes::kib(1)))
    }
}

impl Display for Survey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<18}{}  owner", "address", Sizes::HEADINGS)?;
        for part in &self.parts {
            writeln!(f, "{}{}  {}", part.range.start, part.sizes, in_one_line(&part.holder.name))?;
        }
        write!(f, "\n{}", self.summary())
    }
}

impl Survey {
    /// A table of the sums by kind, with the largest holders of each kind, and the kernel's figure.
    pub fn summary(&self) -> impl Display {
        fmt::from_fn(|f| {
            let holders = self.by_holder();
            writeln!(f, "{}  owner", Sizes::HEADINGS)?;
            for (kind, sizes) in self.by_kind() {
                writeln!(f, "{sizes}  {kind}")?;
                let members = || holders.iter().filter(|(it, ..)| it.kind == kind && it.name != kind);
                let named = members().take_while(|(_, sizes, _)| sizes.resident > Bytes::ZERO).take(MOST_NAMED);
                for (holder, sizes, _) in named.clone() {
                    writeln!(f, "{sizes}    {}", in_one_line(&holder.name))?;
                }
                let named = named.count();
                if named > 0 && members().count() > named {
                    let rest: Sizes = members().skip(named).map(|&(_, sizes, _)| sizes).sum();
                    writeln!(f, "{rest}    {} more", members().count() - named)?;
                }
            }
            writeln!(f, "{}  total", self.total())?;
            writeln!(f, "The kernel counts {}K as resident.", self.resident / Bytes::kib(1))
        })
    }
}

fn in_one_line(name: &str) -> String {
    name.replace(char::is_control, "?")
}
