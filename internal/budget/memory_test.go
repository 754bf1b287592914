package budget

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestLargeDocumentsWaitAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan struct{})
		var begun atomic.Int32
		for range 30 {
			go LimitMemory(t.Context(), 4<<20, func() error { begun.Add(1); <-finish; return t.Context().Err() }) //nolint:errcheck // They are counted.
		}
		synctest.Wait()
		if begun.Load() != bytesAtOnce/heaviestBytes {
			t.Errorf("%d began at once", begun.Load())
		}
		checked := errors.New("checked")
		if err := LimitMemory(t.Context(), smallBytes, func() error { return checked }); !errors.Is(err, checked) {
			t.Errorf("a small one gave %v", err)
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if err := LimitMemory(cancelled, smallBytes+1, func() error { return checked }); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled one gave %v", err)
		}
		close(finish)
		synctest.Wait()
		if begun.Load() != 30 {
			t.Errorf("only %d had their turn", begun.Load())
		}
	})
}
