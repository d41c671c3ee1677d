//! Limits the number of values in one document, and so the memory that its tree takes.

use super::YamlError;

/// Any document may hold this many values, however densely it is written. A real object has a few thousand.
const FREE_VALUES: usize = 100_000;
/// Beyond those, each value needs this much text. A dump of a cluster has 15 bytes or more for each.
const BYTES_PER_VALUE: usize = 6;
/// This is more than a dump holds when it reaches the limit on a file's size.
const MAX_VALUES: usize = 50_000_000;

pub struct ValueCount {
    start: usize,
    values: usize,
}

impl ValueCount {
    pub fn starting_at(offset: usize) -> ValueCount {
        ValueCount { start: offset, values: 0 }
    }

    /// Counts a scalar, a list or a mapping at this offset. Keys are not counted.
    pub fn add(&mut self, offset: usize) -> Result<(), YamlError> {
        self.values += 1;
        let allowed = FREE_VALUES + offset.saturating_sub(self.start) / BYTES_PER_VALUE;
        if self.values <= allowed.min(MAX_VALUES) {
            return Ok(());
        }
        let cause = format!(
            "too many values in one document; the limit is {FREE_VALUES} plus one for every \
             {BYTES_PER_VALUE} bytes, and at most {MAX_VALUES}"
        );
        Err(YamlError { offset, cause })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(values: usize, bytes_each: usize) -> usize {
        let mut count = ValueCount::starting_at(0);
        (0..values).take_while(|number| count.add(number * bytes_each).is_ok()).count()
    }

    #[test]
    fn a_dump_of_50_000_pods_passes_and_no_document_holds_over_50_million_values() {
        assert_eq!(accepted(50_000 * 1001, 15), 50_000 * 1000);
    }
}
