//! Reading, writing and evicting items.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::ops::{Deref, Range};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fmt};

use cortado_platform::{Bytes, files};
use xxhash_rust::xxh3::Xxh3Default;

use crate::{Key, content_hash};

pub const DEFAULT_LIMIT: Bytes = Bytes::mib(512);
/// A hit renews an item's place in the order of eviction, but no more often than this.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
/// A large item is read in pieces that are still in the processor's cache when their checksum is taken.
const PIECE: Bytes = Bytes::kib(256);
const PRIVATE_FOLDER: u32 = 0o700;
/// The mark of a folder that users share, such as `/tmp`.
const STICKY: u32 = 0o1000;
const WRITABLE_BY_OTHERS: u32 = 0o022;

pub struct Store {
    folder: PathBuf,
    limit: Bytes,
    /// Whose files are trusted.
    user: u32,
}

/// The contents of an item, aligned as the allocator aligns.
pub struct Item(Vec<u8>);

/// An item whose contents are still in their file, and not checked yet.
pub struct Unread {
    file: File,
    key: Key,
    size: usize,
}

pub struct Listing {
    pub kind: String,
    pub path: PathBuf,
    pub size: Bytes,
    pub last_used: SystemTime,
}

#[derive(Debug)]
pub enum Miss {
    Absent,
    /// Another user owns the file or may write it.
    NotPrivate,
    Damaged,
    Unreadable(io::Error),
}

#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Header {
    key: u128,
    checksum: u128,
}

/// Cortado's folder in the user's XDG cache folder.
pub fn cache_home() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("cortado"))
}

/// Fails if root would make `folder` in a home that is missing or another user's, as under `sudo -E`. That user could
/// not use their own `.cache` any more.
pub fn check_home(folder: &Path) -> io::Result<()> {
    const ROOT: u32 = 0;
    /// The folder, `.cache` and the home.
    const LEVELS: usize = 3;
    let owner = || folder.ancestors().take(LEVELS).find_map(|it| it.metadata().ok()).map(|it| it.uid());
    let is_allowed = files::effective_user() != ROOT || owner() == Some(ROOT);
    is_allowed.then_some(()).ok_or_else(|| io::Error::other("the home folder is missing, or another user's"))
}

impl Store {
    pub fn new(folder: PathBuf, limit: Bytes) -> Store {
        Store { folder, limit, user: files::effective_user() }
    }

    /// The store in `CORTADO_CACHE_DIR`, or else in the user's cache folder.
    pub fn of_user(limit: Bytes) -> Option<Store> {
        let chosen = env::var_os("CORTADO_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        // The process may have another working folder by the time it writes.
        Some(Store::new(std::path::absolute(chosen.or_else(cache_home)?).ok()?, limit))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn open(&self, key: Key) -> Result<Unread, Miss> {
        let (file, status) = files::open_regular(&self.folder.join(key.to_string()))?;
        if status.uid() != self.user || status.mode() & WRITABLE_BY_OTHERS != 0 {
            return Err(Miss::NotPrivate);
        }
        let size = Some(status.len() as usize).filter(|&size| size <= self.limit.get());
        let size = size.and_then(|size| size.checked_sub(size_of::<Header>())).ok_or(Miss::Damaged)?;
        if status.modified()?.elapsed().is_ok_and(|age| age > RENEWAL_INTERVAL) {
            // A read-only store still serves.
            let _ = file.set_modified(SystemTime::now());
        }
        Ok(Unread { file, key, size })
    }

    pub fn read(&self, key: Key) -> Result<Item, Miss> {
        let unread = self.open(key)?;
        let mut contents = vec![0; unread.size];
        unread.read_into(&mut contents).map(|()| Item(contents))
    }

    /// Makes the folder, and fails if it cannot be written. One that holds other files keeps its mode.
    pub fn prepare(&self) -> io::Result<()> {
        cache_home().filter(|default| *default == self.folder).map_or(Ok(()), |default| check_home(&default))?;
        DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(&self.folder)?;
        files::check_writable(&self.folder)?;
        let status = self.folder.metadata()?;
        let is_ours_to_close = status.uid() == self.user && status.mode() & STICKY == 0;
        if is_ours_to_close && fs::read_dir(&self.folder)?.next().is_none() {
            fs::set_permissions(&self.folder, Permissions::from_mode(PRIVATE_FOLDER))?;
        }
        Ok(())
    }

    /// Replaces the item, and evicts others until the store is within its limit. The store must be prepared.
    pub fn write(&self, key: Key, contents: &[u8]) -> io::Result<()> {
        let size = Bytes::new(size_of::<Header>() + contents.len());
        if size > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.evict_down_to(self.limit - size)?;
        // If the process is killed, what is left has the name of an item and is evicted like one.
        let mut file = tempfile::Builder::new().prefix(&key.to_string()).tempfile_in(&self.folder)?;
        file.write_all(bytemuck::bytes_of(&Header { key: key.digest, checksum: content_hash(contents) }))?;
        file.write_all(contents)?;
        file.persist(self.folder.join(key.to_string()))?;
        Ok(())
    }

    /// All items, the least recently used first.
    pub fn list(&self) -> io::Result<Vec<Listing>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let describe = |entry: fs::DirEntry| {
            let kind = Key::kind_of(entry.file_name().to_str()?)?.to_owned();
            let status = entry.metadata().ok()?;
            let size = Bytes::new(status.len() as usize);
            Some(Listing { kind, path: entry.path(), size, last_used: status.modified().ok()? })
        };
        let mut items: Vec<_> = entries.flatten().filter_map(describe).collect();
        items.sort_by_key(|item| item.last_used);
        Ok(items)
    }

    pub fn clear(&self) -> io::Result<()> {
        self.list()?.iter().try_for_each(remove)
    }

    fn evict_down_to(&self, target: Bytes) -> io::Result<()> {
        let items = self.list()?;
        let mut total: Bytes = items.iter().map(|item| item.size).sum();
        for item in &items {
            if total <= target {
                break;
            }
            remove(item)?;
            total -= item.size;
        }
        Ok(())
    }
}

impl Unread {
    pub fn size(&self) -> usize {
        self.size
    }

