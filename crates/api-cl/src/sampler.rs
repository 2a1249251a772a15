//! A sampler object.

use std::sync::Arc;

use ironwave_core::{self as core, Addressing, Filter, SamplerDesc};

use crate::consts::*;
use crate::error::bail;
use crate::object::object;
use crate::{Context, Error, Header, Info, Result, properties};

/// An OpenCL sampler.
pub struct Sampler {
    header: Header,
    core: core::Sampler,
    /// The list that `clCreateSamplerWithProperties` was given.
    as_passed: Vec<u64>,
    context: Arc<Context>,
}

object!(Sampler);

impl Sampler {
    /// `clCreateSampler`, with a `CL_ADDRESS_` and a `CL_FILTER_` constant.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for an unknown mode, or a repeating one without normalised coordinates,
    /// and `CL_INVALID_OPERATION` if no device has images.
    pub fn new(
        context: &Arc<Context>,
        normalized: bool,
        addressing: u32,
        filter: u32,
    ) -> Result<Arc<Self>> {
        Self::create(
            context,
            [normalized.into(), addressing.into(), filter.into()],
            Vec::new(),
        )
    }

    /// `clCreateSamplerWithProperties`, given each name with its value, or no list at all.
    ///
    /// # Errors
    /// Those of [`Sampler::new`], and `CL_INVALID_VALUE` for an unknown or repeated name.
    pub fn with_properties(
        context: &Arc<Context>,
        list: Option<&[(u64, u64)]>,
    ) -> Result<Arc<Self>> {
        let names = [
            CL_SAMPLER_NORMALIZED_COORDS,
            CL_SAMPLER_ADDRESSING_MODE,
            CL_SAMPLER_FILTER_MODE,
        ];
        let as_passed = list.map(|list| properties::check(list, &names, "a sampler"));
        let defaults = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST];
        let values = std::array::from_fn(|at| {
            properties::value(list.unwrap_or_default(), names[at]).unwrap_or(defaults[at].into())
        });
        Self::create(context, values, as_passed.transpose()?.unwrap_or_default())
    }

    fn create(context: &Arc<Context>, values: [u64; 3], as_passed: Vec<u64>) -> Result<Arc<Self>> {
        let [normalized, addressing, filter] =
            values.map(|it| u32::try_from(it).unwrap_or(u32::MAX));
        let (Some(addressing), Some(filter), ..=CL_TRUE) = (
            Addressing::from_code(addressing),
            Filter::from_code(filter),
            normalized,
        ) else {
            bail!(
                CL_INVALID_VALUE,
                "{values:x?} are no `cl_bool`, addressing mode and filter mode"
            );
        };
        let desc = SamplerDesc::new(filter, addressing).with_normalized(normalized == CL_TRUE);
        Ok(Arc::new(Self {
            header: Header::default(),
            core: context.core()?.sampler(desc)?,
            as_passed,
            context: context.clone(),
        }))
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(crate) fn core(&self) -> &core::Sampler {
        &self.core
    }

    fn query(&self, name: u32) -> Result<Info> {
        let desc = self.core.desc();
        Ok(match name {
            CL_SAMPLER_CONTEXT => self.context().into(),
            CL_SAMPLER_NORMALIZED_COORDS => desc.normalized.into(),
            CL_SAMPLER_ADDRESSING_MODE => desc.addressing[0].code().into(),
            CL_SAMPLER_FILTER_MODE => desc.filter.code().into(),
            CL_SAMPLER_PROPERTIES => Info::Properties(self.as_passed.clone()),
            _ => return Err(Error::unknown_query(name)),
        })
    }
}
