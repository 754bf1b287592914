package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
)

func (b *bench) memory(ctx context.Context) error {
	s, err := b.gatewayWith(ctx, 1)
	if err != nil {
		return err
	}
	defer s.stop()
	b.target(50, s.idleResident(), "MiB, idle with one small upstream")

	const steps = 10
	fmt.Printf("\nMiB after each %d calls:", b.soak/steps)
	var resident []float64
	for range steps {
		if _, err := s.load(ctx, b.soak/steps, false); err != nil {
			return err
		}
		resident = append(resident, s.resident())
		fmt.Printf(" %.0f", s.resident())
	}
	fmt.Println()
	b.target(1.1, slices.Max(resident[steps/2:])/slices.Max(resident[:steps/2]), "Memory in the second half of %d calls, over the first", b.soak)
	return b.corpusMemory(ctx)
}

func (b *bench) corpusMemory(ctx context.Context) error {
	if b.corpus == "" {
		return nil
	}
	folder, _ := filepath.Abs(b.corpus)
	lists, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	if len(lists) == 0 {
		return fmt.Errorf("-corpus: there is no .json file in %s", folder)
	}
	var entries []entry
	for i, list := range lists {
		e := stdioEntry(handshake, "-list="+list)
		e.Prefix = fmt.Sprint("u", i, "_")
		entries = append(entries, e)
	}
	p, err := b.startGateway(ctx, entries...)
	if err != nil {
		return err
	}
	defer p.stop()
	if _, err := connect(ctx, p.url, handshake, true); err != nil {
		return err
	}
	b.target(200, p.idleResident(), "MiB, with the tools of %d servers listed", len(lists))
	return nil
}
