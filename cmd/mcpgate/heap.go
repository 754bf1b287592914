package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is the garbage that the gateway may make between collections. Its
	// live heap is a few MiB, so by default Go would collect every few hundred calls.
	headroom = 24 << 20
	// A large catalog takes longer to mark, and gets twice its size, up to this.
	mostHeadroom = 128 << 20
	// It is busy if it allocates busyBytes in one heapTick.
	busyBytes = 4 << 20
	heapTick  = 250 * time.Millisecond
	// What starting up took is given back soon. Calls come in bursts, and each
	// would pay to map that memory again, so theirs is kept for longer.
	firstRest = 2 * time.Second
	laterRest = time.Minute
)

// paceCollector trades memory for CPU, and gives the memory back when the
// gateway rests. It leaves a user's own tuning alone.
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
		p := pacer{rest: firstRest}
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
	allocated   uint64
	quiet, rest time.Duration
	resting     bool
}

// tick returns the collector's percentage, or zero to leave it, and whether the gateway has just become idle.
func (p *pacer) tick(allocated, live uint64) (percent int, idle bool) {
	busy := allocated-p.allocated >= busyBytes
	if p.allocated = allocated; busy {
		p.quiet, p.resting = 0, false
		room := min(max(headroom, 2*live), mostHeadroom)
		return int(max(100, 100*room/max(live, 4<<20))), false
	}
	if p.quiet += heapTick; p.resting || p.quiet < p.rest {
		return 0, false
	}
	p.resting, p.rest = true, laterRest
	return 100, true
}
