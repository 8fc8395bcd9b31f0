//! Calling an agent's C functions: its entry points, callbacks and threads.
//!
//! All their arguments are words, and a C function ignores those that it has no parameter for. So one signature serves.

const MOST_ARGUMENTS: usize = 10;

type Signature = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> i32;

/// In an `Option`, it is laid out as a C pointer to a function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(Signature);

impl Function {
    /// `None` for null.
    pub fn at(address: usize) -> Option<Function> {
        // SAFETY: any address but null is a valid pointer to a function, until it is called.
        unsafe { std::mem::transmute::<usize, Option<Signature>>(address) }.map(Function)
    }

    /// The result means nothing if the function has none.
    ///
    /// # Safety
    /// There is a function, and these are its arguments.
    pub unsafe fn call(self, arguments: impl IntoIterator<Item = u64>) -> i32 {
        let mut words = [0; MOST_ARGUMENTS];
        words.iter_mut().zip(arguments).for_each(|(word, argument)| *word = argument);
        let [a, b, c, d, e, f, g, h, i, j] = words;
        // SAFETY: the caller's promise.
        unsafe { (self.0)(a, b, c, d, e, f, g, h, i, j) }
    }
}
