package main

import (
	"context"
	"fmt"
	"slices"
)

// memory soaks one gateway in each era, and with each kind of upstream.
func (b *bench) memory(ctx context.Context) error {
	upstream, err := startRole(ctx, "upstream", stateless, "")
	if err != nil {
		return err
	}
	defer upstream.stop()
	if err := b.soakWith(ctx, handshake, "stdio", stdioEntry(handshake)); err != nil {
		return err
	}
	return b.soakWith(ctx, stateless, "HTTP", entry{URL: upstream.url})
}

func (b *bench) soakWith(ctx context.Context, e era, kind string, upstream entry) error {
	s, err := b.connectGateway(ctx, e, "mcpgate", kind, upstream)
	if err != nil {
		return err
	}
	defer s.stop()
	b.target(36, s.idleResident(), "%s: MiB, idle with one small %s upstream", e, kind)

	fmt.Printf("\nIdle, %.0f MiB are pages of the binary.", s.memory("RssFile"))

	const steps = 10
	fmt.Printf("\nMiB after each %d calls, %s, %s upstream:", b.soak/steps, e, kind)
	var resident []float64
	for range steps {
		if _, err := s.load(ctx, b.soak/steps, smallCall); err != nil {
			return err
		}
		resident = append(resident, s.resident())
		fmt.Printf(" %.0f", s.resident())
	}
	fmt.Println()
	b.target(70, slices.Max(resident), "%s: MiB, under full load with a %s upstream", e, kind)
	b.target(1.1, slices.Max(resident[steps/2:])/slices.Max(resident[:steps/2]), "%s: memory in the second half of %d calls, over the first", e, b.soak)
	return nil
}
