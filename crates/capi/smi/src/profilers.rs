//! libroctracer64 and librocprofiler-sdk, which answer that there is no profiler.
//!
//! AMD's attach to a runtime that is not there, and frameworks link to them whether or not they
//! profile.

use std::ffi::c_char;
use std::ptr::null;

use crate::call::answer;

/// Each library's `STATUS_ERROR_NOT_IMPLEMENTED`.
const TRACER_REFUSAL: i32 = -8;
const SDK_REFUSAL: i32 = 17;

answer! { *const c_char = c"Ironwave's simulated devices have no profiler".as_ptr();
    roctracer_error_string rocprofiler_get_status_name rocprofiler_get_status_string
    rocprofiler_thread_trace_decoder_info_string
}

answer! { *const c_char = null();
    roctracer_default_pool roctracer_default_pool_expl roctracer_op_string
    rocprofiler_get_pc_sampling_instruction_not_issued_reason_name
    rocprofiler_get_pc_sampling_instruction_type_name rocprofiler_ompt_start_tool
}

answer! { u32 = 4; roctracer_version_major }
answer! { u32 = 1; roctracer_version_minor }

answer! { i32 = TRACER_REFUSAL;
    roctracer_activity_pop_external_correlation_id roctracer_activity_push_external_correlation_id
    roctracer_close_pool roctracer_close_pool_expl roctracer_disable_activity
    roctracer_disable_callback roctracer_disable_domain_activity roctracer_disable_domain_callback
    roctracer_disable_op_activity roctracer_disable_op_callback roctracer_enable_activity
    roctracer_enable_activity_expl roctracer_enable_callback roctracer_enable_domain_activity
    roctracer_enable_domain_activity_expl roctracer_enable_domain_callback
    roctracer_enable_op_activity roctracer_enable_op_activity_expl roctracer_enable_op_callback
    roctracer_flush_activity roctracer_flush_activity_expl roctracer_flush_buf
    roctracer_get_timestamp roctracer_load roctracer_mark roctracer_next_record roctracer_op_code
    roctracer_open_pool roctracer_open_pool_expl roctracer_set_properties roctracer_start
    roctracer_stop roctracer_unload
}

answer! { i32 = SDK_REFUSAL;
    rocprofiler_assign_callback_thread rocprofiler_at_intercept_table_registration
    rocprofiler_at_internal_thread_create rocprofiler_configure_buffer_dispatch_counting_service
    rocprofiler_configure_buffer_tracing_service
    rocprofiler_configure_callback_dispatch_counting_service
    rocprofiler_configure_callback_tracing_service rocprofiler_configure_device_counting_service
    rocprofiler_configure_device_thread_trace_service
    rocprofiler_configure_dispatch_thread_trace_service
    rocprofiler_configure_external_correlation_id_request_service
    rocprofiler_configure_pc_sampling_service rocprofiler_configure_spm_service
    rocprofiler_context_is_active rocprofiler_context_is_valid rocprofiler_create_buffer
    rocprofiler_create_callback_thread rocprofiler_create_context rocprofiler_create_counter_config
    rocprofiler_destroy_buffer rocprofiler_destroy_counter_config rocprofiler_flush_buffer
    rocprofiler_force_configure rocprofiler_get_thread_id rocprofiler_get_timestamp
    rocprofiler_get_version rocprofiler_get_version_triplet rocprofiler_is_finalized
    rocprofiler_is_initialized rocprofiler_iterate_agent_supported_counters
    rocprofiler_iterate_buffer_tracing_kind_operations rocprofiler_iterate_buffer_tracing_kinds
    rocprofiler_iterate_buffer_tracing_record_args
    rocprofiler_iterate_callback_tracing_kind_operation_args
    rocprofiler_iterate_callback_tracing_kind_operations rocprofiler_iterate_callback_tracing_kinds
    rocprofiler_iterate_counter_dimensions rocprofiler_load_counter_definition
    rocprofiler_ompt_is_finalized rocprofiler_ompt_is_initialized
    rocprofiler_pop_external_correlation_id rocprofiler_push_external_correlation_id
    rocprofiler_query_available_agents rocprofiler_query_buffer_tracing_kind_name
    rocprofiler_query_buffer_tracing_kind_operation_name
    rocprofiler_query_callback_tracing_kind_name
    rocprofiler_query_callback_tracing_kind_operation_name rocprofiler_query_counter_info
    rocprofiler_query_counter_instance_count
    rocprofiler_query_external_correlation_id_request_kind_name
    rocprofiler_query_intercept_table_name rocprofiler_query_pc_sampling_agent_configurations
    rocprofiler_query_record_counter_id rocprofiler_query_record_dimension_position
    rocprofiler_sample_device_counting_service rocprofiler_start_context rocprofiler_stop_context
    rocprofiler_thread_trace_decoder_codeobj_load rocprofiler_thread_trace_decoder_codeobj_unload
    rocprofiler_thread_trace_decoder_create rocprofiler_thread_trace_decoder_destroy
    rocprofiler_trace_decode
}
