//! Reads request bodies, with limits on their size, their time, and the bytes of all requests together.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::StatusCode;
use http_body_util::BodyExt;
use memmap2::MmapMut;
use tokio::sync::{Semaphore, SemaphorePermit};

const MAX_BODY: usize = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Bytes beyond this size come from a separate pool, so that large bodies cannot starve ordinary ones.
const ORDINARY: usize = 128 << 10;
const ORDINARY_POOL: usize = 16 << 20;
const LARGE_POOL: usize = 2 * MAX_BODY;

pub struct BodyLimiter {
    ordinary: Semaphore,
    large: Semaphore,
}

impl Default for BodyLimiter {
    fn default() -> Self {
        BodyLimiter { ordinary: Semaphore::new(ORDINARY_POOL), large: Semaphore::new(LARGE_POOL) }
    }
}

/// A body counts against the limiter's pools until it is dropped.
pub struct BufferedBody<'a> {
    buffer: BodyBuffer,
    ordinary: Option<SemaphorePermit<'a>>,
    large: Option<SemaphorePermit<'a>>,
}

enum BodyBuffer {
    Heap(Vec<u8>),
    /// The second field is the length in use. A mapping takes memory only as it fills, and frees it at once. The
    /// allocator would copy a large buffer to grow it, and keep the old buffers, far beyond the limit.
    Mapped(MmapMut, usize),
}

impl BufferedBody<'_> {
    pub fn bytes(&self) -> &[u8] {
        match &self.buffer {
            BodyBuffer::Heap(bytes) => bytes,
            BodyBuffer::Mapped(map, length) => &map[..*length],
        }
    }
}

impl BodyBuffer {
    /// The caller must keep the whole body within [`MAX_BODY`].
    fn push(&mut self, chunk: &[u8]) -> std::io::Result<()> {
        match self {
            BodyBuffer::Heap(bytes) if bytes.len() + chunk.len() <= ORDINARY => {
                bytes.extend_from_slice(chunk)
            }
            BodyBuffer::Heap(bytes) => {
                let mut mapped = BodyBuffer::Mapped(MmapMut::map_anon(MAX_BODY)?, 0);
                mapped.push(bytes)?;
                mapped.push(chunk)?;
                *self = mapped;
            }
            BodyBuffer::Mapped(map, length) => {
                map[*length..][..chunk.len()].copy_from_slice(chunk);
                *length += chunk.len();
            }
        }
        Ok(())
    }
}

pub type BodyRejection = (StatusCode, &'static str);

const TOO_LARGE: BodyRejection = (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 32 MiB\n");
const TOO_SLOW: BodyRejection = (StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 10 s\n");
const BUSY: BodyRejection = (StatusCode::TOO_MANY_REQUESTS, "too many bytes are in flight; try again\n");
const CUT_OFF: BodyRejection = (StatusCode::BAD_REQUEST, "the body was cut off\n");

impl BodyLimiter {
    pub async fn read(&self, body: Body) -> Result<BufferedBody<'_>, BodyRejection> {
        tokio::time::timeout(TIME_LIMIT, self.collect(body)).await.unwrap_or(Err(TOO_SLOW))
    }

    async fn collect(&self, mut body: Body) -> Result<BufferedBody<'_>, BodyRejection> {
        let announced = body.size_hint().lower();
        if announced > MAX_BODY as u64 {
            return Err(TOO_LARGE);
        }
        let buffer = BodyBuffer::Heap(Vec::with_capacity(ORDINARY.min(announced as usize)));
        let mut buffered = BufferedBody { buffer, ordinary: None, large: None };
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame.map_err(|_| CUT_OFF)?.into_data() else { continue };
            let size = buffered.bytes().len() + chunk.len();
            if size > MAX_BODY {
                return Err(TOO_LARGE);
            }
            let (pool, taken) = if size <= ORDINARY {
                (&self.ordinary, &mut buffered.ordinary)
            } else {
                (&self.large, &mut buffered.large)
            };
            let permit = pool.try_acquire_many(chunk.len() as u32).map_err(|_| BUSY)?;
            match taken {
                Some(earlier) => earlier.merge(permit),
                empty => *empty = Some(permit),
            }
            buffered.buffer.push(&chunk).map_err(|_| BUSY)?;
        }
        Ok(buffered)
    }
}
