//! Reading, writing and evicting items.

use std::fs::{self, DirBuilder};
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fmt};

use cortado_platform::{Bytes, files};

use crate::{Key, content_hash};

pub const DEFAULT_LIMIT: Bytes = Bytes::mib(256);
/// A hit renews an item's place in the order of eviction, but no more often than this.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3600);
const PRIVATE_FOLDER: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;

pub struct Store {
    folder: PathBuf,
    limit: Bytes,
}

/// The contents of an item, aligned as the allocator aligns.
pub struct Item(Vec<u8>);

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

impl Header {
    fn of(key: Key, contents: &[u8]) -> Header {
        Header { key: key.digest, checksum: content_hash(contents) }
    }
}

/// Cortado's folder in the user's XDG cache folder.
pub fn cache_home() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("cortado"))
}

impl Store {
    /// The folder is made by the first write.
    pub fn new(folder: PathBuf, limit: Bytes) -> Store {
        Store { folder, limit }
    }

    /// The store in `CORTADO_CACHE_DIR`, or else in the user's cache folder.
    pub fn of_user(limit: Bytes) -> Option<Store> {
        let chosen = env::var_os("CORTADO_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Some(Store::new(chosen.or_else(cache_home)?, limit))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The file is read and not mapped, so that nobody can change it after it was checked.
    pub fn read(&self, key: Key) -> Result<Item, Miss> {
        let mut file = files::open_regular(&self.folder.join(key.to_string()))?;
        let status = file.metadata()?;
        if status.uid() != files::effective_user() || status.mode() & WRITABLE_BY_OTHERS != 0 {
            return Err(Miss::NotPrivate);
        }
        if status.len() > self.limit.get() as u64 {
            return Err(Miss::Damaged);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let (header, contents) = bytes.split_at_checked(size_of::<Header>()).ok_or(Miss::Damaged)?;
        if header != bytemuck::bytes_of(&Header::of(key, contents)) {
            return Err(Miss::Damaged);
        }
        if status.modified()?.elapsed().is_ok_and(|age| age > RENEWAL_INTERVAL) {
            // A read-only store still serves.
            let _ = file.set_modified(SystemTime::now());
        }
        Ok(Item(bytes))
    }

    /// Replaces the item, and evicts others until the store is within its limit.
    pub fn write(&self, key: Key, contents: &[u8]) -> io::Result<()> {
        let size = Bytes::new(size_of::<Header>() + contents.len());
        if size > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(&self.folder)?;
        self.evict_down_to(self.limit - size)?;
        // If the process is killed, what is left has the name of an item and is evicted like one.
        let mut file = tempfile::Builder::new().prefix(&key.to_string()).tempfile_in(&self.folder)?;
        file.write_all(bytemuck::bytes_of(&Header::of(key, contents)))?;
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

fn remove(item: &Listing) -> io::Result<()> {
    // Another process may have been faster.
    fs::remove_file(&item.path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Deref for Item {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[size_of::<Header>()..]
    }
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Miss {
        if error.kind() == io::ErrorKind::NotFound { Miss::Absent } else { Miss::Unreadable(error) }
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
