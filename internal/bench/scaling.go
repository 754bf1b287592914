package main

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/seal"
)

const row = `{"type":"object","properties":{"id":{"type":"integer","minimum":0},"tags":{"type":"array","items":{"type":"string"}}},"required":["id"]}`

const repeats = 5

func joined(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

// scaling measures sealing and checking in this process, at one size and at ten times that.
func (b *bench) scaling(context.Context) error {
	rows, err := seal.Seal([]byte(`{"properties":{"rows":{"items":`+row+`}}}`), seal.Options{})
	if err != nil {
		return err
	}
	for _, job := range []struct {
		name    string
		size    int
		prepare func(size int) func() error
	}{
		{"Sealing ten times the tools", 500, func(tools int) func() error {
			return func() (err error) {
				for i := 0; i < tools && err == nil; i++ {
					_, err = seal.Seal([]byte(row), seal.Options{})
				}
				return err
			}
		}},
		{"Sealing a ten times larger schema", 150, func(fields int) func() error {
			schema := []byte(`{"properties":{` + joined(fields, `"p%d":`+row) + `}}`)
			return func() error {
				contract, err := seal.Seal(schema, seal.Options{})
				if err == nil {
					_, err = contract.Check(nil) // the first call compiles the validator
				}
				return err
			}
		}},
		{"Checking ten times larger arguments", 2000, func(items int) func() error {
			arguments := []byte(`{"rows":[` + joined(items, `{"id":%d,"tags":["a","b"]}`) + `]}`)
			return func() error { _, err := rows.Check(arguments); return err }
		}},
	} {
		small, large := job.prepare(job.size), job.prepare(10*job.size)
		var times, bytes []float64
		for range b.rounds {
			// Ten of the small against one of the large, so that both meet the collector as often.
			// Several times over, since the first large job also pays to grow the heap.
			smallTime, smallBytes, err := cost(small, 10*repeats)
			if err != nil {
				return err
			}
			largeTime, largeBytes, err := cost(large, repeats)
			if err != nil {
				return err
			}
			times, bytes = append(times, largeTime/smallTime), append(bytes, largeBytes/smallBytes)
		}
		b.target(12, median(times), "%s: time", job.name)
		b.target(12, median(bytes), "%s: bytes allocated", job.name)
	}
	return nil
}

// cost returns the mean seconds and bytes that a job takes.
func cost(job func() error, times int) (seconds, bytes float64, err error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	for i := 0; i < times && err == nil; i++ {
		err = job()
	}
	seconds = time.Since(began).Seconds()
	runtime.ReadMemStats(&after)
	return seconds / float64(times), float64(after.TotalAlloc-before.TotalAlloc) / float64(times), err
}
