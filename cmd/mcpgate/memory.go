package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneMemory sets GOGC once, unless the user has, and frees memory when the gateway is idle.
func tuneMemory(ctx context.Context) {
	// With Go's 100, a live heap of a few MiB is collected every few hundred calls. But
	// 100 suits the first seconds, in which clients list and so every tool is sealed.
	if os.Getenv("GOGC") == "" {
		time.AfterFunc(5*time.Second, func() { debug.SetGCPercent(300) })
	}
	go freeWhenIdle(ctx)
}

// freeWhenIdle returns garbage to the system in the first quiet second after a burst
// of work. Sealing a list of tools leaves ten times what it keeps, which the runtime
// would hold on to for minutes.
func freeWhenIdle(ctx context.Context) {
	const quietBytes, burstBytes = 256 << 10, 4 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLastTick, atLastFree uint64
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-atLastTick < quietBytes && allocated-atLastFree > burstBytes {
			debug.FreeOSMemory()
			atLastFree = allocated
		}
		atLastTick = allocated
	}
}
