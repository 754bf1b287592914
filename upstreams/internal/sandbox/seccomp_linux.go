package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are offsets in the kernel's struct seccomp_data. An argument's is that of
// its lower half, on a little-endian processor.
const (
	numberOffset = 0
	archOffset   = 4
	firstOffset  = 16
	secondOffset = 24
)

const (
	// x32Bit marks the calls of amd64's second ABI, which have other numbers.
	x32Bit = 0x40000000
	// socketTypeMask takes the flags off a socket's type.
	socketTypeMask = 0xf
)

// auditArch returns seccomp's name for this processor, or 0 if the filter does not fit it.
func auditArch() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

// filter returns a seccomp program for what this version of Landlock leaves open. Its
// network rules miss MPTCP and, on most kernels, UDP, so no such socket can be made at all.
func (s *Sandbox) filter(version int) []unix.SockFilter {
	type program = []unix.SockFilter
	load := func(offset uint32) program {
		return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
	}
	verdict := func(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
	when := func(test uint16, value uint32, then ...program) program {
		body := slices.Concat(then...)
		return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
	}
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	deny := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES))
	absent := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))

	local, network := allow, allow
	if version < socketVersion {
		// Landlock could not keep the server from the socket of Docker or D-Bus, which run any command.
		local = deny
	}
	if s.noNetwork {
		network = deny
	}
	return slices.Concat(
		load(archOffset),
		when(unix.BPF_JEQ, auditArch(),
			load(numberOffset),
			when(unix.BPF_JGE, x32Bit, absent),
			when(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP, absent), // It makes sockets without the call below.
			when(unix.BPF_JEQ, unix.SYS_KEYCTL, absent),         // The user's keyring holds credentials.
			when(unix.BPF_JEQ, unix.SYS_ADD_KEY, absent),
			when(unix.BPF_JEQ, unix.SYS_REQUEST_KEY, absent),
			when(unix.BPF_JEQ, unix.SYS_SOCKET, load(firstOffset), when(unix.BPF_JEQ, unix.AF_UNIX, local), network),
			when(unix.BPF_JEQ, unix.SYS_SOCKETPAIR,
				load(firstOffset),
				when(unix.BPF_JEQ, unix.AF_UNIX,
					load(secondOffset), program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: socketTypeMask}},
					when(unix.BPF_JEQ, unix.SOCK_STREAM, allow), when(unix.BPF_JEQ, unix.SOCK_SEQPACKET, allow),
					local), // One of a pair of datagram sockets can send to any address.
				network),
			allow),
		absent)
}

func installFilter(filter []unix.SockFilter) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("cannot install a seccomp filter: %w", errno)
	}
	return nil
}
