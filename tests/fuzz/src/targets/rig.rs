//! A simulator that launches any kernel, beside host memory that no kernel may reach.

#![allow(unsafe_code, reason = "launching and lending host memory are unsafe")]

use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use ironwave_amdgpu_isa::abi;
use ironwave_backend_sim::{Config, Jit, Simulator};
use ironwave_core::command::Raw;
use ironwave_core::{Addressing, Buffer, ChannelOrder, ChannelType, Context, Filter, Grid, Image};
use ironwave_core::{ImageDesc, ImageFormat, ImageKind, Kernel, ParamKind, Queue, Result};
use ironwave_core::{Runtime, SamplerDesc};

/// The bytes of each buffer, and of the guard on each side of the host's.
const SIZE: usize = 8 << 10;
const SECRET: &[u8; 8] = b"\xf1secret\x1f";

/// It is never freed, so a command that outlives a panic cannot write to freed memory.
static HOST: Mutex<[u8; 3 * SIZE]> = Mutex::new([0; _]);

pub struct Rig {
    pub simulator: Simulator,
    pub context: Context,
    pub queue: Queue,
}

/// The choices of a launch, a byte each.
#[derive(Clone, Copy)]
pub struct Control(pub [u8; 8]);

impl Control {
    pub fn kernel(self) -> usize {
        self.0[0].into()
    }

    pub fn config(self) -> Config {
        let config = Config::default().with_checks(self.0[1] & 1 == 1);
        let jit = if self.0[1] & 32 == 0 {
            Jit::Always
        } else {
            Jit::Off
        };
        let config = config.with_jit(jit).with_avx512(self.0[2] & 1 == 0);
        config.with_seed(self.0[2].into())
    }

    fn leaves_memory_unwritten(self) -> bool {
        self.0[1] & 6 == 6
    }

    fn is_cooperative(self) -> bool {
        self.0[1] & 24 == 24
    }

    fn pick<T: Copy>(self, byte: usize, items: &[T]) -> T {
        items[usize::from(self.0[byte]) % items.len()]
    }

    fn image(self, over: &Buffer<u8>, kind: Option<ImageKind>) -> Result<Image> {
        let kind = kind.unwrap_or(self.pick(5, ImageKind::ALL));
        let channel = self.pick(6, ChannelType::ALL);
        let formats =
            [ChannelOrder::Rgba, ChannelOrder::Rgb].map(|it| ImageFormat::new(it, channel));
        let format = formats[usize::from(formats[0].pixel_size().is_none())];
        let size = [0, 1, 2].map(|axis| if axis < kind.dimensions() { 8 } else { 1 });
        Image::over(over, ImageDesc::new(kind, format, size))
    }

    fn sampler(self) -> SamplerDesc {
        let addressing = self.pick(7, Addressing::ALL);
        let wraps = matches!(addressing, Addressing::Repeat | Addressing::Mirror);
        let desc = SamplerDesc::new(self.pick(7, Filter::ALL), addressing);
        desc.with_normalized(wraps || self.0[7] & 16 != 0)
    }
}

impl Rig {
    /// Its limits are low enough that an endless kernel soon fails.
    pub fn new(config: Config) -> Self {
        let config = config
            .with_devices(1)
            .with_memory(1 << 30)
            .with_step_limit(20_000);
        let config = config.with_host_timeout(Duration::from_millis(2));
        let simulator = Simulator::new(config.with_captured_output(true));
        let context = Runtime::new(simulator.clone()).unwrap().context().unwrap();
        let queue = context.queue().unwrap();
        Self {
            simulator,
            context,
            queue,
        }
    }

