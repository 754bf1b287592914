package main

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestMemoryIsFreedOnceAfterABurstAndNotDuringIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		forced := func() uint32 {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return stats.NumForcedGC
		}
		before := forced()
		go freeWhenIdle(t.Context())
		for range 3 {
			runtime.KeepAlive(make([]byte, 8<<20))
			time.Sleep(time.Second)
			synctest.Wait()
		}
		if n := forced() - before; n != 0 {
			t.Errorf("memory was freed %d times while the gateway was busy", n)
		}
		time.Sleep(10 * time.Second)
		if n := forced() - before; n != 1 {
			t.Errorf("memory was freed %d times in ten quiet seconds", n)
		}
	})
}
