//! Protecting the pages of the current watches, as far as the process allows it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::plan::{self, Span};
use super::signals::Survey;
use super::state::{self, GLOBAL};
use super::thread::{self, Slot};
use super::{Registry, keys, process};

/// The separate ranges of one watcher that are trapped, and those that are looked at to find them.
const MAX_JOINED: usize = 256;
const MAX_LISTED: usize = 1024;

/// Whether private pages, and others, may be shared.
fn may_share(survey: Survey) -> [bool; 2] {
    static FRAMES_IGNORE_KEYS: OnceLock<bool> = OnceLock::new();
    let has_keys = keys::are_used();
    let is_armed = thread::is_any_armed();
    let private = is_armed && !survey.blocks_ours && (has_keys || process::is_alone());
    let takes_frames = has_keys && *FRAMES_IGNORE_KEYS.get_or_init(process::frames_ignore_keys);
    [private, private && (takes_frames || !survey.uses_stack)]
}

/// `id` is the calling thread's, and `survey` what it last saw of the signal handlers.
pub(super) fn watches(registry: &Registry, id: u64, survey: Survey) {
    let mut watches = Vec::new();
    for (watcher, listed) in registry {
        // Forbidden bytes come first.
        let mut joined = plan::join(listed.keys().copied().take(MAX_LISTED));
        joined.sort_by_key(|watch| !watch.forbidden);
        if listed.len() > MAX_LISTED || joined.len() > MAX_JOINED {
            GLOBAL.overspent.fetch_or(state::group(*watcher), Relaxed);
        }
        watches.extend(joined.into_iter().take(MAX_JOINED).map(|it| (*watcher, it)));
    }
    watches.truncate(state::MAX_WATCHES);
    let [private, other] = match watches.is_empty() {
        true => [false; 2],
        false => may_share(survey),
    };
    // With no thread to arm, nobody is there to be seen.
    let is_attended = survey.blocks_ours || thread::is_any_armed();
    let mut spans = plan::spans(&watches, |watcher, is_private| {
        let may_share = if is_private { private } else { other };
        if is_attended && !may_share {
            GLOBAL.denied.fetch_or(state::group(watcher), Relaxed);
        }
        may_share
    });
    for reserved in thread::slots().flat_map(Slot::reserved) {
        let parts = spans.iter().flat_map(|span| span.around(&reserved));
        spans = parts.flatten().collect();
    }

    let mut old = Vec::with_capacity(state::MAX_SPANS);
    if let Some(state) = state::lock(id) {
        old.extend(state.spans.iter().filter(|span| !span.private));
    }
    let mut memory = None;
    if !old.is_empty() || spans.iter().any(|span| !span.private) {
        let mut plain = process::plain_memory();
        if !keys::are_used() {
            plain.extend(old.iter().map(|span: &Span| span.start..span.end));
        }
        let plain = plan::united(plain);
        let parts = |span: &Span| match span.private {
            true => vec![*span],
            false => plain.iter().filter_map(|it| span.within(it)).collect(),
        };
        spans = spans.iter().flat_map(parts).collect();
        memory = Some(plain);
    }
    spans.truncate(state::MAX_SPANS);
    if let Some(mut state) = state::lock(id) {
        state.watches.assign(&watches);
        state.replace(&spans, memory.as_deref());
    }
}
