//go:build unix

package outbound

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// isQuiet reports, without waiting, that the peer has neither hung up nor sent anything.
func isQuiet(socket *net.TCPConn) (quiet bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet && err == nil
}
