package edittool

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheGraceAfterACallerLeavesHasAnEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, leave := context.WithCancel(t.Context())
		writing, stop := withGrace(ctx, writeGrace)
		defer stop()
		left := time.Now()
		leave()
		<-writing.Done()
		if waited := time.Since(left); waited != writeGrace {
			t.Errorf("the writes went on for %v", waited)
		}
	})
}
