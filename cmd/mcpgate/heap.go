package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is the garbage that a busy gateway may make between collections.
	// Its live heap is a few MiB, so by default Go would collect every few hundred calls.
	headroom = 48 << 20
	// It is busy if it allocates busyBytes in one heapTick.
	busyBytes = 8 << 20
	heapTick  = 250 * time.Millisecond
	// quietTicks in a row make it idle.
	quietTicks = 8
)

// paceCollector trades memory for CPU while the gateway is busy, and gives the
// memory back when it is not. It leaves a user's own tuning alone.
func paceCollector() (stop func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(heapTick)
		defer ticker.Stop()
		samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
		var p pacer
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			metrics.Read(samples)
			if percent, idle := p.tick(samples[0].Value.Uint64(), samples[1].Value.Uint64()); percent > 0 {
				if debug.SetGCPercent(percent); idle {
					debug.FreeOSMemory()
				}
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

type pacer struct {
	allocated uint64
	quiet     int
}

// tick returns the collector's percentage, or zero to leave it, and whether the gateway has just become idle.
func (p *pacer) tick(allocated, live uint64) (percent int, idle bool) {
	busy := allocated-p.allocated >= busyBytes
	if p.allocated = allocated; busy {
		p.quiet = 0
		return int(max(100, 100*headroom/max(live, 4<<20))), false
	}
	if p.quiet++; p.quiet == quietTicks {
		return 100, true
	}
	return 0, false
}
