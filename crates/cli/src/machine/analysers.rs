//! Suppressions, by which TSan and valgrind report the program's bugs and not Ironwave's threads.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use crate::store::{Entry, Layout};

const TSAN: &str = "tsan.supp";
const VALGRIND: &str = "valgrind.supp";

pub(super) fn add(layout: &mut Layout) {
    // clang links TSan into the program, where the hook cannot give it these.
    let races = ironwave_redirect::TSAN_SUPPRESSIONS.to_bytes();
    layout.insert(TSAN.into(), Entry::File(races.into()));
    // The runtime and its threads last until the process ends.
    let leaks = ["libironwave_", "libamdhip64.so", "libhiprtc.so"].map(|library| {
        format!(
            "{{\nironwave\nMemcheck:Leak\nmatch-leak-kinds: possible\n...\nobj:*/{library}*\n}}\n"
        )
    });
    layout.insert(VALGRIND.into(), Entry::text(leaks.concat()));
}

/// The user's own options come last, and so win.
pub(super) fn variables(root: &Path) -> Vec<(&'static str, OsString)> {
    let [tsan, valgrind] = [TSAN, VALGRIND].map(|file| root.join(file).display().to_string());
    let mut options = vec![("TSAN_OPTIONS", format!("suppressions=\"{tsan}\":"))];
    // valgrind has no way to quote.
    if !valgrind.contains(char::is_whitespace) {
        options.push(("VALGRIND_OPTS", format!("--suppressions={valgrind} ")));
    }
    let extended = |(name, ours): (&'static str, String)| {
        let mut value = OsString::from(ours);
        value.extend(env::var_os(name));
        (name, value)
    };
    options.into_iter().map(extended).collect()
}
