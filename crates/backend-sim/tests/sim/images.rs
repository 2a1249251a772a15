//! The checks see each pixel that a kernel or a transfer touches.

use ironwave_core::{
    ChannelOrder, ChannelType, Grid, Image, ImageDesc, ImageFormat, ImageKind, QueueOptions,
};
use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::support::{Build, OPENCL, Rig, for_builds};
use crate::undefined::{assert_found, assert_silent, checked};

pub fn trials() -> Vec<Trial> {
    for_builds![
        OPENCL, on |gpu| gpu.model().has_images();
        an_unwritten_pixel_is_found_once_it_has_weight,
        each_channel_is_followed_through_a_store_and_a_load,
        an_unwritten_coordinate_is_an_address,
        work_items_race_on_a_pixel,
        commands_race_on_an_image,
    ]
    .collect()
}

fn row(rig: &Rig, channel: ChannelType) -> Image {
    let format = ImageFormat::new(ChannelOrder::Rg, channel);
    rig.context
        .image(ImageDesc::new(ImageKind::D2, format, [64, 1]))
        .unwrap()
}

fn kinds(rig: &Rig) -> Vec<Kind> {
    rig.sim.findings().iter().map(|it| it.kind).collect()
}

fn an_unwritten_pixel_is_found_once_it_has_weight(build: Build) {
    let rig = checked(build, "images.cl");
    let (image, out) = (row(&rig, ChannelType::Unorm8), rig.zeros::<f32>(256));
    for x in (0..64).step_by(2) {
        rig.queue
            .fill_image(&image.view(x, 1).unwrap(), 0_u16)
            .unwrap();
    }
    let blend = |shift: f32| {
        rig.undefined(|| {
            rig.run("blend", 64, (&image, shift, &out)).unwrap();
            rig.read(&out);
        })
    };
    assert_silent(&blend(0.0), "the centres");
    assert_found(&blend(0.25), "between pixels", &["unwritten bytes of mem"]);
}

fn each_channel_is_followed_through_a_store_and_a_load(build: Build) {
    let rig = checked(build, "images.cl");
    let (image, out) = (row(&rig, ChannelType::U8), rig.zeros::<u32>(64));
    let linear = ImageDesc::new(ImageKind::D1Buffer, image.desc().format, 64);
    let linear = Image::over(image.bytes(), linear).unwrap();
    rig.run("paint", 64, (&image, 1, &rig.unwritten())).unwrap();
    let triple = |channel: i32| {
        rig.undefined(|| {
            rig.run("triple", 64, (&linear, channel, &out)).unwrap();
            rig.read(&out);
        })
    };
    assert_silent(&triple(0), "red");
    assert_found(&triple(1), "green", &["unwritten bytes of mem"]);
}

fn an_unwritten_coordinate_is_an_address(build: Build) {
    let rig = checked(build, "images.cl");
    let (image, out) = (row(&rig, ChannelType::U8), rig.zeros::<u32>(256));
    rig.queue.fill_image(&image, 0_u16).unwrap();
    let rows = rig.unwritten().cast::<i32>().unwrap();
    let found = rig.undefined(|| rig.run("gather", 64, (&image, &rows, &out)).unwrap());
    assert_found(&found, "gather", &["decides an address"]);
}

fn work_items_race_on_a_pixel(build: Build) {
    let rig = checked(build, "images.cl");
    let (image, greens) = (row(&rig, ChannelType::U8), rig.zeros::<u32>(64));
    rig.run("paint", Grid::groups(2, 32), (&image, 1, &greens))
        .unwrap();
    assert_eq!(kinds(&rig), []);
    rig.run("paint", Grid::groups(2, 32), (&image, 33, &greens))
        .unwrap();
    assert!(
        kinds(&rig).contains(&Kind::KernelRace),
        "{:?}",
        rig.sim.findings()
    );
}

fn commands_race_on_an_image(build: Build) {
    let rig = checked(build, "images.cl");
    let (image, out) = (row(&rig, ChannelType::Unorm8), rig.zeros::<f32>(256));
    let other = rig
        .context
        .queue_with(QueueOptions::new().with_manual_order())
        .unwrap();
    rig.queue.fill_image(&image, 0_u16).unwrap().wait().unwrap();
    // The kernel reads only the even pixels.
    for (x, races) in [(1, false), (2, true)] {
        let read = rig
            .launch_on(&rig.queue, "blend", 64, (&image, 0_f32, &out))
            .unwrap();
        let written = other.fill_image(&image.view(x, 1).unwrap(), 1_u16).unwrap();
        read.wait().and(written.wait()).unwrap();
        assert_eq!(
            kinds(&rig).contains(&Kind::StreamRace),
            races,
            "{:?}",
            rig.sim.findings()
        );
    }
}
