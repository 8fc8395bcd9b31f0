//! Method handles, `invokedynamic` and dynamic constants.
//!
//! The class library does the work: it spins a method for each shape of call, and the VM only resolves members for it
//! and asks it to link sites. Linking gives an [`Adapter`], which the site then calls like any static method.

mod call_site;
mod constants;
mod direct;
mod forwarder;
mod member_name;

pub use call_site::{Adapter, link_call_site, link_polymorphic, set_call_site_target};
pub use constants::load_constant;
pub use member_name::{
    MemberFlags, describe_method, dispatch_index, expand_member, init_member, member_field, member_method,
    resolve_member, target_method,
};
pub(crate) use member_name::{fill_name_and_type, new_resolved_method_name, resolved_method};
