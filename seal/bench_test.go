package seal_test

import (
	"fmt"
	"testing"

	"github.com/mcpgate/mcpgate/seal"
)

func BenchmarkCheck(b *testing.B) {
	contract := mustSeal(b, repairSchema, seal.Strict)
	call := []byte(`{"path":"notes/today.md","dryRun":true,"top":5,"span":null,"tags":["a","b"],"edits":[{"oldText":"Lunch on Monday"}]}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := contract.Check(call); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkSeal includes the first check, which compiles the validator.
func BenchmarkSeal(b *testing.B) {
	for _, fields := range []int{400, 4000} {
		schema := `{"properties":{` + many(fields, `"p%d":{"type":"array","items":{"type":"integer","minimum":1}}`) + `}}`
		b.Run(fmt.Sprint(fields), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := mustSeal(b, schema, seal.Strict).Check(nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
