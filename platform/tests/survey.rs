//! Surveys of this process, with memory of each kind that a survey must recognize.

use std::hint::black_box;
use std::process::Command;
use std::sync::{Mutex, mpsc};

use cortado_platform::memory::PublishedFile;
use cortado_platform::stack::{GUARD_SIZE, StackBounds};
use cortado_platform::survey::{Blocks, Claims, PageMap, Sizes, Survey};
use cortado_platform::thread::{self, OsThreadId};
use cortado_platform::{Addr, Bytes, Owner, Reservation};

/// A survey is exact only while no other test maps or unmaps memory.
static ALONE: Mutex<()> = Mutex::new(());

fn survey_with(add: impl FnOnce(&mut Claims)) -> Survey {
    let mut claims = Claims::known();
    claims.recognize_the_rest().unwrap();
    add(&mut claims);
    Survey::take(std::process::id(), &claims).unwrap()
}

fn sizes_of(survey: &Survey, name: &str) -> Sizes {
    survey.parts.iter().filter(|part| part.holder.name == name).map(|part| part.sizes).sum()
}

fn holder_at(survey: &Survey, address: Addr) -> &str {
    &survey.parts.iter().find(|part| part.range.contains(&address)).unwrap().holder.name
}

#[test]
fn one_mapping_is_divided_by_the_page() {
    let _alone = ALONE.lock();
    let (mut random, pages) = (fastrand::Rng::with_seed(1), 600);
    let space = Reservation::new(Owner("below"), Bytes::PAGE * pages, Bytes::PAGE).unwrap();
    space.advise_small_pages(space.base(), space.size());
    space.commit(space.base(), space.size()).unwrap();
    let (border, mut written) = (random.usize(1..pages), [Bytes::ZERO; 2]);
    for index in 0..pages {
        let page = space.base() + Bytes::PAGE * index;
        match random.u8(..3) {
            0 => {
                // SAFETY: the page is committed, and only this test knows it.
                unsafe { page.write(1_u8) };
                written[usize::from(index >= border)] += Bytes::PAGE;
            }
            // SAFETY: as above. The read maps the page of zeros, which is not resident.
            1 => _ = unsafe { page.as_ptr::<u8>().read_volatile() },
            _ => {}
        }
    }
    let survey = survey_with(|claims| claims.add(space.base() + Bytes::PAGE * border..space.end(), Owner("above")));
    assert_eq!(["below", "above"].map(|name| sizes_of(&survey, name).resident), written);
    assert_eq!(sizes_of(&survey, "below").committed, Bytes::PAGE * border);
}

#[test]
fn malloc_is_told_from_other_anonymous_memory() {
    let _alone = ALONE.lock();
    let size = Bytes::mib(40).get();
    let (small, large) = (black_box(vec![1_u8; 100]), black_box(vec![1_u8; size]));
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is fresh, and is written within its size.
    let foreign = unsafe {
        let foreign = libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0).cast::<u8>();
        foreign.write_bytes(1, Bytes::mib(1).get());
        Addr::of(foreign)
    };
    let survey = survey_with(|_| {});
    let holders = [Addr::of(&small[0]), Addr::of(&large[size - 1]), foreign].map(|it| holder_at(&survey, it));
    assert_eq!(holders, ["malloc", "malloc", "unknown"]);
    assert_eq!(holder_at(&survey, Addr::of(libc::malloc as *const ())), "libc.so.6");
}

#[test]
fn blocks_are_claimed_until_they_are_freed() {
    static BLOCKS: Blocks = Blocks::new(Owner("blocks"));
    let _alone = ALONE.lock();
    let claimed = || sizes_of(&survey_with(|claims| BLOCKS.add_to(claims)), "blocks").reserved;
    // SAFETY: each call gets the live block.
    unsafe {
        let block = BLOCKS.reallocate(BLOCKS.reallocate(std::ptr::null_mut(), Bytes::kib(8)), Bytes::mib(3));
        assert!(BLOCKS.reallocate(block, Bytes::new(usize::MAX)).is_null());
        assert_eq!(claimed(), Bytes::mib(3));
        BLOCKS.free(block);
    }
    assert_eq!(claimed(), Bytes::ZERO);
}

#[test]
fn the_stack_of_an_unclaimed_thread_is_found_with_its_depth() {
    let _alone = ALONE.lock();
    let ((report, reports), (_stay, leave)) = (mpsc::channel(), mpsc::channel::<()>());
    let body = move || {
        thread::set_name("digger");
        black_box(&mut [1_u8; 300 << 10]);
        report.send((OsThreadId::current(), StackBounds::current().unwrap())).unwrap();
        _ = leave.recv();
    };
    thread::spawn(Bytes::mib(1), body).unwrap();
    let (id, bounds) = reports.recv().unwrap();
    let mut claims = Claims::known();
    claims.recognize_the_rest().unwrap();
    let found = claims.stacks().iter().find(|stack| stack.thread == id).unwrap();
    assert_eq!((&*found.name, found.bounds.low, found.bounds.high), ("digger", bounds.low, bounds.high));
    assert!(found.bounds.guard >= GUARD_SIZE);
    let mark = PageMap::open(std::process::id()).unwrap().high_water_mark(&bounds).unwrap();
    assert!((Bytes::kib(300)..Bytes::kib(700)).contains(&mark), "{mark}");
}

#[test]
fn a_reservation_is_named_exactly_where_the_kernel_keeps_names() {
    let _alone = ALONE.lock();
    let space = Reservation::new(Owner("named"), Bytes::PAGE, Bytes::PAGE).unwrap();
    let is_named = std::fs::read_to_string("/proc/self/maps").unwrap().contains("[anon:cortado: named]");
    let what = libc::PR_SET_VMA_ANON_NAME as libc::c_ulong;
    // SAFETY: the kernel copies the name and changes nothing else.
    let status = unsafe { libc::prctl(libc::PR_SET_VMA, what, space.base().get(), space.size().get(), c"x".as_ptr()) };
    assert_eq!(is_named, status == 0);
}

#[test]
fn a_process_that_has_exited_has_no_survey() {
    let _alone = ALONE.lock();
    let mut child = Command::new("true").spawn().unwrap();
    // SAFETY: all zeros is a valid record, which the kernel fills in. The child is left unreaped.
    unsafe { libc::waitid(libc::P_PID, child.id(), &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT) };
    assert!(Survey::take(child.id(), &Claims::default()).is_err());
    child.wait().unwrap();
}

#[test]
fn a_published_file_is_locked_and_then_deleted() {
    let _alone = ALONE.lock();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counters");
    let file = PublishedFile::create(Owner("test"), path.clone(), Bytes::PAGE).unwrap();
    file.write(&[*b"8 bytes."]);
    assert!(std::fs::read(&path).unwrap().starts_with(b"8 bytes.\0"));
    assert!(std::fs::File::open(&path).unwrap().try_lock().is_err());
    assert!(PublishedFile::create(Owner("test"), path.clone(), Bytes::PAGE).is_err() && path.exists());
    drop(file);
    assert!(!path.exists());
}
