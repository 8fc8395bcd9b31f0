//! Which classes have their `assert` statements enabled.

/// `-ea:NAME` or `-da:NAME`. The name has dots; the unnamed package's is empty.
#[derive(Debug, PartialEq, Eq)]
pub struct AssertionRule {
    pub name: String,
    pub enabled: bool,
}

/// The assertion options, with rules in the order given.
#[derive(Debug, Default)]
pub struct Assertions {
    pub user_default: bool,
    pub system_default: bool,
    pub classes: Vec<AssertionRule>,
    pub packages: Vec<AssertionRule>,
}

impl Assertions {
    /// Takes what follows `-ea` or `-da`: nothing, `:CLASS` or `:PACKAGE...`.
    pub(super) fn add(&mut self, target: &str, enabled: bool) {
        let target = target.strip_prefix(':').unwrap_or(target);
        match target.strip_suffix("...") {
            Some(package) => self.packages.push(AssertionRule { name: package.replace('/', "."), enabled }),
            None if target.is_empty() => self.user_default = enabled,
            None => self.classes.push(AssertionRule { name: target.replace('/', "."), enabled }),
        }
    }

    /// Whether the class with this internal name (`a/b/C`) checks its assertions. The most specific rule wins.
    pub fn enabled(&self, class_name: &[u8], is_boot_class: bool) -> bool {
        let default = if is_boot_class { self.system_default } else { self.user_default };
        if self.classes.is_empty() && self.packages.is_empty() {
            return default;
        }
        let last = |rules: &[AssertionRule], name: &str| rules.iter().rfind(|r| r.name == name).map(|r| r.enabled);
        let name = String::from_utf8_lossy(class_name).replace('/', ".");
        let mut packages = name.rmatch_indices('.').map(|(end, _)| &name[..end]);
        last(&self.classes, &name)
            .or_else(|| match name.contains('.') {
                true => packages.find_map(|package| last(&self.packages, package)),
                false => last(&self.packages, ""),
            })
            .unwrap_or(default)
    }
}
