//! Which pages of new memory nobody has touched. The system backs a page only at its first use.

/// For each 4 KiB page of `bytes`, which start one, whether it surely has never been touched.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "std does not ask the system about pages")]
pub fn untouched(bytes: &[u8]) -> Vec<bool> {
    const PAGE: usize = 4096;
    let mut resident = vec![1; bytes.len().div_ceil(PAGE)];
    // SAFETY: `mincore` writes one byte for each page, and zeros are a `sysinfo`.
    let is_sure = unsafe {
        let mut system: libc::sysinfo = std::mem::zeroed();
        let start = bytes.as_ptr().cast_mut().cast();
        libc::sysconf(libc::_SC_PAGESIZE) as usize == PAGE
            && libc::mincore(start, bytes.len(), resident.as_mut_ptr()) == 0
            && resident.iter().any(|it| it & 1 == 0)
            // A page that has been swapped out looks the same.
            && libc::sysinfo(&mut system) == 0
            && system.freeswap == system.totalswap
    };
    resident.iter().map(|it| is_sure && it & 1 == 0).collect()
}

/// Other systems do not say.
#[cfg(not(target_os = "linux"))]
pub fn untouched(bytes: &[u8]) -> Vec<bool> {
    vec![false; bytes.len().div_ceil(4096)]
}
