//! From the text of options to [`Options`].

use super::error::{OptionError, nearest};
use super::hotspot::{self, Form};
use super::listing::Origin;
use super::sources::Argument;
use super::standard::Action::{Ignore, Means, NumberedProperty, Property, Run, Set, Size};
use super::standard::STANDARD;
use super::table::{FLAGS, Options};
use super::value::parse_size;

pub(super) type Outcome = Result<(), OptionError>;

/// Properties that the launcher adds, which are not among the VM's input arguments.
const LAUNCHER_PROPERTIES: [&str; 3] = ["-Djava.class.path=", "-Dsun.java.command=", "-Dsun.java.launcher"];

pub(super) struct Parser {
    pub options: Options,
    /// Of the option in hand.
    origin: Origin,
}

impl Parser {
    pub fn parse(arguments: &[Argument], ignore_unrecognized: bool) -> Result<Options, OptionError> {
        // This flag also covers the options before it.
        let lenient = arguments.iter().rev().find_map(|argument| match argument.text.as_str() {
            "-XX:+IgnoreUnrecognizedVMOptions" => Some(true),
            "-XX:-IgnoreUnrecognizedVMOptions" => Some(false),
            _ => None,
        });
        let mut parser = Self { options: Options::default(), origin: Origin::Default };
        for Argument { text, origin } in arguments {
            parser.origin = *origin;
            // The JNI specification lets a host have only the non-standard options skipped.
            let may_skip =
                lenient == Some(true) || ignore_unrecognized && (text.starts_with("-X") || text.starts_with('_'));
            match parser.option(text) {
                Err(OptionError::Unknown { .. } | OptionError::UnknownFlag { .. }) if may_skip => {}
                outcome => outcome?,
            }
            if !LAUNCHER_PROPERTIES.iter().any(|start| text.starts_with(start)) {
                parser.options.arguments.push(text.clone());
            }
        }
        parser.options.settle()
    }

    fn option(&mut self, option: &str) -> Outcome {
        if let Some(service) = hotspot::missing_service(option) {
            return Err(OptionError::MissingService { option: option.to_owned(), service });
        }
        let found = STANDARD.iter().find_map(|(pattern, action)| match pattern.strip_suffix('*') {
            Some(start) => Some((action, option.strip_prefix(start)?)),
            None => (*pattern == option).then_some((action, "")),
        });
        let Some((action, rest)) = found else {
            let name = option.split_inclusive('=').next().unwrap_or(option);
            let known = STANDARD.iter().map(|(pattern, _)| pattern.trim_end_matches('*'));
            return Err(OptionError::Unknown { option: option.to_owned(), nearest: nearest(name, known) });
        };
        match action {
            Means(others) => others.iter().try_for_each(|other| self.option(&other.replace("{}", rest)))?,
            Size(what, flags) => {
                let size = parse_size(rest).ok_or_else(|| OptionError::invalid(what, option))?;
                flags.iter().try_for_each(|flag| self.flag(&format!("{flag}={size}")))?;
            }
            Property(key) => self.options.properties.set(*key, rest),
            NumberedProperty(family) => self.options.properties.add_numbered(family, rest),
            Run(run) => run(self, rest)?,
            Set(set) => set(&mut self.options),
            Ignore => {}
        }
        Ok(())
    }

    /// Takes what follows `-XX:`.
    pub fn flag(&mut self, flag: &str) -> Outcome {
        if let Some(meaning) = hotspot::synonym(flag) {
            return self.option(meaning);
        }
        let (name, text, is_switch) = match (flag.split_at_checked(1), flag.split_once('=')) {
            (Some(("+", name)), _) => (name, "true", true),
            (Some(("-", name)), _) => (name, "false", true),
            (_, Some((name, text))) => (name, text, false),
            _ => (flag, "", false),
        };
        let malformed = |expected| OptionError::MalformedFlag { flag: flag.to_owned(), expected };
        let check_switch = |wanted: bool| match (wanted, is_switch) {
            (true, false) => Err(malformed("+ or - before the name")),
            (false, true) => Err(malformed("= and a value after the name")),
            _ => Ok(()),
        };
        if let Some(ours) = FLAGS.iter().find(|ours| ours.name == name) {
            let value = (ours.write)(&mut self.options);
            check_switch(value.kind() == "bool")?;
            value.assign(text).ok_or_else(|| malformed(value.expected()))?;
        } else if let Some(form) = hotspot::form_of(name) {
            check_switch(form == Form::Boolean)?;
            if form == Form::Number && text.parse::<f64>().is_err() && parse_size(text).is_none() {
                return Err(malformed("a number"));
            }
        } else {
            let known = FLAGS.iter().map(|ours| ours.name).chain(hotspot::accepted().map(|(name, _)| name));
            let flag = flag.trim_start_matches(['+', '-']).to_owned();
            return Err(OptionError::UnknownFlag { flag, nearest: nearest(name, known) });
        }
        self.options.given.push((name.to_owned(), text.to_owned(), self.origin));
        Ok(())
    }
}
