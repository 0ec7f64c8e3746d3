//! Stops the calls by which a command in plan mode could change something that Landlock does not see.

use std::collections::BTreeMap;
use std::error::Error;

use nix::libc;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

type Fallible<T> = Result<T, Box<dyn Error>>;

const FCHMODAT2: i64 = 452;
/// `setxattrat`. It and every later call, x32's included, look unimplemented, so a new kernel opens no new way.
const FIRST_UNKNOWN_CALL: u32 = 463;

#[rustfmt::skip]
const DENIED: &[i64] = &[
    libc::SYS_fchown, libc::SYS_fchownat, libc::SYS_utimensat,
    libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    // These act on files or processes without the calls that are filtered here.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register, libc::SYS_open_by_handle_at,
    libc::SYS_ptrace, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd, libc::SYS_setns, libc::SYS_bpf,
    // What root could do to the machine.
    libc::SYS_mount, libc::SYS_umount2, libc::SYS_mount_setattr, libc::SYS_move_mount, libc::SYS_fsopen,
    libc::SYS_fspick, libc::SYS_swapon, libc::SYS_swapoff, libc::SYS_acct, libc::SYS_quotactl, libc::SYS_reboot,
    libc::SYS_kexec_load, libc::SYS_init_module, libc::SYS_finit_module, libc::SYS_delete_module,
    libc::SYS_settimeofday, libc::SYS_clock_settime, libc::SYS_clock_adjtime, libc::SYS_adjtimex,
    libc::SYS_sethostname, libc::SYS_setdomainname,
];
#[cfg(target_arch = "x86_64")]
const DENIED_LEGACY: &[i64] =
    &[libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const DENIED_LEGACY: &[i64] = &[];
const CHMOD: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
];
#[rustfmt::skip]
const OUTSIDE: &[i64] = &[
    libc::SYS_socket, libc::SYS_connect, libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_mq_open, libc::SYS_mq_unlink,
    libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl,
    libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
];
#[rustfmt::skip]
const SIGNALS: &[i64] = &[
    libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];
/// Every file system adds ioctls that change attributes, so the harmless ones are named instead.
#[rustfmt::skip]
const IOCTLS: &[libc::Ioctl] = &[
    libc::TCGETS, libc::TCGETS2, libc::TIOCGWINSZ, libc::TIOCGPGRP, libc::FIONREAD, libc::FIONBIO, libc::FIOCLEX,
    libc::FIONCLEX, libc::FS_IOC_GETFLAGS,
];
const F_SETOWN_EX: u64 = 15;

/// A rule that matches when the argument at `index` passes every test.
fn when(index: u8, tests: impl IntoIterator<Item = (SeccompCmpOp, u64)>) -> Fallible<SeccompRule> {
    let tests = tests.into_iter().map(|(op, value)| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value));
    Ok(SeccompRule::new(tests.collect::<Result<_, _>>()?)?)
}

/// Makes these calls return `errno` without being carried out.
fn fail_calls(calls: BTreeMap<i64, Vec<SeccompRule>>, errno: i32) -> Fallible<()> {
    let fail = SeccompAction::Errno(errno as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, fail, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// A `closed` command gets no network either. It is `scoped` if Landlock keeps its signals in.
pub fn restrict(closed: bool, scoped: bool) -> Fallible<()> {
    let always = |calls: &'static [i64]| calls.iter().map(|&call| (call, Vec::new()));
    let mut denied: BTreeMap<_, _> = always(DENIED).chain(always(DENIED_LEGACY)).collect();
    denied.insert(libc::SYS_ioctl, vec![when(1, IOCTLS.iter().map(|&request| (Ne, u64::from(request as u32))))?]);
    if closed {
        denied.extend(always(OUTSIDE));
        // One of a datagram pair can still send to any address.
        let pairs = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| when(1, [(MaskedEq(0xf), kind as u64)]));
        denied.insert(libc::SYS_socketpair, pairs.into_iter().collect::<Result<_, _>>()?);
        denied.insert(libc::SYS_prlimit64, vec![when(0, [(Ne, 0)])?]);
    }
    if closed && !scoped {
        // Before Linux 6.12 nothing tells a command's own children from other processes.
        denied.extend(always(SIGNALS));
        denied.insert(libc::SYS_fcntl, vec![when(1, [(Eq, libc::F_SETOWN as u64)])?, when(1, [(Eq, F_SETOWN_EX)])?]);
    }
    fail_calls(denied, libc::EPERM)?;
    // No known read sets out to change a mode, but Git LFS gives up if it cannot set that of its temporary file. So for
    // those the call does nothing and reports no error.
    fail_calls(always(CHMOD).collect(), if closed { libc::EPERM } else { 0 })?;

    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    Ok(seccompiler::apply_filter(&[
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, FIRST_UNKNOWN_CALL, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ])?)
}
