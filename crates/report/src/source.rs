//! Finding the text and the file of a [`SourceLine`].

use std::path::Path;

use crate::SourceLine;

impl SourceLine {
    /// Its text, if that is known or can still be read.
    #[cfg(any(feature = "json", feature = "snippets"))]
    pub(crate) fn read(&self) -> Option<String> {
        use std::fs::{self, File};
        use std::io::Read;

        /// No more of a file is searched for a line.
        const MAX_SOURCE: u64 = 64 << 20;
        if self.text.is_some() {
            return self.text.clone();
        }
        // Opening a pipe or a terminal could block.
        fs::metadata(&self.file).ok().filter(|it| it.is_file())?;
        let (mut file, mut bytes) = (File::open(&self.file).ok()?.take(MAX_SOURCE), Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let text = ironwave_wording::decode(&bytes);
        let mut lines = text.lines().flat_map(|line| line.split('\r'));
        lines
            .nth(self.line.checked_sub(1)? as usize)
            .map(String::from)
    }

    /// Its file, from the working directory, and its line.
    pub(crate) fn brief(&self) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        format!("{}:{}", self.path_from(&here).display(), self.line)
    }

    /// Its file, relative to `root` if it lies below that.
    pub(crate) fn path_from(&self, root: &Path) -> &Path {
        [root, Path::new(".")]
            .iter()
            .fold(Path::new(&self.file), |path, prefix| {
                path.strip_prefix(prefix).unwrap_or(path)
            })
    }
}
