package pgtest

import (
	"errors"
	"os"
	"syscall"
)

// unprivileged says how to run PostgreSQL, which refuses to be root, and gives
// the paths to that user. The server ends with the test's process.
func unprivileged(paths ...string) (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return attributes, nil
	}
	const nobody = 65534
	attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	var err error
	for _, path := range paths {
		err = errors.Join(err, os.Chown(path, nobody, nobody))
	}
	return attributes, err
}
