//! Sharing with OpenGL through the Rust API, on a context of Mesa's that has no display.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use ironwave_backend_sim::Config;
use ironwave_backend_sim::closure::Closures;
use ironwave_core::command::Marker;
use ironwave_core::gl::{Object, ShareGroup};
use libtest_mimic::Trial;

use crate::support::{Rig, name, trial};

pub fn trials() -> Vec<Trial> {
    let has_mesa = Path::new("/usr/share/glvnd/egl_vendor.d/50_mesa.json").exists();
    vec![trial(
        name!(an_acquire_follows_the_release_of_another_queue),
        (!has_mesa).then_some("Mesa's EGL"),
        an_acquire_follows_the_release_of_another_queue,
    )]
}

/// An OpenGL buffer with these bytes.
fn gl_buffer(bytes: &[u8]) -> Object {
    type Handle = *mut c_void;
    const SURFACELESS: u32 = 0x31DD;
    const ARRAY_BUFFER: u32 = 0x8892;
    const DYNAMIC_DRAW: u32 = 0x88E8;
    const VERSION_3: [i32; 3] = [0x3098, 3, 0x3038];
    // SAFETY: the signatures are those of the specifications, and nothing is ever destroyed.
    unsafe {
        let egl = Box::leak(Box::new(libloading::Library::new("libEGL.so.1").unwrap()));
        let find = egl.get::<extern "system" fn(*const c_char) -> Handle>(b"eglGetProcAddress");
        let find = |name: &CStr| find.as_ref().unwrap()(name.as_ptr());
        macro_rules! call {
            ($name:literal($($arg:expr => $type:ty),*) $(-> $result:ty)?) => {
                std::mem::transmute::<Handle, extern "system" fn($($type),*) $(-> $result)?>(
                    find($name),
                )($($arg),*)
            };
        }
        let none = null_mut();
        let display = call!(c"eglGetPlatformDisplay"(
            SURFACELESS => u32, none => Handle, null() => *const isize) -> Handle);
        call!(c"eglInitialize"(display => Handle, none => Handle, none => Handle) -> u32);
        let context = call!(c"eglCreateContext"(
            display => Handle, none => Handle, none => Handle, &VERSION_3 => &[i32; 3]) -> Handle);
        call!(c"eglMakeCurrent"(
            display => Handle, none => Handle, none => Handle, context => Handle) -> u32);
        call!(c"glBindBuffer"(ARRAY_BUFFER => u32, 1 => u32));
        call!(c"glBufferData"(
            ARRAY_BUFFER => u32, bytes.len() => usize, bytes.as_ptr() => *const u8,
            DYNAMIC_DRAW => u32));
        let group = ShareGroup::from_egl(display, context).unwrap();
        assert!(group.finish_current());
        group.buffer(1).unwrap()
    }
}

fn an_acquire_follows_the_release_of_another_queue() {
    let (object, rig) = (
        gl_buffer(&[1; 8]),
        Rig::new(Config::default(), Closures::new()),
    );
    let (new, seen) = (rig.upload(&[2u8; 8]), rig.zeros::<u8>(8));
    rig.queue.acquire_gl(&object, &seen).unwrap();
    assert_eq!(rig.read(&seen), [1; 8]);

    let (late, gate) = (
        rig.context.queue().unwrap(),
        rig.context.runtime().user_event(),
    );
    late.enqueue_after(&[gate.event()], Marker).unwrap();
    late.release_gl(&object, &new).unwrap();
    let acquired = rig.queue.acquire_gl(&object, &seen).unwrap();
    let pause = std::time::Duration::from_millis(100);
    assert!(acquired.wait_timeout(pause).is_err());
    gate.complete();
    assert_eq!(rig.read(&seen), [2; 8]);
}
