//! Decides how many objects to ask for in each page of a list.
//!
//! For every page the API server walks through all the objects that remain. With pages of one size, the time for a
//! list would grow with the square of its length. So a long list is cut into a fixed number of pages.

use std::time::Duration;

pub const FIRST_PAGE: usize = 500;
pub const SMALL_PAGE: usize = 50;
const PAGES: usize = 20;
/// A page is held in memory as a whole, and must arrive well within the time limit of a request, also on a slow line.
const MAX_BYTES: f64 = (16 << 20) as f64;
const MAX_TIME: Duration = Duration::from_secs(5);

pub struct PageCost {
    pub objects: usize,
    pub bytes: usize,
    pub took: Duration,
}

/// `total` is the length of the list, as far as it is known. `last` describes the page that was read last.
pub fn next_size(total: usize, last: &PageCost) -> usize {
    let allowed_growth = f64::min(MAX_BYTES / last.bytes as f64, MAX_TIME.div_duration_f64(last.took));
    let largest = (allowed_growth * last.objects as f64) as usize;
    (total / PAGES).min(largest).max(FIRST_PAGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_grow_with_the_list_as_far_as_their_bytes_and_their_time_allow() {
        let after = |total, objects, bytes, millis| {
            next_size(total, &PageCost { objects, bytes, took: Duration::from_millis(millis) })
        };
        assert_eq!([after(501, 500, 1 << 20, 30), after(100_000, 500, 1 << 20, 30)], [500, 5000]);
        assert_eq!([after(100_000, 500, 8 << 20, 30), after(100_000, 500, 64 << 20, 30)], [1000, 500]);
        assert_eq!([after(100_000, 500, 1 << 20, 2500), after(100_000, 500, 1 << 20, 20_000)], [1000, 500]);
        assert_eq!(after(100_000, 0, 0, 0), 500, "a selector can leave a page empty");
    }
}
