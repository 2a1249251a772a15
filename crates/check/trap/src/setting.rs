//! What `IRONWAVE_HOST_TRAPS` asks for.

/// Whether accesses are to be trapped.
pub(crate) fn is_wanted() -> Result<bool, String> {
    let text = std::env::var_os("IRONWAVE_HOST_TRAPS").unwrap_or_default();
    match text.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" | "on" | "keys" | "pages" => Ok(true),
        "off" => Ok(false),
        text => Err(format!(
            "IRONWAVE_HOST_TRAPS is on or off, and not `{text}`"
        )),
    }
}

/// Says what is wrong with `IRONWAVE_HOST_TRAPS`, if anything.
pub fn check_setting() -> Result<(), String> {
    is_wanted().map(drop)
}
