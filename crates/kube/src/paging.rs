//! How many objects to ask for in each page of a list.
//!
//! For every page the API server walks all the objects that remain, so with pages of one size a list's
//! time grows with the square of its length. A long list is therefore cut into a fixed number of pages.

use std::time::Duration;

pub const FIRST_PAGE: usize = 500;
pub const SMALL_PAGE: usize = 50;
const PAGES: usize = 20;
/// A page is held whole, and has to arrive well within a request's time limit on a slow line too.
const MAX_BYTES: f64 = (16 << 20) as f64;
const MAX_TIME: Duration = Duration::from_secs(5);

/// The page that was read last.
pub struct Page {
    pub objects: usize,
    pub bytes: usize,
    pub took: Duration,
}

/// `total` is the list's length, as far as it is known.
pub fn next_size(total: usize, last: &Page) -> usize {
    let room = f64::min(MAX_BYTES / last.bytes as f64, MAX_TIME.div_duration_f64(last.took));
    (total / PAGES).min((room * last.objects as f64) as usize).max(FIRST_PAGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_grow_with_the_list_as_far_as_their_bytes_and_their_time_allow() {
        let after = |total, objects, bytes, millis| {
            next_size(total, &Page { objects, bytes, took: Duration::from_millis(millis) })
        };
        assert_eq!([after(501, 500, 1 << 20, 30), after(100_000, 500, 1 << 20, 30)], [500, 5000]);
        assert_eq!([after(100_000, 500, 8 << 20, 30), after(100_000, 500, 64 << 20, 30)], [1000, 500]);
        assert_eq!([after(100_000, 500, 1 << 20, 2500), after(100_000, 500, 1 << 20, 20_000)], [1000, 500]);
        assert_eq!(after(100_000, 0, 0, 0), 500, "a selector can leave a page empty");
    }
}
