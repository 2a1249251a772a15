//! What an installed `ironwave` must do: run kernels through each of its C libraries.

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};

use anyhow::{Result, ensure};

use super::Fixture;

/// Gives whether it unpacked libraries into its cache.
pub(super) fn exercise(fixture: &Fixture, ironwave: &Path) -> Result<bool> {
    let sources = fixture.repository().join("xtask/tests/programs");
    for (compiler, source, options) in [
        ("cc", "squares.c", &["-osquares", "-lOpenCL"][..]),
        ("cc", "probe.c", &["-oprobe", "-ldl"]),
        ("cc", "smi.c", &["-osmi", "-ldl"]),
        (
            "hipcc",
            "answer.hip",
            &["-oanswer", "--offload-arch=gfx90a"],
        ),
    ] {
        // hipcc passes its arguments through a shell, so they have no spaces.
        fs::copy(sources.join(source), fixture.path(source))?;
        crate::run(fixture.command(compiler).arg(source).args(options))?;
    }
    let home = fixture.path("my hôme");
    let _ = fs::remove_dir_all(&home);
    let start = |args: &str| {
        let mut command = fixture.command(ironwave);
        command.env("HOME", &home).env_remove("XDG_CACHE_HOME");
        command.args(args.split(' ')).stdin(Stdio::null());
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    // All at once, so that they race to unpack.
    let runs = [
        ("run -- ./squares 4", 0, "0 1 4 9"),
        ("run --backend SIM -- ./answer", 42, "device"),
        ("check --schedules 2 -- ./squares 4", 0, "0 errors"),
        ("check --schedules 1 -- ./squares 5", 1, "[out-of-bounds]"),
        ("run -- ./probe libamdhip64.so.6 libhiprtc.so.6", 0, "HIP 6"),
        ("run -- ./probe libamdhip64.so.7 libhiprtc.so.7", 0, "HIP 7"),
        ("run --devices 1 -- ./smi", 0, "rocm 1 amd 1"),
        ("run -- cat /sys/module/amdgpu/initstate", 0, "live"),
        ("run -- ./probe libhiprtc.so.5", 0, "hiprtc 9"),
    ];
    let children = runs.map(|(args, ..)| start(args));
    let outputs = children.map(|child| child.and_then(Child::wait_with_output));
    for ((args, status, part), output) in runs.into_iter().zip(outputs) {
        let output = output?;
        let text = [output.stdout, output.stderr].concat();
        let text = String::from_utf8_lossy(&text);
        ensure!(
            output.status.code() == Some(status) && text.contains(part),
            "`ironwave {args}` should give status {status} and `{part}`, and gave {}:\n{text}",
            output.status
        );
    }
    let mut cache = fs::read_dir(home.join(".cache/ironwave"))?.flatten();
    Ok(cache.any(|entry| {
        entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(b"libraries-")
    }))
}
