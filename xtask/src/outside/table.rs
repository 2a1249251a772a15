//! The tables of cases of rocBLAS and rocSPARSE. A program takes half a minute to read a whole one.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Copies every `shards`th case of the table `from`, starting at number `shard`.
///
/// A table is a name such as `rocBLAS`, a sample record, the name again as `ROCblas`, and the cases.
pub(super) fn copy_shard(from: &Path, to: &Path, shard: u32, shards: u32) -> Result<()> {
    let file = File::open(from).with_context(|| format!("cannot read {}", from.display()))?;
    let mut table = vec![0; 4096];
    file.read_exact_at(&mut table, 0)?;
    let name = table.split_inclusive(|byte| *byte == 0).next();
    let name = name.unwrap_or_default().to_vec();
    let is_name = |bytes: &[u8]| bytes.eq_ignore_ascii_case(&name);
    let size = table[name.len()..].windows(name.len()).position(is_name);
    let size = size.filter(|size| *size != 0);
    let size = size.with_context(|| format!("{} is no table of cases", from.display()))?;
    table.truncate(size + 2 * name.len());
    let cases = (table.len() as u64..file.metadata()?.len()).step_by(size);
    let mut case = vec![0; size];
    for offset in cases.skip(shard as usize).step_by(shards as usize) {
        file.read_exact_at(&mut case, offset)?;
        table.extend(&case);
    }
    Ok(fs::write(to, table)?)
}
