//! The list of targets.

mod machine;
mod objects;
mod private;
mod programs;
mod reports;
mod rig;

use crate::{Target, corpus, mutate};

macro_rules! targets {
    ($($module:ident::$name:ident: $corpus:expr, $mutate:expr, $quick:expr;)*) => {
        /// Every target.
        pub const TARGETS: &[Target] = &[$(Target {
            name: stringify!($name),
            run: $module::$name,
            corpus: $corpus,
            mutate: $mutate,
            quick: $quick,
        }),*];
    };
}

targets! {
    objects::code_object: corpus::committed, mutate::elf::any, 400;
    objects::bundle: objects::bundles, mutate::binary, 300;
    objects::line_tables: corpus::compiled, mutate::elf::debug_information, 100;
    objects::disassembly: objects::instructions, objects::mutate_instructions, 1000;
    objects::printf_buffer: objects::printf_buffers, mutate::mixed, 2000;
    objects::printf_message: objects::printf_messages, mutate::mixed, 2000;
    objects::symbol: objects::symbols, mutate::text, 500;
    programs::source_text: programs::source_texts, mutate::mixed, 1000;
    programs::target_id: programs::target_ids, mutate::text, 1000;
    programs::clang_options: programs::option_lines, mutate::text, 1000;
    programs::opencl_options: programs::option_lines, mutate::text, 200;
    programs::compiler_output: programs::compiler_outputs, mutate::text, 1000;
    programs::cache_entry: programs::cache_entries, mutate::binary, 1000;
    programs::stored_binary: programs::stored_binaries, mutate::binary, 2000;
    private::driver_options: programs::option_lines, mutate::text, 300;
    private::ptx_declarations: private::ptx_texts, mutate::text, 1000;
    private::ptx_waits: private::ptx_texts, mutate::text, 1000;
    private::ptx_lists: private::ptx_sections, mutate::text, 1000;
    private::host_instruction: private::host_instructions, mutate::binary, 2000;
    reports::suppressions: reports::suppression_files, mutate::text, 1000;
    reports::replay_line: reports::replay_lines, mutate::text, 200;
    reports::journal: reports::journals, mutate::text, 200;
    reports::report: reports::reports, mutate::text, 400;
    machine::image: machine::images, machine::mutate_image, 200;
    machine::image_descriptor: machine::streams, machine::mutate_descriptor, 100;
    machine::stream: machine::streams, machine::mutate_stream, 300;
    machine::launch: machine::launches, machine::mutate_launch, 150;
    machine::launch_with_lines: machine::launches_with_lines, machine::mutate_launch, 50;
}

/// The refusal that an error stands for.
fn refusal(error: impl ToString) -> String {
    let message = error.to_string();
    assert!(!message.is_empty(), "a refusal gives no reason");
    message
}
