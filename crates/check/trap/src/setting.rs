//! What the environment says about trapping.

/// The variables that keep MPI ranks from reading each other's memory through the kernel, which
/// fails on a protected page. The ranks then copy through shared memory, as in a container.
pub const MPI_SETTINGS: [(&str, &str); 8] = [
    ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
    ("OMPI_MCA_smsc", "^cma,knem,xpmem"),
    ("MPIR_CVAR_CH4_CMA_ENABLE", "0"),
    ("MV2_SMP_USE_CMA", "0"),
    ("UCX_MODULES", "^cma,knem,xpmem"),
    ("FI_SHM_DISABLE_CMA", "1"),
    ("PSM2_KASSIST_MODE", "none"),
    ("PSM3_KASSIST_MODE", "none"),
];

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
