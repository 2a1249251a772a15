//! Letting in a checked process that has become another user, and no other user.
//!
//! Such a process makes a small segment that only it and root can read, at a key that follows from
//! the log's number. It puts the log's token there, which only the program's environment has. The
//! check then makes that user the log's owner.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::log::Header;
use crate::segment::Segment;

/// How long a check may take to answer.
const PATIENCE: Duration = Duration::from_secs(30);
const GLANCE: Duration = Duration::from_millis(1);

fn key(id: i32) -> i32 {
    0x4957_0000_u32
        .wrapping_add(id.cast_unsigned())
        .max(1)
        .cast_signed()
}

/// Opens the log `id`, and asks for the right to if it must.
pub(crate) fn open(id: i32, token: u64) -> io::Result<Segment> {
    let start = Instant::now();
    loop {
        match Segment::open(id) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                if start.elapsed() > PATIENCE {
                    return Err(error);
                }
            }
            opened => return opened,
        }
        // Another process may be asking just now.
        let request = Segment::create_at(key(id), size_of::<Header>());
        if let Ok(request) = &request {
            request.header().token.store(token, Relaxed);
            request.give_to(0);
        }
        std::thread::sleep(GLANCE);
        while request.as_ref().is_ok_and(Segment::has_key) && start.elapsed() <= PATIENCE {
            std::thread::sleep(GLANCE);
        }
        request.iter().for_each(Segment::remove);
    }
}

/// Answers the request for `log`, if there is one.
pub(crate) fn serve(log: &Segment) {
    if let Ok(request) = Segment::find(key(log.id())) {
        let token = |segment: &Segment| segment.header().token.load(Relaxed);
        if token(&request) == token(log) {
            request.creator().inspect(|user| log.give_to(*user));
            request.remove();
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_with_the_token_is_answered() {
        let log = Segment::create(4096).unwrap();
        log.header().token.store(7, Relaxed);
        let request = Segment::create_at(key(log.id()), size_of::<Header>()).unwrap();
        let is_waiting = [6, 7].map(|token| {
            request.header().token.store(token, Relaxed);
            serve(&log);
            request.has_key()
        });
        request.remove();
        assert_eq!(is_waiting, [true, false]);
    }
}
