package upstreams

import "syscall"

// dieWithParent is second best: it reaches no grandchild, and it also fires if
// the thread that started the child ends.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
