//! What `IRONWAVE_HOST_TRAPS` asks for.

#[derive(PartialEq, Eq)]
pub(crate) enum Setting {
    Keys,
    Pages,
    Off,
}

/// `None` if it is unset or empty.
pub(crate) fn setting() -> Result<Option<Setting>, String> {
    let text = std::env::var_os("IRONWAVE_HOST_TRAPS").unwrap_or_default();
    match text.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" => Ok(None),
        "keys" => Ok(Some(Setting::Keys)),
        "pages" => Ok(Some(Setting::Pages)),
        "off" => Ok(Some(Setting::Off)),
        text => Err(format!(
            "IRONWAVE_HOST_TRAPS is keys, pages or off, and not `{text}`"
        )),
    }
}

/// Says what is wrong with `IRONWAVE_HOST_TRAPS`, if anything.
pub fn check_setting() -> Result<(), String> {
    setting().map(drop)
}