    /// The first bytes, which may be damaged.
    pub fn peek<const N: usize>(&self) -> Result<[u8; N], Miss> {
        let mut bytes = [0; N];
        self.file.read_exact_at(&mut bytes, size_of::<Header>() as u64)?;
        Ok(bytes)
    }

    /// Some of the bytes, for an item that has its own checksums: they may be damaged. They are those of the item
    /// that was opened, even if that has been replaced since.
    pub fn read_part(&self, part: Range<usize>) -> Result<Vec<u8>, Miss> {
        let mut bytes = vec![0; Some(part.len()).filter(|_| part.end <= self.size).ok_or(Miss::Damaged)?];
        self.file.read_exact_at(&mut bytes, (size_of::<Header>() + part.start) as u64)?;
        Ok(bytes)
    }

    /// Fills `contents`, which has the item's size. The file is not mapped, so nobody can change what was checked.
    pub fn read_into(&self, contents: &mut [u8]) -> Result<(), Miss> {
        let (mut header, mut checksum) = ([0; size_of::<Header>()], Xxh3Default::new());
        self.file.read_exact_at(&mut header, 0)?;
        for (piece, offset) in contents.chunks_mut(PIECE.get()).zip((header.len() as u64..).step_by(PIECE.get())) {
            self.file.read_exact_at(piece, offset)?;
            checksum.update(piece);
        }
        let expected = Header { key: self.key.digest, checksum: checksum.digest128() };
        if header == bytemuck::bytes_of(&expected) { Ok(()) } else { Err(Miss::Damaged) }
    }
}

fn remove(item: &Listing) -> io::Result<()> {
    // Another process may have been faster.
    fs::remove_file(&item.path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Deref for Item {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Miss {
        match error.kind() {
            io::ErrorKind::NotFound => Miss::Absent,
            io::ErrorKind::UnexpectedEof => Miss::Damaged,
            _ => Miss::Unreadable(error),
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Miss::Absent => f.write_str("nothing is stored for this build, JDK and options"),
            Miss::NotPrivate => f.write_str("another user owns the file or may write it"),
            Miss::Damaged => f.write_str("the file is damaged"),
            Miss::Unreadable(error) => write!(f, "the file cannot be read: {error}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only root could give a file away, so the reader changes instead.
    #[test]
    fn what_another_user_owns_is_neither_read_nor_closed() {
        let folder = tempfile::tempdir().unwrap();
        let (owner, key) = (Store::new(folder.path().into(), DEFAULT_LIMIT), Key::new("test", 1));
        let stranger = Store { user: owner.user + 1, ..Store::new(folder.path().into(), DEFAULT_LIMIT) };

        fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
        stranger.prepare().unwrap();
        assert_eq!(folder.path().metadata().unwrap().mode() & 0o777, 0o755);

        owner.write(key, b"code").unwrap();
        assert_eq!(&*owner.read(key).unwrap(), b"code");
        assert!(matches!(stranger.read(key), Err(Miss::NotPrivate)));
    }
}
