//! The few flags that tools may change while the VM runs. HotSpot calls them manageable.

use parking_lot::Mutex;

use super::listing::Origin;
use super::table::{FLAGS, Options};
use super::value::Value;

/// A value, and who has changed it since the start.
#[derive(Default)]
pub struct Live<T>(Mutex<(T, Option<Origin>)>);

impl<T: Clone> Live<T> {
    pub fn get(&self) -> T {
        self.0.lock().0.clone()
    }
}

pub(super) trait Changeable {
    fn change(&self, text: &str, origin: Origin) -> Option<()>;
    fn changed_by(&self) -> Option<Origin>;
}

impl<T: Value> Changeable for Live<T> {
    fn change(&self, text: &str, origin: Origin) -> Option<()> {
        let (value, changed_by) = &mut *self.0.lock();
        value.assign(text).map(|()| *changed_by = Some(origin))
    }

    fn changed_by(&self) -> Option<Origin> {
        self.0.lock().1
    }
}

impl<T: Value> Value for Live<T> {
    fn kind(&self) -> &'static str {
        self.0.lock().0.kind()
    }

    fn expected(&self) -> &'static str {
        self.0.lock().0.expected()
    }

    fn assign(&mut self, text: &str) -> Option<()> {
        self.0.get_mut().0.assign(text)
    }

    fn text(&self) -> String {
        self.0.lock().0.text()
    }

    fn changeable(&self) -> Option<&dyn Changeable> {
        Some(self)
    }
}

impl Options {
    /// Changes a flag of the running VM, or says why not. A switch also takes `1` and `0`.
    pub fn change(&self, name: &str, text: &str, origin: Origin) -> Result<(), String> {
        let kind = self.flag(name).ok_or_else(|| format!("no such flag '{name}'"))?.kind;
        let value = FLAGS.iter().find(|flag| flag.name == name).and_then(|flag| (flag.read)(self).changeable());
        let value = value.ok_or_else(|| format!("flag '{name}' cannot be changed while the VM runs"))?;
        let text = match (kind, text) {
            ("bool", "1") => "true",
            ("bool", "0") => "false",
            _ => text,
        };
        value.change(text, origin).ok_or_else(|| format!("flag '{name}' takes a {kind}, not '{text}'"))
    }
}
