//! `component/swap`: makes new attempts use another component.

use std::sync::Arc;

use super::Server;
use crate::environment::absolute;
use crate::protocol::{SwapParams, Swapped};
use crate::rpc::RpcError;

pub async fn swap(server: Arc<Server>, SwapParams { path }: SwapParams) -> Result<Swapped, RpcError> {
    server.services.components.swap(&absolute(&path)).await.map_err(|error| RpcError::new(RpcError::FAILED, error))
}
