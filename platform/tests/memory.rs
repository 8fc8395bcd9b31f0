//! Mappings, checked against the kernel's own account of them.

use std::io::{ErrorKind, Write};

use cortado_platform::memory::{LOW_LIMIT, ledger};
use cortado_platform::{Addr, Bytes, CodeMapping, MappedFile, Owner, Reservation};

const TEST: Owner = Owner("test");

/// The permissions of the page at `address`, as `/proc/self/maps` spells them.
fn permissions(address: Addr) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let covers = |line: &&str| {
        let mut ends = line.split(['-', ' ']).map(|end| Addr::new(usize::from_str_radix(end, 16).unwrap()));
        (ends.next().unwrap()..ends.next().unwrap()).contains(&address)
    };
    maps.lines().find(covers).unwrap().split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn pages_are_accessible_only_while_committed() {
    let space = Reservation::new(TEST, Bytes::mib(8), Bytes::mib(4)).unwrap();
    let page = space.base() + Bytes::PAGE;
    assert!(space.base().is_aligned(Bytes::mib(4)));
    assert_eq!(permissions(page), "---p");
    space.commit(page, Bytes::new(1)).unwrap();
    assert_eq!(permissions(page), "rw-p");
    // SAFETY: the page is committed at each access, and only this test knows it.
    unsafe {
        page.write(7u8);
        space.commit(space.base(), Bytes::mib(1)).unwrap();
        assert_eq!(page.read::<u8>(), 7);
        space.uncommit(page, Bytes::PAGE).unwrap();
        assert_eq!(permissions(page), "---p");
        space.commit(page, Bytes::PAGE).unwrap();
        assert_eq!(page.read::<u8>(), 0);
    }
}

#[test]
fn ledger_follows_random_commits() {
    let owner = Owner("ledger test");
    let recorded = || ledger().into_iter().find(|record| record.owner == owner);
    let mut model = [false; 64];
    let space = Reservation::new(owner, Bytes::PAGE * model.len(), Bytes::PAGE).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let first = random.usize(..model.len());
        let count = random.usize(..=model.len() - first);
        let (start, size, commit) = (space.base() + Bytes::PAGE * first, Bytes::PAGE * count, random.bool());
        // SAFETY: nothing uses the pages.
        if commit { space.commit(start, size) } else { unsafe { space.uncommit(start, size) } }.unwrap();
        model[first..first + count].fill(commit);
        assert_eq!(recorded().unwrap().committed, Bytes::PAGE * model.iter().filter(|&&page| page).count());
    }
    drop(space);
    assert_eq!(recorded(), None);
}

#[test]
fn commit_fails_beyond_the_limit() {
    let space = Reservation::new(TEST, Bytes::mib(1), Bytes::PAGE).unwrap();
    space.limit_commit(Some(Bytes::PAGE));
    space.commit(space.base(), Bytes::PAGE).unwrap();
    assert_eq!(space.commit(space.base(), Bytes::PAGE * 2).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(space.committed(), Bytes::PAGE);
}

#[test]
fn low_reservations_never_overlap() {
    let [first, second] = [(); 2].map(|()| Reservation::low(TEST, Bytes::mib(100)).unwrap());
    assert!(first.end().max(second.end()) <= LOW_LIMIT);
    assert!(!first.contains(second.base()) && !second.contains(first.base()));
}

#[test]
fn impossible_sizes_are_errors() {
    assert!(Reservation::low(TEST, Bytes::gib(2)).is_err());
    assert!(Reservation::new(TEST, Bytes::new(usize::MAX), Bytes::HUGE_PAGE).is_err());
}

#[test]
fn published_code_runs_from_unwritable_pages() {
    let code = CodeMapping::new(TEST, Bytes::mib(1)).unwrap();
    assert_eq!(permissions(code.base()), "r-xs");
    // SAFETY: the bytes are `mov eax, 42; ret`, and only this test knows the mapping.
    unsafe {
        code.write(code.base(), &[0xb8, 42, 0, 0, 0, 0xc3]);
        code.drop_alias_pages();
        assert_eq!(std::mem::transmute::<Addr, extern "C" fn() -> i32>(code.base())(), 42);
    }
}

#[test]
fn mapped_file_shows_its_bytes() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    assert!(MappedFile::open(TEST, file.path()).unwrap().is_empty());
    file.write_all(b"contents").unwrap();
    assert_eq!(&*MappedFile::open(TEST, file.path()).unwrap(), b"contents");
}
