//! Native methods, and the references through which native code sees objects.

mod binding;
mod block;
mod call;
mod env;
mod globals;
mod locals;
mod reference;

pub use binding::{Binding, Crossing, SuppliedFn, libjava};
pub use block::{BLOCK_SIZE, SLOT_SIZE};
pub use call::{Parameter, SUBJECT, call_native, to_java, wait_at_safepoint};
pub use env::{Env, Host, JniState, Observer, functions, install, observer};
pub use globals::{GLOBALS, GlobalStock, WEAK_GLOBALS};
pub use locals::Locals;
pub use reference::{JObject, ReferenceKind};
