//! Everything that differs between operating systems. A port to another system changes only this file.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

#[cfg(not(unix))]
compile_error!("copilot-harness runs on Linux and macOS; on Windows, run OpenClaw in WSL2");

/// A Raspberry Pi's kernel may give a process 512 GiB of addresses. At wasmtime's usual 4 GiB for each sandbox, a few
/// dozen turns with policies would use them up.
pub const MAY_LACK_ADDRESS_SPACE: bool = cfg!(all(target_os = "linux", target_arch = "aarch64"));

/// The platform as npm package names spell it.
pub fn npm_platform() -> String {
    let os = match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        "linux" if has_musl() => "linuxmusl",
        other => other,
    };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}-{arch}")
}

/// Whether the machine's C library is musl. A shim built for musl is static and runs on glibc too, so it asks the shell,
/// whose first page names its loader.
fn has_musl() -> bool {
    let is_glibc = |shell: Vec<u8>| memchr::memmem::find(&shell[..shell.len().min(4096)], b"/ld-linux").is_some();
    cfg!(target_env = "musl") && !std::fs::read("/bin/sh").is_ok_and(is_glibc)
}

/// Keeps glibc from holding on to freed memory, which by default it does for each of many threads.
pub fn tune_allocator() {
    // SAFETY: `mallopt` takes no pointers, and locks the allocator itself.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// Gives freed memory back to the system, after work such as compiling that needed much of it briefly.
pub fn release_free_memory() {
    // SAFETY: `malloc_trim` takes no pointers, and locks the allocator itself.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// What any program needs from its environment.
pub const BASE_VARIABLES: &[&str] = &[
    "HOME",
    "PATH",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

/// A process group that dies with the shim, even when the shim is killed outright.
pub struct ProcessGroup {
    /// A shell that leads the group, and kills it when its pipe from the shim closes. Until the shim reaps it, the
    /// system cannot reuse the group's id.
    sentinel: Child,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        // The pause lets the runtime, whose input closed at the same moment, end by itself.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read line; sleep 1; kill -s KILL 0"]).env_clear().env("PATH", "/usr/bin:/bin");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self { sentinel: command.spawn()? })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id().map_or(0, |pid| pid.as_raw_nonzero().get())).spawn()
    }

    fn id(&self) -> Option<Pid> {
        Pid::from_raw(self.sentinel.id()?.try_into().ok()?)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(group) = self.id() {
            // An error means that the group is gone already.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

#[cfg(target_os = "macos")]
pub fn resident_bytes(pid: u32) -> Option<u64> {
    let mut task = std::mem::MaybeUninit::<libc::proc_taskinfo>::uninit();
    let (pid, size) = (pid.try_into().ok()?, size_of_val(&task).try_into().ok()?);
    // SAFETY: the call writes at most `size` bytes, and the buffer is read only if it wrote them all.
    unsafe {
        let written = libc::proc_pidinfo(pid, libc::PROC_PIDTASKINFO, 0, task.as_mut_ptr().cast(), size);
        (written == size).then(|| task.assume_init().pti_resident_size)
    }
}

#[cfg(not(target_os = "macos"))]
pub fn resident_bytes(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim_end_matches("kB");
    Some(kilobytes.trim().parse::<u64>().ok()? * 1024)
}

/// None unless the error says that descriptors or processes have run out.
pub fn remedy_for(error: &io::Error) -> Option<&'static str> {
    // The message is compared because a library that adds a path to an error drops its number.
    let is = |errno: Errno| error.to_string().contains(&io::Error::from(errno).to_string());
    if is(Errno::MFILE) || is(Errno::NFILE) {
        Some("allow it more file descriptors (ulimit -n)")
    } else {
        (is(Errno::AGAIN) || is(Errno::NOMEM)).then_some("allow it more processes (ulimit -u) or memory")
    }
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn open_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Creates the file and its folder if they are missing. The file can be read as well.
pub fn append_to_private_file(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
    open().or_else(|error| path.parent().map_or(Err(error), create_private_dir).and_then(|()| open()))
}

/// Creates a private file whose lock shows that this process still lives. Until it is locked, another process may take it
/// for abandoned and remove it.
pub fn create_locked_file(path: &Path) -> io::Result<File> {
    loop {
        let file = append_to_private_file(path)?;
        file.lock()?;
        if is_at(&file, path) {
            return Ok(file);
        }
    }
}

/// Locks a file that [`create_locked_file`] made, if its process is gone.
pub fn claim_abandoned_file(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock().is_ok() && is_at(file, path))
}

/// Whether the path still leads to this file. A backup's hard link keeps a file alive after it has been replaced.
pub fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: io::Result<std::fs::Metadata>| metadata.ok().map(|it| (it.dev(), it.ino()));
    identity(file.metadata()).is_some_and(|own| Some(own) == identity(path.metadata()))
}

/// Takes over a socket that the parent left open at this descriptor, and keeps it from the runtime's processes.
pub fn inherited_socket(descriptor: i32) -> io::Result<tokio::net::UnixStream> {
    if !Path::new("/dev/fd").join(descriptor.to_string()).metadata()?.file_type().is_socket() {
        return Err(io::Error::other("it is not a socket"));
    }
    // SAFETY: the descriptor is open, and the caller has it from the command line, so nothing else owns it.
    let inherited = unsafe { UnixStream::from_raw_fd(descriptor) };
    // Unlike the original, the copy closes when a program is started.
    let socket = inherited.try_clone()?;
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}

/// Stdin and stdout. Tokio's own versions pass every message through another thread, which is not needed for a pipe
/// or a socket.
pub fn stdio() -> io::Result<(Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>)> {
    let input: Box<dyn AsyncRead + Send + Unpin> = match pollable(io::stdin())? {
        Some(input) => Box::new(pipe::Receiver::from_owned_fd_unchecked(input)?),
        None => Box::new(tokio::io::stdin()),
    };
    let output: Box<dyn AsyncWrite + Send + Unpin> = match pollable(io::stdout())? {
        Some(output) => Box::new(pipe::Sender::from_owned_fd_unchecked(output)?),
        None => Box::new(tokio::io::stdout()),
    };
    Ok((input, output))
}

/// A non-blocking copy of a pipe or socket. None if stderr shares it, because the log expects its writes to block.
fn pollable(stream: impl AsFd) -> io::Result<Option<OwnedFd>> {
    let copy = File::from(stream.as_fd().try_clone_to_owned()?);
    let (ours, log) = (copy.metadata()?, File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata()?);
    let is_pollable = (ours.file_type().is_fifo() || ours.file_type().is_socket()) && ours.ino() != log.ino();
    Ok(is_pollable.then(|| rustix::io::ioctl_fionbio(&copy, true).map(|()| copy.into())).transpose()?)
}

/// Resolves on Ctrl-C or a request to terminate. Both are caught from this call on.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn resident_memory_is_known_for_a_live_process_alone() {
        assert!(super::resident_bytes(std::process::id()).is_some_and(|bytes| (1 << 20..1 << 34).contains(&bytes)));
        assert_eq!(super::resident_bytes(i32::MAX.cast_unsigned()), None);
    }
}
