//! Samplers: how a kernel's coordinates choose pixels.

use std::fmt;
use std::sync::Arc;

use super::format::coded;
use crate::agent::{Farewell, Interests, Notice};
use crate::{Context, Error, Result};

coded! {
    /// What a sampler gives for a coordinate outside the image.
    Addressing {
        /// Anything: the kernel promises to have none.
        None = 0x1130,
        /// The nearest pixel of the edge.
        Edge = 0x1131,
        /// Zero, with an alpha of 1 if the format has none.
        Border = 0x1132,
        /// The image, repeated.
        Repeat = 0x1133,
        /// The image, repeated with every second copy flipped.
        Mirror = 0x1134,
    }
}

coded! {
    /// How a sampler combines pixels.
    Filter {
        /// It gives the pixel in which the coordinate lies.
        Nearest = 0x1140,
        /// It blends the two nearest in each dimension. Only what is read as floats can be.
        Linear = 0x1141,
    }
}

/// The settings of a [`Sampler`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SamplerDesc {
    /// How it combines pixels.
    pub filter: Filter,
    /// For x, y and z. An OpenCL driver needs all three to be equal.
    pub addressing: [Addressing; 3],
    /// Whether coordinates run from 0 to 1, and not to the size in pixels.
    pub normalized: bool,
}

impl SamplerDesc {
    /// A sampler whose coordinates count pixels.
    pub fn new(filter: Filter, addressing: Addressing) -> Self {
        Self {
            filter,
            addressing: [addressing; 3],
            normalized: false,
        }
    }

    /// Sets whether coordinates run from 0 to 1, as `Repeat` and `Mirror` need them to.
    #[must_use]
    pub fn with_normalized(self, normalized: bool) -> Self {
        Self { normalized, ..self }
    }
}

/// The argument of a `sampler_t` parameter, from [`Context::sampler`].
#[derive(Clone)]
pub struct Sampler {
    desc: SamplerDesc,
    id: u64,
    _farewell: Arc<Farewell>,
}

impl Sampler {
    /// Its settings.
    pub fn desc(&self) -> SamplerDesc {
        self.desc
    }
}

impl Context {
    /// A new sampler.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if no device has images, and [`Error::Invalid`] for `Repeat` or
    /// `Mirror` without normalised coordinates.
    pub fn sampler(&self, desc: SamplerDesc) -> Result<Sampler> {
        super::limits(&self.core)?;
        let wraps = |mode: &&Addressing| matches!(mode, Addressing::Repeat | Addressing::Mirror);
        if let Some(mode) = desc
            .addressing
            .iter()
            .find(wraps)
            .filter(|_| !desc.normalized)
        {
            let reason = format!("{mode:?} addressing needs normalised coordinates");
            return Err(Error::invalid("sampler", reason));
        }
        let engine = &self.core.engine;
        let sampler = engine.ids.sampler.next();
        engine
            .agents
            .notify(Interests::SAMPLERS, || Notice::SamplerCreated { sampler });
        let freed = Notice::SamplerFreed { sampler };
        let _farewell = Arc::new(Farewell::new(&self.core, Interests::SAMPLERS, freed));
        Ok(Sampler {
            desc,
            id: sampler,
            _farewell,
        })
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sampler {}", self.id)
    }
}
