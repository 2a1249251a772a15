//! What an error of sharing with OpenGL is about.

use std::fmt;

use crate::Error;

/// What an [`Error::Gl`] refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// The context or its display.
    Context,
    /// A buffer or a texture.
    Object,
    /// A level of a texture.
    MipLevel,
    /// A texture's internal format.
    Format,
}

impl Subject {
    pub(super) fn refused(self, reason: impl Into<String>) -> Error {
        let reason = reason.into();
        Error::Gl { what: self, reason }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Context => "OpenGL context",
            Self::Object => "OpenGL object",
            Self::MipLevel => "mip level",
            Self::Format => "image format",
        })
    }
}
