//! The `uninitialized` check, between commands and towards the host.

use ironwave_backend_sim::Config;
use ironwave_backend_sim::closure::{Closures, Item, Out};
use ironwave_core::{Buffer, Grid, MemoryKind};
use libtest_mimic::Trial;

use crate::support::{Build, Rig, plain};
use crate::undefined::{WORDS, assert_found, assert_silent, checked};

pub fn trials() -> Vec<Trial> {
    plain![
        values_are_followed_through_kernels_and_copies,
        copied_bytes_keep_their_origin,
        only_the_downloaded_bytes_count,
        a_pooled_block_is_unwritten_again,
        the_hosts_stores_define_pinned_memory,
        the_end_of_a_large_pinned_buffer_is_unwritten_too,
        narrow_stores_that_equal_the_poison_count,
        a_value_in_host_visible_memory_is_found_after_the_wait,
        the_host_may_overwrite_copied_bytes,
        closures_define_their_outputs,
        a_huge_allocation_is_followed_to_its_end,
    ]
}

fn rig() -> Rig {
    checked(Build::Committed, "undefined.cl")
}

impl Rig {
    fn pinned(&self) -> Buffer<u32> {
        self.context
            .buffer_in(MemoryKind::Pinned, 0, WORDS)
            .unwrap()
    }

    fn edit(&self, buffer: &Buffer<u32>, edit: impl FnOnce(&mut [u32])) {
        edit(&mut self.queue.map(buffer).unwrap().wait().unwrap());
    }

    /// What downloading a computation on the first 64 words of `input` finds.
    fn used(&self, kernel: &str, input: &Buffer<u32>) -> Vec<ironwave_report::Finding> {
        self.undefined(|| {
            let out = self.unwritten();
            self.case(kernel, input, &out, false);
            self.read(&out);
        })
    }
}

fn values_are_followed_through_kernels_and_copies() {
    let rig = rig();
    let [a, b, c, d] = [(); 4].map(|()| rig.unwritten());
    let unseen = rig.undefined(|| {
        rig.case("add", &a, &b, false);
        rig.queue.copy(&b, &c).unwrap();
        rig.case("copy_bytes", &c, &d, false);
    });
    assert_silent(&unseen, "before the download");
    let found = rig.undefined(|| drop(rig.read(&d)));
    assert_found(&found, "after it", &["kernel `add`", "mem1 is downloaded"]);
    rig.queue.fill(&d, 1).unwrap();
    assert_silent(&rig.undefined(|| drop(rig.read(&d))), "after a fill");
}

fn copied_bytes_keep_their_origin() {
    let rig = rig();
    let (source, target) = (rig.unwritten(), rig.zeros::<u32>(WORDS));
    let (from, to) = (source.slice(100..101), target.slice(9..10));
    rig.queue.copy(&from.unwrap(), &to.unwrap()).unwrap();
    assert_silent(&rig.undefined(|| drop(rig.read(&target))), "a mere copy");
    insta::assert_debug_snapshot!(rig.used("add", &target));
}

fn only_the_downloaded_bytes_count() {
    let rig = rig();
    let (input, out) = (rig.unwritten(), rig.unwritten());
    rig.queue.fill(&input.slice(..60).unwrap(), 1).unwrap();
    rig.case("add", &input, &out, false);
    let read = |end| rig.undefined(|| drop(rig.read(&out.slice(..end).unwrap())));
    assert_silent(&read(60), "the written part");
    let found = read(62);
    assert_eq!(found[0].bytes.as_ref().unwrap().range, 240..244);
    assert_eq!(found[0].count, 2);
}

fn a_pooled_block_is_unwritten_again() {
    let rig = rig();
    let (pool, out) = (rig.context.pool(0).unwrap(), rig.unwritten());
    let first = pool.allocate::<u32>(&rig.queue, WORDS).unwrap();
    rig.queue.fill(&first, 1).unwrap();
    let grid = Grid::groups(1, 64);
    rig.launch_on(&rig.queue, "branch", grid, (&first, &out, 0))
        .unwrap();
    drop(first);
    // The first owner's commands have yet to run, and must find what they wrote.
    let second = pool.allocate::<u32>(&rig.queue, WORDS).unwrap();
    assert_eq!(pool.usage().reserved, 4 * WORDS);
    assert_found(&rig.used("add", &second), "reused", &["is downloaded"]);
    rig.queue.fill(&second, 1).unwrap();
    assert_silent(&rig.used("add", &second), "filled");
}

