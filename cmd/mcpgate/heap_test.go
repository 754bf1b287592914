package main

import (
	"testing"
	"time"
)

func TestPacer(t *testing.T) {
	p := pacer{rest: firstRest}
	var allocated uint64
	for _, rest := range []time.Duration{firstRest, laterRest, laterRest} {
		for live, want := range map[uint64]int{headroom / 4: 400, headroom: 200, 2 * mostHeadroom: 100} {
			allocated += busyBytes
			if percent, _ := p.tick(allocated, live); percent != want {
				t.Errorf("a busy heap of %d bytes may grow by %d%%", live, percent)
			}
		}
		for quiet := heapTick; quiet <= 2*laterRest; quiet += heapTick {
			if percent, idle := p.tick(allocated, headroom); idle != (quiet == rest) || idle != (percent == 100) {
				t.Errorf("after %v of quiet, got %d%%, idle %v", quiet, percent, idle)
			}
		}
	}
}
