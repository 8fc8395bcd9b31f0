//! Letting agents change the bytes of a class before it is defined, or defined again.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use cortado_classfile::descriptor::package_of;
use parking_lot::Mutex;

use super::Loader;
use crate::jdk::agents::Modules;
use crate::{ClassRef, Handle, Thread, Throws};

/// The class whose bytes an agent is shown.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub loader: &'static Loader,
    pub name: Option<&'a [u8]>,
    pub protection_domain: Option<&'a Handle>,
    /// The class, if it exists already.
    pub redefined: Option<ClassRef>,
}

/// The agents that transform once have their turn before those that can be asked to do it again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    Once,
    Repeatable,
}

/// Shows the bytes to the agents of one round. `None` if they leave them as they are.
pub type Transformer = fn(&mut Thread, Subject<'_>, Round, &[u8]) -> Option<Vec<u8>>;

static TRANSFORMER: OnceLock<Transformer> = OnceLock::new();

/// Where the repeatable round starts from, by the address of the class, unless that is the class's own file.
static STARTING_POINTS: Mutex<BTreeMap<u32, Arc<[u8]>>> = Mutex::new(BTreeMap::new());

pub fn set_transformer(transformer: Transformer) {
    TRANSFORMER.get_or_init(|| transformer);
}

/// Bytes that have been through both rounds.
pub(crate) struct Transformed {
    pub bytes: Cow<'static, [u8]>,
    /// What the repeatable round was given, if it has changed that.
    pub starting_point: Option<Arc<[u8]>>,
}

impl Transformed {
    pub fn unchanged(bytes: Cow<'static, [u8]>) -> Transformed {
        Transformed { bytes, starting_point: None }
    }

    /// Runs the rounds from `first` on.
    pub fn new(t: &mut Thread, subject: Subject<'_>, first: Round, bytes: Cow<'static, [u8]>) -> Throws<Transformed> {
        let Some(transform) = TRANSFORMER.get() else { return Ok(Transformed::unchanged(bytes)) };
        let once = if first == Round::Once { transform(t, subject, Round::Once, &bytes) } else { None };
        let again = transform(t, subject, Round::Repeatable, once.as_deref().unwrap_or(&bytes));
        if once.is_some() || again.is_some() {
            let_module_read_agents(t, subject)?;
        }
        let middle = once.map_or(bytes, Cow::Owned);
        Ok(match again {
            Some(last) => Transformed { bytes: last.into(), starting_point: Some(Arc::from(&*middle)) },
            None => Transformed::unchanged(middle),
        })
    }
}

/// The code that an agent adds calls the agent's own classes, which are in unnamed modules.
fn let_module_read_agents(t: &mut Thread, subject: Subject<'_>) -> Throws<()> {
    let module = subject.name.and_then(|name| subject.loader.package(package_of(name))).map(|it| it.module);
    // Once is enough, and the call loads classes that would lead here again.
    let Some(module) = module
        .filter(|it| it.name.is_some() && !it.is_transformed.swap(true, Relaxed))
        .and_then(|it| Some(it.object(t)?.root(t)))
    else {
        return Ok(());
    };
    Modules::transformedByAgent.call(t, &[(&module).into()]).map(drop)
}

pub(crate) fn starting_point(class: ClassRef) -> Vec<u8> {
    let recorded = STARTING_POINTS.lock().get(&class.address()).map(|bytes| bytes.to_vec());
    recorded.unwrap_or_else(|| class.file().map_or(Vec::new(), |file| file.bytes().to_vec()))
}

pub(crate) fn set_starting_point(class: ClassRef, bytes: Arc<[u8]>) {
    let address = class.address();
    if STARTING_POINTS.lock().insert(address, bytes).is_none() {
        // No later class at the same address may find the entry.
        class.domain.on_unload(move || _ = STARTING_POINTS.lock().remove(&address));
    }
}
