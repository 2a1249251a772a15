//! Executable memory, and calls into it. All unsafe code of the crate is here.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use memmap2::{Mmap, MmapMut};

use crate::assembler::Assembler;
use crate::graph::Graph;
use crate::routine::Body;
use crate::x86::Width;

/// The bytes that all compiled code of a process may take. Then no more is made until some is dropped.
const MAX_BYTES: usize = 64 << 20;
const PAGE: usize = 4 << 10;

static BYTES: AtomicUsize = AtomicUsize::new(0);

/// Machine code in pages of its own. They are filled first, and then are executable and never
/// writable again.
pub struct Program {
    pages: Mmap,
}

/// One compiled [`Body`].
#[derive(Clone)]
pub struct Routine {
    /// Keeps `function` mapped.
    _program: Arc<Program>,
    function: Function,
    rows: usize,
}

#[cfg(target_arch = "x86_64")]
type Function = unsafe extern "sysv64" fn(*mut u32, *mut [u32; 64], u64);
#[cfg(not(target_arch = "x86_64"))]
type Function = unsafe extern "C" fn(*mut u32, *mut [u32; 64], u64);

impl Width {
    /// The widest instructions, up to these, that this processor and this system run as compiled code.
    pub fn available(self) -> Option<Self> {
        static WIDEST: LazyLock<Option<Width>> =
            LazyLock::new(|| detect().filter(|it| chooses_first_nan(*it)));
        WIDEST.map(|widest| if self == Self::Avx2 { self } else { widest })
    }
}

fn detect() -> Option<Width> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
    {
        let has_avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        return Some(if has_avx512 {
            Width::Avx512
        } else {
            Width::Avx2
        });
    }
    None
}

/// Emulators of x86 differ in which of several NaNs they give. This also finds a system that forbids
/// new code.
fn chooses_first_nan(width: Width) -> bool {
    let mut graph = Graph::new(width);
    let [a, b, c] = [0, 1, 2].map(|index| [graph.row(index)]);
    let results = [graph.fma(&a, &b, &c)[0], graph.float_mul(&a, &b)[0]];
    let mut body = Body::new(graph, false);
    (3..)
        .zip(results)
        .for_each(|(index, value)| body.set_row(index, value));
    let Some(Some(routine)) = Program::assemble(&[body], width).pop() else {
        return false;
    };
    // Each lane has NaNs where its number has bits. Later sources have greater payloads.
    let source = |i: u32, lane: usize| {
        if lane >> i & 1 == 1 {
            0x7fc0_0001 + i
        } else {
            0
        }
    };
    let mut rows = [0, 1, 2, 3, 4].map(|i| std::array::from_fn(|lane| source(i, lane)));
    routine.run(&mut [0; 256], &mut rows, 0xff);
    let first = |sources: u32, lane: usize| {
        (0..sources)
            .map(|i| source(i, lane))
            .find(|&bits| bits != 0)
    };
    (0..8).all(|lane| {
        [rows[3][lane], rows[4][lane]] == [3, 2].map(|sources| first(sources, lane).unwrap_or(0))
    })
}

impl Program {
    /// Compiles each of `bodies`. One gets no routine if it is too large or has a result that cannot
    /// be computed, and none does if the JIT [lacks their `width`](Width::available) or has used up its memory.
    pub fn compile(bodies: &[Body], width: Width) -> Vec<Option<Routine>> {
        match width.available() == Some(width) {
            true => Self::assemble(bodies, width),
            false => vec![None; bodies.len()],
        }
    }

    fn assemble(bodies: &[Body], width: Width) -> Vec<Option<Routine>> {
        let mut code = Assembler::new(width);
        let mut start = |body: &Body| {
            code.align(16);
            Some((code.bytes.len(), body.assemble(&mut code)?))
        };
        let starts: Vec<_> = bodies.iter().map(&mut start).collect();
        let loaded = Self::load(&code.finish());
        let routine = |start: Option<(usize, usize)>| {
            let ((program, base), (start, rows)) = (loaded.clone()?, start?);
            // SAFETY: a function of this type was assembled there, and the pages are executable.
            let function = unsafe {
                std::mem::transmute::<*const u8, Function>(program.pages[base + start..].as_ptr())
            };
            Some(Routine {
                _program: program,
                function,
                rows,
            })
        };
        starts.into_iter().map(routine).collect()
    }

    /// Also gives where the code starts. That varies, or all would compete for the same lines of the cache.
    fn load(code: &[u8]) -> Option<(Arc<Self>, usize)> {
        let (size, before) = (code.len().next_multiple_of(PAGE), BYTES.load(Relaxed));
        if before + size > MAX_BYTES {
            return None;
        }
        let start = before / PAGE * 23 % ((size - code.len()) / 64 + 1) * 64;
        let mut pages = MmapMut::map_anon(size).ok()?;
        pages[start..][..code.len()].copy_from_slice(code);
        let pages = pages.make_exec().ok()?;
        BYTES.fetch_add(size, Relaxed);
        Some((Arc::new(Self { pages }), start))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        BYTES.fetch_sub(self.pages.len(), Relaxed);
    }
}

impl Routine {
    /// The rows that it must be given.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Runs it. The loop takes the first register's worth of lanes, and goes on to the last that has a
    /// bit in `lanes`.
    ///
    /// # Panics
    ///
    /// If there are fewer than [`Routine::rows`].
    #[inline(always)]
    pub fn run(&self, scalars: &mut [u32; 256], rows: &mut [[u32; 64]], lanes: u64) {
        assert!(rows.len() >= self.rows);
        // SAFETY: the processor has the instructions. The code reads its constants, and touches its
        // frame, scalars by an index of eight bits, and at most 64 lanes of the first `self.rows` rows.
        unsafe { (self.function)(scalars.as_mut_ptr(), rows.as_mut_ptr(), lanes) }
    }
}
