package sandbox

import (
	"fmt"
	"os"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// These are the versions of Landlock's ABI that brought what we use.
const (
	truncateVersion = 3 // Before it, any file could be emptied.
	scopeVersion    = 6
	socketVersion   = 9
)

const (
	readAccess  = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	fileAccess  = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSResolveUnix
	writeAccess = readAccess | fileAccess | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSRefer |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
)

func supported() error {
	if auditArch() == 0 {
		return fmt.Errorf("it needs an amd64 or arm64 processor, and this is %s", runtime.GOARCH)
	}
	return checkVersion(ll.LandlockGetABIVersion())
}

func checkVersion(version int, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("this kernel has no Landlock, or it is switched off (%w)", err)
	case version < truncateVersion:
		return fmt.Errorf("this kernel has version %d of Landlock, which lets any file be emptied, and version %d came with Linux 6.2", version, truncateVersion)
	}
	return nil
}

// ruleset returns the descriptor of the sandbox's rules. It does not use the library's
// best effort, which would weaken them without a word.
func (s *Sandbox) ruleset(version int) (int, error) {
	config := landlock.Config{HandledAccessFS: landlock.V3.HandledAccessFS}
	if version >= scopeVersion {
		config.HandledAccessFS, config.Scoped = landlock.V6.HandledAccessFS, landlock.V6.Scoped
	}
	if version >= socketVersion {
		config.HandledAccessFS = landlock.V9.HandledAccessFS
	}
	rules := []landlock.Rule{landlock.RWFiles("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom").IgnoreIfMissing()}
	allow := func(access landlock.AccessFSSet, paths []string) {
		for _, path := range paths {
			granted := access & config.HandledAccessFS
			if info, err := os.Stat(path); err != nil || !info.IsDir() {
				granted &= fileAccess
			}
			rules = append(rules, landlock.PathAccess(granted, path))
		}
	}
	allow(readAccess, s.read)
	allow(writeAccess, s.write)
	fd, _, err := config.NewRulesetFD(rules...)
	return fd, err
}
