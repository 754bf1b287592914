package filewatch

import (
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestFilesReportEachChangeOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	date := time.Unix(1e9, 0)
	write := func(path, text string) error {
		return errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, date, date))
	}
	files := New("a", "b")
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"both created", func() error { return errors.Join(write("a", "1"), write("b", "1")) }},
		{"another size", func() error { return write("b", "22") }},
		{"replaced", func() error { return errors.Join(write("new", "3"), os.Rename("new", "a")) }},
		{"another time", func() error { return os.Chtimes("a", date, date.Add(time.Hour)) }},
		{"another mode", func() error { return os.Chmod("a", 0o400) }},
		{"removed", func() error { return os.Remove("b") }},
	} {
		if err := step.do(); err != nil {
			t.Fatal(err)
		}
		if first, second := files.Changed(), files.Changed(); !first || second {
			t.Errorf("%s: got %v, then %v", step.name, first, second)
		}
	}
	if New("a", "b").Changed() {
		t.Error("a new watch reports a change")
	}
}

func TestContentWaitsUntilTheFileIsComplete(t *testing.T) {
	t.Chdir(t.TempDir())
	content := NewContent("file")
	for i, step := range []struct {
		text string
		want bool
	}{{"ha", false}, {"half", false}, {"half", true}, {"half", false}, {"", false}, {"", false}, {"half", false}, {"half", false}} {
		if err := os.WriteFile("file", []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if content.Changed() != step.want || step.want && string(content.Read()) != step.text {
			t.Errorf("step %d: want %+v", i, step)
		}
	}
	if text := NewContent(".").Read(); text != nil {
		t.Errorf("read %q from a folder", text)
	}
}

func TestPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changed atomic.Bool
		var applied atomic.Int32
		signals := make(chan os.Signal)
		stop := Poll(t.Context(), func() bool { return changed.Swap(false) }, signals, func() { applied.Add(1) })
		expect := func(when string, after time.Duration, want int32) {
			time.Sleep(after) // The clock is synctest's.
			synctest.Wait()
			if got := applied.Load(); got != want {
				t.Errorf("%s: applied %d times, want %d", when, got, want)
			}
		}
		expect("with no change", 3*interval, 0)
		changed.Store(true)
		expect("after a change", interval, 1)
		signals <- os.Interrupt
		expect("after a signal", 0, 2)
		stop()
		changed.Store(true)
		expect("after stop", 3*interval, 2)
	})
}
