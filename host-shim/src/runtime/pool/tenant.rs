//! Whom a process serves, and why.

/// The agent and account that a process serves.
#[derive(Clone)]
pub struct Tenant {
    pub agent_id: String,
    pub profile_id: Option<String>,
    pub purpose: Purpose,
}

/// Why a process is wanted. One purpose may take a process with the same launch over from those listed before it.
#[derive(Clone, PartialEq, PartialOrd)]
pub enum Purpose {
    /// A query that needs a new process, because an older one would repeat what it learnt as it started.
    FreshQuery,
    /// To ask about the account. The process is stopped once it has answered, so that a gateway which lists each
    /// agent's models does not fill the pool.
    Query,
    /// To wait for the first attempt, for as long as that takes.
    WarmUp,
    /// To run the attempts that have this pool key, which the guest chose.
    Attempts(String),
}
