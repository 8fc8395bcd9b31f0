//! The protection domains on the stack, for `AccessController` on 17 and 21.

use crate::frames::java_frames;
use crate::jdk::lang;
use crate::jdk::stack::{AccessControlContext as rows, AccessController, ProtectionDomain};
use crate::{Handle, Ref, Thread, Throws};

/// The parameters of `AccessController.executePrivileged`, which keeps them alive for this walk.
const CONTEXT_LOCAL: usize = 1;
const CALLER_LOCAL: usize = 2;

/// The domains up to the innermost privileged action. Null if that and all above it are the system's own code.
pub fn access_control_context(t: &mut Thread) -> Throws<Option<Handle>> {
    let mut domains: Vec<Handle> = Vec::new();
    // `Some` in a privileged action, with the context that it was given.
    let mut privilege = None;
    for frame in java_frames(t) {
        let mut class = Some(frame.method.holder().mirror(t));
        if AccessController::CLASS.is(frame.method.holder()) && frame.method.name() == b"executePrivileged" {
            let [context, caller] = [CONTEXT_LOCAL, CALLER_LOCAL].map(|it| frame.local(t, it));
            (privilege, class) = (Some(context.map(|context| context.root(t))), caller);
        }
        let domain = class.and_then(|class| class.read_ref(&lang::Class::protectionDomain));
        let is_new = |domain: &Ref<'_>| domains.iter().all(|known| known.get(t) != *domain);
        domains.extend(domain.filter(is_new).map(|domain| domain.root(t)));
        if privilege.is_some() {
            break;
        }
    }
    if domains.is_empty() && matches!(privilege, Some(None)) {
        return Ok(None);
    }
    let context = rows::CLASS.allocate(t)?;
    if !domains.is_empty() {
        let component = ProtectionDomain::CLASS.load(t)?;
        let domains = t.new_array_of(component, domains)?;
        context.store(t, &rows::context, Some(&domains));
    }
    context.get(t).write(&rows::isPrivileged, privilege.is_some());
    context.get(t).write(&rows::isAuthorized, true);
    context.store(t, &rows::privilegedContext, privilege.flatten().as_ref());
    Ok(Some(context))
}
