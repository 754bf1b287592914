package process

import (
	"cmp"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a job object that holds a child and its descendants. Launchers
// such as npx run the real server as a grandchild.
type group struct{ end func() }

func startGroup(cmd *exec.Cmd, start func(*exec.Cmd) error) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := quoteForBatchFile(cmd); err != nil {
		return group{}, err
	}
	if err := start(cmd); err != nil {
		return group{}, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	g := group{sync.OnceFunc(func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = windows.CloseHandle(job)
	})}
	if err == nil {
		// The handle closes however the gateway ends, and takes the job with it.
		var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
		limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
		_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
			uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	}
	var assigned error
	if err == nil {
		err = cmd.Process.WithHandle(func(process uintptr) {
			assigned = windows.AssignProcessToJobObject(job, windows.Handle(process))
		})
	}
	if err = cmp.Or(err, assigned); err != nil {
		g.end()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return group{}, fmt.Errorf("put the process in a job object: %w", err)
	}
	return g, nil
}

// Windows has nothing like SIGTERM for a process without a window.
func (g group) terminate() {}
func (g group) kill()      { g.end() }

// killRemaining kills the descendants of a child that has exited.
func (g group) killRemaining() { g.end() }
