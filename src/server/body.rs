//! Reads request bodies within limits on size, time and the bytes of all requests together.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

const MAX_BODY: usize = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Bytes past this come from a pool of their own, so that large bodies cannot starve ordinary ones.
const ORDINARY: usize = 128 << 10;

pub struct Budget {
    ordinary: Semaphore,
    large: Semaphore,
}

impl Default for Budget {
    fn default() -> Self {
        Budget { ordinary: Semaphore::new(16 << 20), large: Semaphore::new(2 * MAX_BODY) }
    }
}

/// A body, which counts against the budget until it is dropped.
pub struct Held<'a> {
    pub bytes: Vec<u8>,
    permits: [Option<SemaphorePermit<'a>>; 2],
}

pub type Refusal = (StatusCode, &'static str);

const TOO_LARGE: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 32 MiB\n");
const TOO_SLOW: Refusal = (StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 10 s\n");
const BUSY: Refusal = (StatusCode::TOO_MANY_REQUESTS, "too many bytes are in flight; try again\n");
const CUT_OFF: Refusal = (StatusCode::BAD_REQUEST, "the body was cut off\n");

impl Budget {
    pub async fn read(&self, body: Body) -> Result<Held<'_>, Refusal> {
        tokio::time::timeout(TIME_LIMIT, self.collect(body)).await.unwrap_or(Err(TOO_SLOW))
    }

    async fn collect(&self, mut body: Body) -> Result<Held<'_>, Refusal> {
        let announced = usize::try_from(body.size_hint().lower()).ok().filter(|&size| size <= MAX_BODY);
        let mut held = Held {
            bytes: Vec::with_capacity(announced.ok_or(TOO_LARGE)?.min(ORDINARY)),
            permits: [None, None],
        };
        // A large body waits in blocks of one size. A buffer that doubled would leave ever larger ones behind,
        // which the allocator holds on to for a while.
        let (mut full_blocks, mut size) = (Vec::new(), 0);
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame.map_err(|_| CUT_OFF)?.into_data() else { continue };
            size += chunk.len();
            if size > MAX_BODY {
                return Err(TOO_LARGE);
            }
            let (pool, slot) = if size <= ORDINARY { (&self.ordinary, 0) } else { (&self.large, 1) };
            let permit = pool.try_acquire_many(chunk.len() as u32).map_err(|_| BUSY)?;
            match &mut held.permits[slot] {
                Some(earlier) => earlier.merge(permit),
                empty => *empty = Some(permit),
            }
            if held.bytes.len() + chunk.len() > ORDINARY {
                full_blocks.push(std::mem::replace(&mut held.bytes, Vec::with_capacity(ORDINARY)));
            }
            held.bytes.extend_from_slice(&chunk);
        }
        if !full_blocks.is_empty() {
            full_blocks.push(held.bytes);
            held.bytes = full_blocks.concat();
        }
        Ok(held)
    }
}
