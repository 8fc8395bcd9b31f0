//! Recognizing what glibc has mapped, by the marks that it leaves there. So `malloc` needs no hook.
//!
//! | memory | mark |
//! | --- | --- |
//! | the first arena | the kernel calls it `[heap]` |
//! | a heap of another arena | starts at a multiple of 64 MiB, with the arena's address and its own size |
//! | a large block | starts at a page, with a zero and its size, in which one flag says that it is mapped |
//! | a thread's stack | ends with the thread's control block, which holds its own address twice |
//!
//! The kernel merges neighbouring mappings, so one entry of its list may hold several of these. It also does the
//! reading, so other threads may unmap memory meanwhile.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::kernel::{PageMap, for_each_mapping};
use super::{Claims, Holder, ThreadStack};
use crate::stack::{StackBounds, StackSource};
use crate::thread::OsThreadId;
use crate::{Addr, Bytes, Owner};

const MALLOC: Owner = Owner("malloc");
const ARENA_HEAP: Bytes = Bytes::mib(64);
const IS_MAPPED: usize = 2;
const CONTROL_BLOCK_ALIGNMENT: Bytes = Bytes::new(64);
const THREAD_ID_OFFSET: Bytes = Bytes::new(0x2d0);
/// Beyond this much without a mark, the memory is taken for somebody else's.
const LONGEST_SEARCH: Bytes = Bytes::mib(8);

type Words = [usize; Bytes::PAGE.get() / size_of::<usize>()];

enum Mark {
    Malloc(Bytes),
    ControlBlock(OsThreadId),
}

struct Search<'a> {
    claims: &'a mut Claims,
    memory: File,
    pages: PageMap,
}

impl Claims {
    /// Claims what `malloc` and pthreads hold of the memory of this process that is still unclaimed.
    pub fn recognize_the_rest(&mut self) -> io::Result<()> {
        let process = std::process::id();
        let (memory, pages) = (File::open("/proc/self/mem")?, PageMap::open(process)?);
        let mut search = Search { claims: self, memory, pages };
        let mut inaccessible = Addr::NULL..Addr::NULL;
        for_each_mapping(process, "maps", |mapping| {
            let gaps: Vec<_> = search.claims.ranges.gaps(&mapping.range).collect();
            for gap in gaps {
                match &*mapping.name {
                    "[heap]" => search.claims.add(gap, MALLOC),
                    "[stack]" => search.found_stack(OsThreadId::first(), StackBounds::of_first_thread()),
                    name if !(name.is_empty() || name.starts_with("[anon:")) => {}
                    _ if mapping.is_private_and_writable() => search.look_through(gap, &inaccessible)?,
                    // A guard that has grown, when its stack was used again, is two mappings.
                    _ if inaccessible.end == gap.start => inaccessible.end = gap.end,
                    _ => inaccessible = gap,
                }
            }
            Ok(())
        })
    }
}

impl Search<'_> {
    /// `below` is the last inaccessible range before `gap`, which may be the guard of a stack.
    fn look_through(&mut self, gap: Range<Addr>, below: &Range<Addr>) -> io::Result<()> {
        let (mut unmarked, mut next, mut searched) = (gap.start, gap.start, Bytes::ZERO);
        while searched < LONGEST_SEARCH
            && let Some(page) = self.pages.first_touched(next..gap.end)?
        {
            (next, searched) = (page + Bytes::PAGE, searched + Bytes::PAGE);
            match self.read(page).and_then(|words| mark(page, &words, gap.end - page)) {
                None => continue,
                Some(Mark::Malloc(size)) => {
                    next = page + size;
                    self.claims.add(page..next, MALLOC);
                }
                // The first thread's control block is not on its stack.
                Some(Mark::ControlBlock(thread)) if thread.is_first() => {
                    self.claims.add(unmarked..next, Holder::library("the dynamic linker's data"));
                }
                Some(Mark::ControlBlock(thread)) => {
                    let guard = if below.end == unmarked { below.end - below.start } else { Bytes::ZERO };
                    self.found_stack(
                        thread,
                        StackBounds { low: unmarked, high: next, guard, source: StackSource::Maps },
                    );
                }
            }
            (unmarked, searched) = (next, Bytes::ZERO);
        }
        Ok(())
    }

    fn read(&self, page: Addr) -> Option<Words> {
        let mut words = [[0; size_of::<usize>()]; _];
        self.memory.read_exact_at(words.as_flattened_mut(), page.get() as u64).ok()?;
        Some(words.map(usize::from_ne_bytes))
    }

    /// glibc keeps the stacks of ended threads for later ones.
    fn found_stack(&mut self, thread: OsThreadId, bounds: StackBounds) {
        match thread.name() {
            Some(name) => self.claims.add_stack(ThreadStack { thread, name, bounds }),
            None => self.claims.name_stack(&bounds, "ended threads"),
        }
    }
}

/// What the page says of the memory around it, of which `room` from its start is accessible and unclaimed.
fn mark(page: Addr, words: &Words, room: Bytes) -> Option<Mark> {
    let is_size = |size: usize| Bytes::new(size).is_aligned(Bytes::PAGE) && (1..=room.get()).contains(&size);
    let [arena, _previous_heap, size, ..] = *words;
    if page.is_aligned(ARENA_HEAP) && (1..Bytes::PAGE.get()).contains(&(arena % ARENA_HEAP.get())) && is_size(size) {
        return Some(Mark::Malloc(ARENA_HEAP));
    }
    if words[0] == 0 && is_size(words[1] ^ IS_MAPPED) {
        return Some(Mark::Malloc(Bytes::new(words[1] ^ IS_MAPPED)));
    }
    let points_to_itself = |&at: &usize| [words[at], words[at + 2]] == [(page + Bytes::WORD * at).get(); 2];
    let block = (0..words.len()).step_by(CONTROL_BLOCK_ALIGNMENT / Bytes::WORD).find(points_to_itself)?;
    Some(Mark::ControlBlock(OsThreadId(*words.get(block + THREAD_ID_OFFSET / Bytes::WORD)? as i32)))
}
