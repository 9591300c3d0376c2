//! The inputs of an expression that sees nothing but an image's reference.

use stile_cel::{Fault, Input, Inputs, Outcome, Value, fault};
use stile_values::Node;

/// It is given as `params`.
pub struct Reference<'a>(pub Node<'a>);

fn out_of_reach() -> Fault {
    fault("an image's match can read only ref")
}

impl<'a> Inputs<'a> for Reference<'a> {
    fn whole(&mut self, input: Input) -> Result<Node<'a>, Fault> {
        if input == Input::Params { Ok(self.0) } else { Err(out_of_reach()) }
    }

    fn part(&self, _: Input, _: bool, _: &'a str) -> Option<Node<'a>> {
        None
    }

    fn authorize(&self, _: Node<'_>) -> Result<Node<'a>, Fault> {
        Err(out_of_reach())
    }

    fn time_zone(&self, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn kyverno(&self, _: &str, _: &[Value<'a>]) -> Outcome<'a> {
        Err(out_of_reach())
    }
}