    /// Runs `kernel` with arguments that fit it, and checks that it stayed in its memory.
    ///
    /// Pointers go to device memory and to the host's in turn. A value of eight bytes can be the
    /// address of a guard or an edge, and one of 64 is an image's and a sampler's descriptors xor `noise`.
    pub fn launch(&self, kernel: &Kernel, control: Control, noise: &[u8]) -> Result<()> {
        let mut host = HOST.lock().unwrap_or_else(PoisonError::into_inner);
        let (guard, small) = (SECRET.repeat(SIZE / 8), [1, 0, 0, 0].repeat(SIZE / 4));
        host.copy_from_slice(&[&guard[..], &small, &guard].concat());
        let start = NonNull::from(&mut *host).cast::<u8>();
        // SAFETY: the bytes are static, and are not used again until the launch has ended.
        let lent = unsafe { self.context.register_raw(start.add(SIZE), SIZE) }?;
        let device = match control.leaves_memory_unwritten() {
            true => self.queue.buffer(SIZE)?,
            false => self.queue.upload(&small)?,
        };
        let at = |offset: usize| (start.addr().get() + offset) as u64;
        let guards = [0, SIZE - 2, 2 * SIZE - 2, 2 * SIZE].map(at);
        let edges = [
            0,
            u64::MAX - 3,
            abi::SHARED_APERTURE - 2,
            abi::PRIVATE_APERTURE + 0xffff_fffe,
        ];
        let stray = control.pick(2, [guards, guards, edges].as_flattened());
        let result = self.run(kernel, control, [&device, &lent], stray, noise);

        let mut seen = vec![0; SIZE];
        // A failed kernel may fail the read too.
        drop(self.context.queue()?.read_blocking(&device, &mut seen));
        self.simulator
            .finish()
            .iter()
            .for_each(|it| drop(it.to_string()));
        drop(lent);
        let is_intact = host[..SIZE] == guard && host[2 * SIZE..] == guard;
        assert!(is_intact, "the kernel wrote outside its memory");
        seen.extend(&host[SIZE..2 * SIZE]);
        seen.extend(self.simulator.take_output().bytes());
        let leak = memchr::memmem::find(&seen, &SECRET[..4]);
        assert!(leak.is_none(), "the kernel read outside its memory");
        result
    }

    fn run(
        &self,
        kernel: &Kernel,
        control: Control,
        buffers: [&Buffer<u8>; 2],
        stray: u64,
        noise: &[u8],
    ) -> Result<()> {
        let (info, sampler) = (kernel.info(), self.context.sampler(control.sampler())?);
        let device_queue = self.context.default_device_queue(0, None)?;
        let (mut values, mut images) = (Vec::new(), Vec::new());
        for (index, param) in info.params.iter().enumerate() {
            let size = match param.kind {
                ParamKind::Value { size } => size.unwrap_or(4),
                _ => 0,
            };
            let kind = param.type_name.as_deref().and_then(ImageKind::parse);
            let image = control.image(buffers[index % 2], kind)?;
            let mut value = match size {
                8 if control.0[4] & 4 == 0 => stray.to_le_bytes().to_vec(),
                64 => {
                    let words = image.texture_object(&sampler)?;
                    let bytes = words.into_iter().flat_map(u32::to_le_bytes);
                    bytes.zip(noise).map(|(byte, noise)| byte ^ noise).collect()
                }
                _ => vec![control.0[4] >> 3],
            };
            value.resize(size, 0);
            values.push(value);
            images.push(image);
        }
        let argument = |index: usize| match info.params[index].kind {
            ParamKind::Memory { .. } => Raw::Memory(buffers[index % 2]),
            ParamKind::Local { .. } => Raw::Local(1024),
            ParamKind::Image { .. } => Raw::Image(&images[index]),
            ParamKind::Sampler => Raw::Sampler(&sampler),
            ParamKind::Queue => Raw::Queue(&device_queue),
            _ => Raw::Value(&values[index]),
        };
        let args: Vec<Raw<'_>> = (0..info.params.len()).map(argument).collect();
        let width = control
            .pick(3, &[1, 3, 64, 70, 128])
            .min(info.max_group_size);
        let mut grid = Grid::groups([2, 1, 1], info.required_group.unwrap_or([width, 1, 1]));
        if control.is_cooperative() {
            grid = grid.with_cooperative();
        }
        // SAFETY: the simulator stops a kernel that leaves its memory, which is what is tested.
        unsafe { self.queue.launch(kernel, grid, &args[..]) }?.wait()
    }
}
