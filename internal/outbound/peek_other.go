//go:build !unix

package outbound

import "net"

// Where a hang-up cannot be seen without waiting, [http.Transport] does it all.
const canPeek = false

func isQuiet(*net.TCPConn) bool { return false }
