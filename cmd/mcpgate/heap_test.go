package main

import "testing"

func TestPacer(t *testing.T) {
	var p pacer
	if percent, _ := p.tick(busyBytes, headroom/4); percent != 400 {
		t.Errorf("a small busy heap may grow by %d%%", percent)
	}
	if percent, _ := p.tick(2*busyBytes, 4*headroom); percent != 100 {
		t.Errorf("a large busy heap may grow by %d%%", percent)
	}
	for i := 1; i <= 2*quietTicks; i++ {
		if percent, idle := p.tick(2*busyBytes, headroom); idle != (i == quietTicks) || idle != (percent == 100) {
			t.Errorf("quiet tick %d gave %d%%, idle %v", i, percent, idle)
		}
	}
}
