//! The functions that are exported so that programs load, and that say what Ironwave lacks.

use crate::entry::lacks;

macro_rules! unsupported {
    ($($what:literal: $($name:ident)*;)*) => {
        entry_points! { $(fn $($name)|*(_) { Err(lacks($what)) })* }
    };
}

unsupported! {
    "sharing between processes":
        hsa_amd_ipc_memory_attach hsa_amd_ipc_memory_create hsa_amd_ipc_memory_detach
        hsa_amd_ipc_signal_attach hsa_amd_ipc_signal_create hsa_amd_portable_close_dmabuf
        hsa_amd_portable_export_dmabuf hsa_amd_portable_export_dmabuf_v2
        hsa_amd_vmem_export_shareable_handle hsa_amd_vmem_import_shareable_handle;
    "sharing with graphics":
        hsa_amd_image_create hsa_amd_interop_map_buffer hsa_amd_interop_unmap_buffer;
    "memory that migrates":
        hsa_amd_memory_migrate hsa_amd_svm_attributes_get hsa_amd_svm_attributes_set
        hsa_amd_svm_prefetch_async;
    "transfers between files and devices": hsa_amd_ais_file_read hsa_amd_ais_file_write;
    "callbacks on a free":
        hsa_amd_deregister_deallocation_callback hsa_amd_register_deallocation_callback;
    "performance counters and sampling":
        hsa_amd_spm_acquire hsa_amd_spm_release hsa_amd_spm_set_dest_buffer
        hsa_amd_profiling_convert_tick_to_system_domain hsa_ven_amd_pcs_create
        hsa_ven_amd_pcs_create_from_id hsa_ven_amd_pcs_destroy hsa_ven_amd_pcs_flush
        hsa_ven_amd_pcs_iterate_configuration hsa_ven_amd_pcs_start hsa_ven_amd_pcs_stop;
    "the deprecated code objects; use a code object reader":
        hsa_code_object_deserialize hsa_code_object_destroy hsa_code_object_get_info
        hsa_code_object_get_symbol hsa_code_object_get_symbol_from_name
        hsa_code_object_iterate_symbols hsa_code_object_serialize hsa_code_symbol_get_info
        hsa_executable_load_code_object;
    "variables that are defined outside a code object":
        hsa_executable_agent_global_variable_define hsa_executable_global_variable_define
        hsa_executable_readonly_variable_define hsa_executable_load_program_code_object;
    "HSAIL":
        hsa_ext_program_add_module hsa_ext_program_create hsa_ext_program_destroy
        hsa_ext_program_finalize hsa_ext_program_get_info hsa_ext_program_iterate_modules;
    "clearing an image": hsa_ext_image_clear;
    "queues that the host serves":
        hsa_soft_queue_create hsa_amd_queue_intercept_create hsa_amd_queue_intercept_register;
}
