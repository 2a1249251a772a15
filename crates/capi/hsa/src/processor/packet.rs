//! Decoding AQL packets.

use super::Test;

/// The type of a place with no packet.
pub(super) const INVALID: u8 = 1;

pub(super) type Words = [u64; 8];

pub(super) struct Packet {
    /// Whether it starts only when all before it have ended.
    pub has_barrier_bit: bool,
    pub completion: u64,
    pub body: Body,
}

pub(super) enum Body {
    Dispatch(Dispatch),
    /// Holds the queue until each test has passed.
    All(Vec<Test>),
    /// Holds it until one has.
    Any(Vec<Test>),
    /// It is malformed, for this reason.
    Malformed(String),
}

pub(super) struct Dispatch {
    pub dimensions: usize,
    pub group: [usize; 3],
    pub size: [usize; 3],
    /// The local memory of a work-group, with the kernel's own.
    pub local_memory: usize,
    pub kernel: u64,
    pub kernarg: u64,
}

impl Packet {
    pub fn decode(words: &Words) -> Self {
        const AMD_BARRIER_VALUE: u16 = 2;
        let halves: [u16; 32] = bytemuck::cast(*words);
        let singles: [u32; 16] = bytemuck::cast(*words);
        let (header, setup) = (halves[0], halves[1]);
        let zeros = || {
            words[1..6]
                .iter()
                .filter(|it| **it != 0)
                .map(|it| Test::is_zero(*it))
                .collect()
        };
        let body = match header as u8 {
            _ if header >> 9 & 3 == 3 || header >> 11 & 3 == 3 => {
                Body::Malformed("a fence's scope is 3".into())
            }
            2 if setup & 3 == 0 => Body::Malformed("its grid has no dimension".into()),
            2 => Body::Dispatch(Dispatch {
                dimensions: usize::from(setup & 3),
                group: [2, 3, 4].map(|at| halves[at].into()),
                size: [3, 4, 5].map(|at| singles[at] as usize),
                local_memory: singles[7] as usize,
                kernel: words[4],
                kernarg: words[5],
            }),
            3 => Body::All(zeros()),
            5 => Body::Any(zeros()),
            0 if setup & 0xff == AMD_BARRIER_VALUE => {
                match Test::new(words[1], singles[8], words[2] as i64) {
                    Ok(_) if words[1] == 0 => Body::All(Vec::new()),
                    Ok(mut test) => {
                        test.mask = words[3] as i64;
                        Body::All(vec![test])
                    }
                    Err(_) => Body::Malformed(format!("{} is no condition", singles[8])),
                }
            }
            0 => Body::Malformed(format!(
                "AMD's packets of format {} are not supported",
                setup & 0xff
            )),
            kind => Body::Malformed(format!("a GPU takes no packets of type {kind}")),
        };
        Self {
            has_barrier_bit: header >> 8 & 1 == 1,
            completion: words[7],
            body,
        }
    }

    /// What it waits for.
    pub fn tests(&self) -> &[Test] {
        match &self.body {
            Body::All(tests) | Body::Any(tests) => tests,
            _ => &[],
        }
    }
}
