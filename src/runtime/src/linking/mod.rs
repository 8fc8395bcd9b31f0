//! Resolving symbolic references, checking access, and selecting methods (JVMS 5.4).

mod access;
mod call;
mod constraints;
mod finals;
mod members;
mod old_verifier;
mod plan;
mod pool;
mod select;
mod verify;

pub use access::{ClassAccess, can_access_member, check_class_access, class_access};
pub use call::{Call, Dispatch, Invoke, link_call};
pub(crate) use constraints::{Use, constrain_overrides, constrain_use, is_agreed};
pub(crate) use members::check_class_kind;
pub use members::{FieldAccess, check_field_use, find_field, find_method, resolve_field, resolve_method};
pub(crate) use old_verifier::OldVerification;
pub use old_verifier::{lend_to_verifier, load_for_verifier};
pub use plan::Plan;
pub(crate) use plan::{Conditions, Operand, PlannedLink, Planner};
pub use pool::ConstantPool;
pub use select::Selector;
pub(crate) use verify::{verify, verify_replacement};
