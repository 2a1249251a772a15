// CuPy and JAX link to ROCm's profilers, which Debian does not package and no case uses.
// This is built under their names, and each of its functions fails.

#define FAILS(name) int name(void) { return 1; }

FAILS(roctracer_start)
FAILS(roctracer_stop)
FAILS(rocprofiler_assign_callback_thread)
FAILS(rocprofiler_configure_buffer_tracing_service)
FAILS(rocprofiler_configure_callback_tracing_service)
FAILS(rocprofiler_context_is_valid)
FAILS(rocprofiler_create_buffer)
FAILS(rocprofiler_create_callback_thread)
FAILS(rocprofiler_create_context)
FAILS(rocprofiler_flush_buffer)
FAILS(rocprofiler_force_configure)
FAILS(rocprofiler_get_timestamp)
FAILS(rocprofiler_iterate_callback_tracing_kind_operations)
FAILS(rocprofiler_iterate_callback_tracing_kinds)
FAILS(rocprofiler_query_available_agents)
FAILS(rocprofiler_query_callback_tracing_kind_name)
FAILS(rocprofiler_query_callback_tracing_kind_operation_name)
FAILS(rocprofiler_start_context)
FAILS(rocprofiler_stop_context)

const char *rocprofiler_get_status_string(void) { return "no profiler is installed"; }
