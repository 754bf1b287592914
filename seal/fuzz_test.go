package seal_test

import (
	"reflect"
	"testing"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/seal"
)

// FuzzSeal wants every schema either sealed or refused for a reason, and a
// sealed one accepted by its profile and fit to check calls with.
func FuzzSeal(f *testing.F) {
	for i, r := range readings {
		f.Add(r.schema, append(r.meant, "{}")[0], uint8(i))
	}
	f.Fuzz(func(t *testing.T, schema, call string, row uint8) {
		profile := seal.Profiles()[int(row)%len(seal.Profiles())]
		contract, err := seal.Seal([]byte(schema), seal.Options{Profile: profile})
		noBug(t, err)
		if err != nil {
			return
		}
		for _, why := range refusals(decode(t, contract.Schema()).(object), profile) {
			t.Errorf("%s is not accepted: %s", contract.Schema(), why)
		}
		comesBack(t, contract, call)
	})
}

// FuzzCheck wants whatever is restored to survive another trip unchanged.
func FuzzCheck(f *testing.F) {
	var contracts []*seal.Contract
	for _, r := range rejections {
		f.Add(`{"v":`+r.sent+`}`, uint8(len(contracts)))
		contracts = append(contracts, mustSeal(f, tool(r.schema), seal.Strict), mustSeal(f, tool(r.schema), seal.Exact))
	}
	f.Fuzz(func(t *testing.T, call string, which uint8) {
		comesBack(t, contracts[int(which)%len(contracts)], call)
	})
}

func comesBack(t *testing.T, contract *seal.Contract, call string) {
	restored, err := contract.Check([]byte(call))
	noBug(t, err)
	if err != nil || hasChange(contract, "null-default") {
		return
	}
	sent, err := contract.Encode(restored)
	if err != nil {
		t.Fatalf("%s was restored to %s, which has no encoding: %v", call, restored, err)
	}
	if again, err := contract.Check(sent); err != nil || !reflect.DeepEqual(decode(t, again), decode(t, restored)) {
		t.Fatalf("%s came back as %s, %v", restored, again, err)
	}
}

func noBug(t *testing.T, err error) {
	if budget.IsInternal(err) {
		t.Fatal(err)
	}
}
