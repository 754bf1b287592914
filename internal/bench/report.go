package main

import (
	"fmt"
	"os"
	"text/tabwriter"
)

// A target is a figure, and the most that it should be.
type target struct {
	name         string
	limit, value float64
}

func (b *bench) target(limit, value float64, format string, args ...any) {
	b.targets = append(b.targets, target{fmt.Sprintf(format, args...), limit, value})
}

func printSubjects(subjects []*subject) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\tupstream\tCPU µs\tp50 µs\tp99 µs\tcalls/s\tMiB\t")
	for _, s := range subjects {
		x := s.medians()
		fmt.Fprintf(table, "%s\t%s\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f\t\n", s.name, s.upstream, x.cpu, x.p50, x.p99, x.rate, s.resident())
	}
	table.Flush()
}

func (b *bench) printTargets() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nMeasure\tThis run\tAt most\t")
	for _, t := range b.targets {
		verdict := "missed"
		if t.value <= t.limit {
			verdict = "met"
		}
		fmt.Fprintf(table, "%s\t%.2f\t%g\t%s\n", t.name, t.value, t.limit, verdict)
	}
	table.Flush()
}
