//! Four-byte pointers to metadata.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// A `&'static T` that lies below 2 GiB. It compares and hashes by address.
#[repr(transparent)]
pub struct Low<T: 'static>(NonZeroU32, PhantomData<&'static T>);

impl<T> Low<T> {
    #[inline]
    pub fn new(target: &'static T) -> Low<T> {
        let address = u32::try_from(std::ptr::from_ref(target) as usize).ok().and_then(NonZeroU32::new);
        Low(address.expect("metadata lies in an arena"), PhantomData)
    }

    /// # Safety
    /// As for [`Low::target`], by the time that the pointer is followed.
    #[inline]
    pub(crate) unsafe fn from_address(address: u32) -> Option<Low<T>> {
        NonZeroU32::new(address).map(|address| Low(address, PhantomData))
    }

    /// What `address` points to, unless it is 0.
    ///
    /// # Safety
    /// `address` is 0, or came from [`Low::address`] for a `T` that is still loaded.
    #[inline]
    pub unsafe fn target(address: u32) -> Option<&'static T> {
        // SAFETY: the caller's promise.
        unsafe { Low::from_address(address) }.map(Low::get)
    }

    /// The same for an address that is not 0.
    ///
    /// # Safety
    /// As for [`Low::target`].
    #[inline]
    pub unsafe fn expect_target(address: u32) -> &'static T {
        // SAFETY: the caller's promise.
        unsafe { Low::target(address) }.expect("no metadata is at address 0")
    }

    #[inline]
    pub fn address(self) -> u32 {
        self.0.get()
    }

    /// For changing a target that is not shared yet.
    pub fn as_ptr(self) -> *mut T {
        self.0.get() as usize as *mut T
    }

    #[inline]
    pub fn get(self) -> &'static T {
        // SAFETY: the address came from a `&'static T`.
        unsafe { &*(self.0.get() as usize as *const T) }
    }
}

impl<T> Deref for Low<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get()
    }
}

impl<T> Clone for Low<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Low<T> {}

impl<T> PartialEq for Low<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Low<T> {}

impl<T> std::hash::Hash for Low<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// A shared, optional [`Low`]. Storing publishes the target.
#[repr(transparent)]
pub struct AtomicLow<T: 'static>(AtomicU32, PhantomData<&'static T>);

// SAFETY: zero is the empty pointer.
unsafe impl<T> bytemuck::Zeroable for AtomicLow<T> {}

impl<T> AtomicLow<T> {
    pub const fn empty() -> AtomicLow<T> {
        AtomicLow(AtomicU32::new(0), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        Self::target(self.0.load(Acquire))
    }

    #[inline]
    pub fn set(&self, target: Option<&'static T>) {
        self.0.store(target.map_or(0, |target| Low::new(target).address()), Release);
    }

    /// Stores `target` unless another thread came first, and returns the winner.
    pub fn set_once(&self, target: &'static T) -> &'static T {
        let earlier = self.0.compare_exchange(0, Low::new(target).address(), AcqRel, Acquire).err();
        earlier.and_then(Self::target).unwrap_or(target)
    }

    #[inline]
    fn target(address: u32) -> Option<&'static T> {
        // SAFETY: only addresses of a `Low<T>` are stored.
        unsafe { Low::target(address) }
    }
}

impl<T> Default for AtomicLow<T> {
    fn default() -> Self {
        Self::empty()
    }
}
