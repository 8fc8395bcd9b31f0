use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::{Duration, SystemTime};

use cortado_cache::{DEFAULT_LIMIT, Key, Miss, Store};
use cortado_platform::Bytes;
use tempfile::TempDir;

fn store(limit: Bytes) -> (TempDir, Store) {
    let root = TempDir::new().unwrap();
    let store = Store::new(root.path().join("a folder/née"), limit);
    store.prepare().unwrap();
    (root, store)
}

fn key(number: u32) -> Key {
    Key::new("test", number)
}

#[test]
fn an_item_is_found_under_its_key_alone_and_is_private() {
    let (_root, store) = store(DEFAULT_LIMIT);
    assert!(matches!(store.read(key(1)), Err(Miss::Absent)));
    store.write(key(1), b"one").unwrap();
    assert_eq!(&*store.read(key(1)).unwrap(), b"one");
    assert!(matches!(store.read(key(2)), Err(Miss::Absent)));

    let path = store.list().unwrap().remove(0).path;
    assert_eq!(fs::metadata(store.folder()).unwrap().mode() & 0o777, 0o700);
    assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);
    fs::copy(&path, store.folder().join(key(2).to_string())).unwrap();
    assert!(matches!(store.read(key(2)), Err(Miss::Damaged)));
    fs::set_permissions(&path, Permissions::from_mode(0o620)).unwrap();
    assert!(matches!(store.read(key(1)), Err(Miss::NotPrivate)));
}

#[test]
fn any_damage_is_a_miss() {
    let (_root, store) = store(DEFAULT_LIMIT);
    store.write(key(1), &[7; 500]).unwrap();
    let path = store.list().unwrap().remove(0).path;
    let (whole, mut random) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(3));
    for round in 0..300 {
        let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
        match round % 2 {
            0 => bytes.truncate(at),
            _ => bytes[at] ^= random.u8(1..),
        }
        fs::write(&path, bytes).unwrap();
        assert!(matches!(store.read(key(1)), Err(Miss::Damaged)));
    }
}

#[test]
fn the_least_recently_used_go_first_and_other_files_stay() {
    let (_root, store) = store(Bytes::kib(4));
    for number in 0..3 {
        store.write(key(number), &[0; 1200]).unwrap();
        let file = File::open(store.folder().join(key(number).to_string())).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(u64::from(9 - number) * 86_400)).unwrap();
    }
    let notes = store.folder().join("my-notes.txt");
    fs::write(&notes, [0; 9000]).unwrap();
    store.read(key(0)).unwrap();
    store.write(key(3), &[0; 1200]).unwrap();
    assert_eq!([0, 1, 2, 3].map(|number| store.read(key(number)).is_ok()), [true, false, true, true]);
    assert!(store.write(key(4), &[0; 5000]).is_err());

    store.clear().unwrap();
    assert!(store.list().unwrap().is_empty() && notes.exists());
}

#[test]
fn readers_see_whole_items_while_writers_race() {
    let (_root, store) = store(DEFAULT_LIMIT);
    store.write(key(1), &[0; 20_000]).unwrap();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let store = &store;
            scope.spawn(move || {
                for _ in 0..20 {
                    store.write(key(1), &[writer; 20_000]).unwrap();
                    let item = store.read(key(1)).unwrap();
                    assert!(item.len() == 20_000 && item.iter().all(|&byte| byte == item[0]));
                }
            });
        }
    });
    assert_eq!(store.list().unwrap().len(), 1);
}
