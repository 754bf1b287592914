package main

import (
	"os"
	"runtime"
)

// headroom is garbage that a busy gateway may make between collections. Its live
// heap is a few MiB, so by default Go would collect every hundred calls or so.
const headroom = 16 << 20

// reserveHeadroom holds a block that the collector counts, but that takes no
// memory since it is never touched. It leaves a user's own tuning alone.
func reserveHeadroom() (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	block := make([]byte, headroom)
	return func() { runtime.KeepAlive(block) }
}
