//! Where in its `foreach` lists a check runs. Pointers are worked out only for a violation.

use std::ops::Range;

use stile_jmespath::{Error, Value};
use stile_values::{Kind, pointer};

use super::check::Loop;
use crate::variables::Variables;

#[derive(Clone, Copy, Default)]
pub struct Position<'p, 'a> {
    pub depth: usize,
    /// The innermost element, and the position of its list.
    innermost: Option<(&'p Element<'p, 'a>, &'p Position<'p, 'a>)>,
    /// What patterns are compared with in place of the object.
    pub subject: Option<&'p Element<'p, 'a>>,
}

pub struct Element<'p, 'a> {
    pub value: Value<'a>,
    pub index: usize,
    pub list: &'p Value<'a>,
    /// Which of the evaluation's reads made the list.
    pub list_reads: Range<usize>,
}

impl Element<'_, '_> {
    /// Where it is in the object, if it was taken from there as it is.
    pub fn place(&self, variables: &Variables<'_>) -> Option<String> {
        let list = variables.request.place_of(self.list).filter(|_| self.list.kind() == Kind::List);
        list.map(|list| format!("{list}/{}", self.index)).or_else(|| variables.request.place_of(&self.value))
    }
}

impl<'p, 'a> Position<'p, 'a> {
    pub fn inside(&'p self, each: &Loop, element: &'p Element<'p, 'a>) -> Result<Self, Error> {
        let is_map = element.value.kind() == Kind::Map;
        let subject = match each.element_scope.unwrap_or(is_map) {
            true if !is_map => {
                return Err(each.list.blame("elementScope: true needs elements that are maps".to_owned()));
            }
            // To Kyverno an empty element is none, so the pattern is for the object.
            true => element.value.entries().next().map(|_| element),
            false => self.subject,
        };
        Ok(Self { depth: self.depth + 1, innermost: Some((element, self)), subject })
    }

    /// That of the innermost element that can be found in the object. None outside any list.
    pub fn place(&self, variables: &Variables<'_>) -> Option<String> {
        let (element, outer) = self.innermost?;
        let found = element.place(variables).or_else(|| outer.place(variables));
        Some(found.unwrap_or_else(|| first_field(variables, element.list_reads.clone())))
    }
}

/// The first field of the object among these reads.
pub fn first_field(variables: &Variables<'_>, reads: Range<usize>) -> String {
    let reads = variables.reads.pointers_in(reads);
    let first = reads.iter().find_map(|read| pointer::below(read, "/object")).unwrap_or_default();
    first.split("/*").next().unwrap_or_default().to_owned()
}
