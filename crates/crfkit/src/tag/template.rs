//! Feature templates in the language of CRF++, with a few additions.
//!
//! A line that starts with `U` gives each token one attribute: the line, with each `%x[row,column]` replaced by
//! that field of a nearby token. A line `B` asks for transitions. Added here are lines that start with `W`, which
//! are dropped where they reach outside the sentence, the lines `FIRST` and `LAST`, and other views of a field
//! than `%x`.

use std::fmt::Formatter;

use super::Attributes;
use crate::formats::{lines, read_text};
use crate::keys::{join, key};
use crate::{Error, Result, ensure};

/// The names and texts of the built-in templates.
pub const TEMPLATES: [(&str, &str); 4] = [
    ("chunking", include_str!("templates/chunking.txt")),
    ("chunking-rich", include_str!("templates/chunking-rich.txt")),
    ("pos", include_str!("templates/pos.txt")),
    ("entities", include_str!("templates/entities.txt")),
];
const MAX_RULES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
enum View {
    Plain,
    Lower,
    /// Each run of capitals, small letters, other letters or digits becomes one sign.
    Shape,
    Prefix(usize),
    Suffix(usize),
}

impl View {
    fn named(name: &str) -> Option<Self> {
        let length = |start: &str| name.strip_prefix(start)?.parse().ok().filter(|&length| length > 0);
        match name {
            "x" => Some(Self::Plain),
            "lower" => Some(Self::Lower),
            "shape" => Some(Self::Shape),
            _ => length("prefix").map(Self::Prefix).or_else(|| length("suffix").map(Self::Suffix)),
        }
    }

