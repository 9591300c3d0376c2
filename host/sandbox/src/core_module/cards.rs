//! Parts of a memory, in the cards that the write barrier marks.

use crate::split::CARD_BYTES;

pub type Card = [u8; CARD_BYTES];

pub static ZEROES: Card = [0; CARD_BYTES];

/// Some of the cards of a memory.
#[derive(Default)]
pub struct Cards {
    /// In ascending order.
    indices: Vec<usize>,
    contents: Vec<Card>,
}

impl Cards {
    /// Those of `candidates`, which ascend, in which `memory` differs from what it was `before`.
    pub fn changed<'b>(
        memory: &[u8],
        candidates: impl Iterator<Item = usize>,
        before: impl Fn(usize) -> &'b Card,
    ) -> Self {
        let cards: &[Card] = memory.as_chunks().0;
        let differs = |index: &usize| cards.get(*index).is_some_and(|card| card != before(*index));
        let mut indices: Vec<usize> = candidates.filter(differs).collect();
        indices.dedup();
        Self { contents: indices.iter().map(|index| cards[*index]).collect(), indices }
    }

    pub fn get(&self, index: usize) -> Option<&Card> {
        self.indices.binary_search(&index).ok().map(|place| &self.contents[place])
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Card)> {
        self.indices.iter().copied().zip(&self.contents)
    }

    pub fn bytes(&self) -> usize {
        self.contents.len() * CARD_BYTES
    }
}

/// Adds the indices of the marked cards to `marked` in ascending order, and clears their marks.
pub fn take_marks(table: &mut [u8], marked: &mut Vec<usize>) {
    // Nearly all of the table is clear, and comparing slices passes over that fastest.
    const BLOCK: usize = 512;
    for (first, block) in (0..).step_by(BLOCK).zip(table.chunks_mut(BLOCK)) {
        if *block == ZEROES[..block.len()] {
            continue;
        }
        // A page has 64 cards, so no block ends within a word.
        for (first, word) in (first..).step_by(8).zip(block.as_chunks_mut::<8>().0) {
            let mut marks = u64::from_le_bytes(std::mem::take(word));
            while marks != 0 {
                marked.push(first + marks.trailing_zeros() as usize / 8);
                marks &= marks - 1;
            }
        }
    }
}
