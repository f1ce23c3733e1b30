//! How a call fails.

use crate::failure::Failure;
use crate::rpc::RpcError;

pub type Reply<T> = Result<T, RpcError>;

pub fn bad_params(why: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::BAD_PARAMS, why)
}

impl From<Failure> for RpcError {
    fn from(failure: Failure) -> Self {
        Self::new(Self::FAILED, format_args!("{}: {}", failure.code.slug(), failure.message))
    }
}