    fn of<'a>(self, field: &'a str, space: &'a mut String) -> &'a str {
        let part = match self {
            Self::Plain => return field,
            Self::Prefix(length) => {
                &field[..field.char_indices().nth(length).map_or(field.len(), |(at, _)| at)]
            }
            Self::Suffix(length) => {
                &field[field.char_indices().nth_back(length - 1).map_or(0, |(at, _)| at)..]
            }
            Self::Lower | Self::Shape => field,
        };
        space.clear();
        if self == Self::Shape {
            let sign = |c: char| match c {
                _ if c.is_uppercase() => 'A',
                _ if c.is_lowercase() => 'a',
                _ if c.is_numeric() => '0',
                _ if c.is_alphabetic() => 'x',
                _ => c,
            };
            part.chars()
                .map(sign)
                .for_each(|sign| space.extend(Some(sign).filter(|&sign| !space.ends_with(sign))));
        } else if part.is_ascii() {
            space.push_str(part);
            space.make_ascii_lowercase();
        } else {
            space.extend(part.chars().flat_map(char::to_lowercase));
        }
        space
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reach {
    Everywhere,
    Inside,
    First,
    Last,
}

#[derive(Clone, Debug)]
struct Rule {
    reach: Reach,
    /// The text before each macro, and after the last.
    pieces: Vec<String>,
    key: u64,
    /// Each macro's row, and its place among the template's views.
    macros: Vec<(isize, usize)>,
}

/// What attributes the tokens get from their columns.
#[derive(Clone, Debug)]
pub struct Template {
    text: String,
    /// Each column and view that a rule reads.
    views: Vec<(usize, View)>,
    rules: Vec<Rule>,
    pub(super) has_transitions: bool,
}

impl Template {
    /// One of the [built-in templates](TEMPLATES), or else the one in the file of this name.
    pub fn open(name: impl AsRef<std::path::Path>) -> Result<Self> {
        let name = name.as_ref();
        if let Some((_, text)) = TEMPLATES.iter().find(|(known, _)| name.as_os_str() == *known) {
            return Self::parse(text);
        }
        let names = TEMPLATES.map(|(name, _)| name).join(", ");
        ensure!(
            name.exists(),
            "{}: there is no such template file; the built-in ones are {names}",
            name.display()
        );
        Self::parse(&read_text(name)?.0).map_err(|error| error.at(name.display()))
    }

    /// Reads a template's text.
    pub fn parse(text: &str) -> Result<Self> {
        let mut template =
            Self { text: text.into(), views: Vec::new(), rules: Vec::new(), has_transitions: false };
        for (number, line) in lines(text).map(|(number, line)| (number, line.trim())) {
            template.add(line).map_err(|error| error.at(format_args!("line {number}")))?;
        }
        ensure!(!template.rules.is_empty(), "the template has no line that starts with U");
        Ok(template)
    }

    fn add(&mut self, line: &str) -> Result<()> {
        let reach = match line.chars().next().map(|first| first.to_ascii_uppercase()) {
            None | Some('#') => return Ok(()),
            Some('U') => Reach::Everywhere,
            Some('W') => Reach::Inside,
            Some('B') => {
                ensure!(!line.contains('%'), "transitions cannot depend on the tokens; use a plain B");
                self.has_transitions = true;
                return Ok(());
            }
            _ if line == "FIRST" => Reach::First,
            _ if line == "LAST" => Reach::Last,
            _ => return Err(Error::invalid("a line must start with U, W, B or #, or be FIRST or LAST")),
        };
        ensure!(self.rules.len() < MAX_RULES, "a template has at most {MAX_RULES} lines");
        let mut parts = line.strip_prefix("U ").or(line.strip_prefix("W ")).unwrap_or(line).split('%');
        let (mut pieces, mut macros) = (vec![parts.next().unwrap_or_default().to_owned()], Vec::new());
        for part in parts {
            let parse = || {
                let ((name, rest), number) =
                    (part.split_once('[')?, |text: &str| text.trim().parse::<i16>().ok());
                let ((row, column), piece) =
                    rest.split_once(']').and_then(|(at, piece)| Some((at.split_once(',')?, piece)))?;
                Some((number(row)?, (usize::try_from(number(column)?).ok()?, View::named(name)?), piece))
            };
            let (row, view, piece) = parse().ok_or_else(|| {
                Error::invalid(format!(
                    "%{part} is no macro like %x[-1,0]; the others are lower, shape, prefixN and suffixN"
                ))
            })?;
            self.views.extend(Some(view).filter(|view| !self.views.contains(view)));
            macros.extend(
                self.views.iter().position(|&other| other == view).map(|place| (isize::from(row), place)),
            );
            pieces.push(piece.into());
        }
        self.rules.push(Rule { reach, key: key(&pieces.join("%")), pieces, macros });
        Ok(())
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The number of columns that a token needs.
    pub fn num_columns(&self) -> usize {
        self.views.iter().map(|&(column, _)| column + 1).max().unwrap_or(0)
    }

    /// Describes a sentence, whose fields `field(token, column)` gives. `more` may add to each token.
    pub(super) fn describe<'a>(
        &self,
        length: usize,
        field: impl Fn(usize, usize) -> &'a str,
        attributes: &mut Attributes<'_>,
        mut more: impl FnMut(usize, &mut Attributes<'_>),
    ) {
        let (mut keys, mut space) = (Vec::with_capacity(length * self.views.len()), String::new());
        for token in 0..length {
            keys.extend(
                self.views.iter().map(|&(column, view)| key(view.of(field(token, column), &mut space))),
            );
        }
        // How far outside the sentence a position lies, as CRF++ counts it.
        let beyond = |at: isize| if at < 0 { at } else { at + 1 - length as isize };
        for token in 0..length {
            for rule in &self.rules {
                let (mut key, mut is_inside) = (rule.key, true);
                for &(row, view) in &rule.macros {
                    let at = token as isize + row;
                    is_inside &= (at as usize) < length;
                    key = join(
                        key,
                        if (at as usize) < length {
                            keys[at as usize * self.views.len() + view]
                        } else {
                            beyond(at) as u64
                        },
                    );
                }
                let name = |formatter: &mut Formatter<'_>| {
                    for (piece, &(row, view)) in rule.pieces.iter().zip(&rule.macros) {
                        let (at, (column, view)) = (token as isize + row, self.views[view]);
                        match (at as usize) < length {
                            true => write!(
                                formatter,
                                "{piece}{}",
                                view.of(field(at as usize, column), &mut String::new())
                            ),
                            false => write!(formatter, "{piece}_B{:+}", beyond(at)),
                        }?;
                    }
                    formatter.write_str(&rule.pieces[rule.macros.len()])
                };
                let applies = match rule.reach {
                    Reach::Everywhere => true,
                    Reach::Inside => is_inside,
                    Reach::First => token == 0,
                    Reach::Last => token + 1 == length,
                };
                if applies {
                    attributes.add_keyed(key, std::fmt::from_fn(name), 1.0);
                }
            }
            more(token, attributes);
            attributes.end_token();
        }
    }
}