fn the_hosts_stores_define_pinned_memory() {
    let rig = rig();
    let input = rig.pinned();
    rig.edit(&input, |words| words[..63].fill(0));
    let found = rig.used("add", &input);
    assert_eq!(found[0].bytes.as_ref().unwrap().range, 252..256);
    let uploaded = rig.unwritten();
    rig.queue.copy(&input, &uploaded).unwrap();
    assert_found(&rig.used("twice", &uploaded), "uploaded", &["mem1"]);
    rig.edit(&input, |words| words[63] = 0);
    assert_silent(&rig.used("add", &input), "written");
}

fn the_end_of_a_large_pinned_buffer_is_unwritten_too() {
    const LEN: usize = 16 << 20;
    let rig = rig();
    let large = rig.context.buffer_in(MemoryKind::Pinned, 0, LEN).unwrap();
    let [written, unwritten] =
        [LEN / 2, LEN - WORDS].map(|at| large.slice(at..at + WORDS).unwrap());
    rig.edit(&written, |words| words.fill(0));
    assert_silent(&rig.used("add", &written), "written");
    // With swap in use, a page that is not resident may have been written.
    let memory = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let field = |name| {
        memory
            .lines()
            .find_map(|it| it.strip_prefix(name).map(str::trim))
    };
    let is_seen = field("SwapTotal:").is_some_and(|all| field("SwapFree:") == Some(all));
    assert_eq!(rig.used("add", &unwritten).len(), usize::from(is_seen));
}

fn narrow_stores_that_equal_the_poison_count() {
    let rig = rig();
    let input = rig.pinned();
    rig.edit(&input, |words| {
        // As the `char` of a padded struct. One of these leaves its word as it was.
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        (0..64).for_each(|i| bytes[4 * i] = bytes[4 * i].wrapping_add(i as u8));
    });
    assert_silent(&rig.used("add", &input), "narrow stores");
}

fn a_value_in_host_visible_memory_is_found_after_the_wait() {
    let rig = rig();
    let (input, out) = (rig.unwritten(), rig.pinned());
    let launch = || {
        let grid = Grid::groups(1, 64);
        rig.launch_on(&rig.queue, "add", grid, (&input, &out, 0))
            .unwrap();
    };
    let overwritten = rig.undefined(|| {
        launch();
        rig.queue.fill(&out, 0).unwrap().wait().unwrap();
    });
    assert_silent(&overwritten, "overwritten before the wait");
    let found = rig.undefined(|| {
        launch();
        rig.edit(&out, |_| {});
    });
    insta::assert_debug_snapshot!(found);
}

fn the_host_may_overwrite_copied_bytes() {
    let rig = rig();
    let shared = rig.pinned();
    rig.case("copy", &rig.unwritten(), &shared, false);
    rig.edit(&shared, |words| words.fill(0));
    assert_silent(&rig.used("add", &shared), "overwritten");
}

fn closures_define_their_outputs() {
    let rig = rig();
    let write = |item: Item, out: Out<u32>| out.set(item.global_id(0), 1);
    let source = Closures::new().with("write", write).into();
    let program = rig.context.build_blocking(&source).unwrap();
    let input = rig.unwritten();
    // SAFETY: the simulator stops a kernel that leaves its memory.
    unsafe {
        rig.queue
            .launch(&program.kernel("write").unwrap(), 64, &input)
    }
    .unwrap();
    assert_silent(&rig.used("add", &input), "written by a closure");
}

fn a_huge_allocation_is_followed_to_its_end() {
    let rig = Rig::new(
        Config::default().with_checks(true),
        Build::Committed.source("undefined.cl"),
    );
    let words = (10 << 30) / 4;
    let huge = rig.context.buffer::<u32>(words).unwrap();
    let found = rig.used("add", &huge.slice(words - 64..).unwrap());
    assert_eq!(
        found[0].bytes.as_ref().unwrap().range.start,
        (10 << 30) - 256
    );
    rig.queue.fill(&huge, 0).unwrap();
    assert_silent(
        &rig.used("add", &huge.slice(words - 64..).unwrap()),
        "cleared",
    );
}
